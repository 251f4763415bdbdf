"""One signal's own target: its quantiles, horizon -1 and samples."""

from collections.abc import Iterator, Sequence

from tapestry_ops.core.locations import LOCATIONS, NAMES
from tapestry_ops.core.quantiles import LEVELS
from tapestry_ops.core.signals import KINDS
from tapestry_ops.core.weeks import HORIZONS
from tapestry_ops.hub.config import HubConfig
from tapestry_ops.outputs.outlook import Outlook
from tapestry_ops.outputs.rows import Layout, Part
from tapestry_ops.workspace.settings import Output


def weekly_parts(outlook: Outlook, config: HubConfig, outputs: Sequence[Output]) -> Iterator[Part]:
    name = outlook.signal.name
    if (layout := Layout.of(outlook, config, name)) is None:
        return
    yield (rows := layout.weekly("quantile", outlook.quantiles, HORIZONS, LEVELS.tolist()))
    highest, written = outlook.uncapped.max(axis=(1, 2)), set(rows.location)
    for code, value, cap in zip(outlook.prediction.locations, highest, outlook.caps, strict=True):
        if value > cap and code in written:
            yield f"{NAMES[code]}, {name}: capped quantiles of up to {value:.4g}"
    if "horizon-minus-one" in outputs:
        yield layout.weekly("quantile", outlook.newest_quantiles, [-1], LEVELS.tolist())
        if outlook.revisions is None:
            yield f"{name}: too few revisions are on record, so horizon -1 has half of horizon 0's spread"
    if "samples" in outputs:
        yield _samples(layout)


def _samples(layout: Layout) -> Part:
    """Ids are numbers, which every hub takes. Each signal and location has its own: ids shared by locations
    would bind every sample to cover them all, and Puerto Rico has no ED.
    """
    sample = layout.task.output_types.get("sample")
    if sample is None or sample.samples is None:
        return f"left out samples: the hub took none for {layout.target} in this round"
    count = sample.samples.max_samples_per_task
    rows = layout.weekly("sample", layout.outlook.samples(count), HORIZONS, range(1, count + 1))
    before = KINDS.index(layout.outlook.signal.kind) * len(LOCATIONS)
    firsts = {code: (before + place) * count for place, code in enumerate(LOCATIONS)}
    return rows.assign(output_type_id=(rows.output_type_id + rows.location.map(firsts)).astype(str))
