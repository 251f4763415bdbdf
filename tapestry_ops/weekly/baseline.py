"""The last resort: no change from the newest report, with the spread that past changes have had."""

import numpy as np

from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.quantiles import LEVELS, round_half_up, widen
from tapestry_ops.core.signals import SIGNALS
from tapestry_ops.core.weeks import HORIZONS
from tapestry_ops.data.screening import Screened
from tapestry_ops.data.screening.estimates import carry, observed_median, to_level, to_units
from tapestry_ops.ensemble.prediction import Prediction

_LONGEST_STEP = 26


def baseline(screened: Screened) -> Prediction:
    """It needs no fit, and data of any age: the older they are, the wider it is."""
    panel = screened.panel
    signals = tuple(SIGNALS[name] for name in panel.series if name in SIGNALS)
    units = np.stack([_persist(panel[signal.name] / signal.unit) for signal in signals], axis=1)
    # A share can be taken from the other locations. A count cannot, so a location with none is left out.
    units[:, 1] = np.where(np.isnan(units[:, 1]), observed_median(units[:, 1], 0), units[:, 1])
    known = ~np.isnan(units[:, 0]).any(axis=(1, 2))
    if not known.any():
        raise TapestryError(
            f"The archive has too few weeks of {signals[0].name} since {panel.first_week} to forecast from. "
            "Run `tapestry-ops fetch`, or add releases with `tapestry-ops import`."
        )
    units = round_half_up(widen(np.nan_to_num(units), screened.widening[..., None]))
    quantiles = units * np.array([signal.unit for signal in signals])[:, None, None]
    locations = tuple(code for code, kept in zip(panel.locations, known, strict=True) if kept)
    return Prediction(locations, signals, quantiles[known], {})


def _persist(units: Floats) -> Floats:
    """`[location, horizon, level]` from `[week, location]`. All locations' changes count, both ways."""
    level = to_level(units)
    age = int((~np.isnan(level[::-1])).any(axis=1).argmax())
    spread = np.full((len(HORIZONS), len(LEVELS)), np.nan)
    for horizon in HORIZONS:
        step = min(age + horizon + 1, _LONGEST_STEP)
        changes = level[step:] - level[:-step]
        if (changes := changes[~np.isnan(changes)]).size:
            spread[horizon] = np.quantile([changes, -changes], LEVELS)
    return to_units(carry(level)[-1, :, None, None] + spread)
