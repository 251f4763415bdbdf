"""One signal's own target: its quantiles, horizon -1 and samples."""

from collections.abc import Iterator, Sequence

import numpy as np

from tapestry_ops.core.choices import Output
from tapestry_ops.core.forecast import Note, left_out
from tapestry_ops.core.locations import LOCATIONS
from tapestry_ops.core.quantiles import LEVELS
from tapestry_ops.core.weeks import HORIZONS
from tapestry_ops.hub.config import HubConfig
from tapestry_ops.outputs.outlook import Outlook
from tapestry_ops.outputs.rows import Layout, Part

_TAIL = 0.9


def weekly_parts(outlook: Outlook, config: HubConfig, outputs: Sequence[Output]) -> Iterator[Part]:
    name = outlook.signal.name
    if (layout := Layout.of(outlook, config, name)) is None:
        if config.model_task(outlook.snapshot.reference_date, name):
            yield left_out(name, "the hub does not list this round for it")
        return
    yield from layout.weekly("quantile", outlook.quantiles, HORIZONS, LEVELS.tolist())
    yield from _cuts(layout)
    if "horizon-minus-one" in outputs:
        yield from layout.weekly("quantile", outlook.newest_quantiles, [-1], LEVELS.tolist())
        if outlook.revisions is None:
            why = "too few revisions are on record"
            yield Note("data", f"{name}: {why}, so horizon -1 has half of horizon 0's spread")
    if "samples" in outputs:
        yield from _samples(layout)


def _cuts(layout: Layout) -> Iterator[Note]:
    """Notes on what was capped or not forecast. Far tails often meet the cap, so they share one note."""
    outlook, taken, in_tail = layout.outlook, layout.locations, 0
    name, names = outlook.signal.name, outlook.snapshot.geography.names
    for code, values, cap in zip(names, outlook.uncapped, outlook.caps, strict=True):
        if code not in taken:
            continue
        if np.isnan(values).any():
            yield Note("left out", f"{names[code]}, {name}: left out what no recipe forecast", code)
        elif values[:, LEVELS <= _TAIL].max() > cap:
            yield Note("capped", f"{names[code]}, {name}: capped quantiles of up to {values.max():.4g}", code)
        elif values.max() > cap:
            in_tail += 1
    if in_tail:
        places = f"{in_tail} location{'s' * (in_tail > 1)}"
        yield Note("model", f"{name}: capped quantiles above {_TAIL:.0%} in {places}")


def _samples(layout: Layout) -> Iterator[Part]:
    """Ids are numbers, which every hub takes. Each signal and location has its own: ids shared by locations
    would bind every sample to cover them all, and Puerto Rico has no ED.
    """
    sample = layout.task.output_types.get("sample")
    if sample is None or sample.samples is None:
        yield left_out("samples", f"the hub took none for {layout.target} in this round")
        return
    count = sample.samples.max_samples_per_task
    rows = next(layout.weekly("sample", layout.outlook.samples(count), HORIZONS, range(1, count + 1)))
    assert not isinstance(rows, Note)
    forecast = layout.outlook.forecast
    codes = dict.fromkeys([*LOCATIONS, *forecast.locations])
    before = forecast.signals.index(layout.outlook.signal) * len(codes)
    firsts = {code: (before + place) * count for place, code in enumerate(codes)}
    yield rows.assign(output_type_id=(rows.output_type_id + rows.location.map(firsts)).astype(str))
