"""The last resort: no change from the newest report, with the spread that past changes have had."""

import numpy as np

from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.quantiles import LEVELS, round_half_up, widen
from tapestry_ops.core.signals import SIGNALS
from tapestry_ops.core.weeks import HORIZONS
from tapestry_ops.data.screening import Screened
from tapestry_ops.data.screening.estimates import ADMISSIONS, ED, carry, observed_median, to_level, to_units
from tapestry_ops.ensemble.prediction import Prediction

_LONGEST_STEP = 26


def baseline(screened: Screened) -> Prediction:
    """It needs no fit, and data of any age: the older they are, the wider it is."""
    panel = screened.panel
    signals = tuple(SIGNALS[name] for name in panel.series if name in SIGNALS)
    steps = np.array([signal.unit for signal in signals])
    level = to_level(panel.select([signal.name for signal in signals]).values / steps)
    newest, spread = carry(level)[-1], np.array([_spread(level[..., ADMISSIONS]), _spread(level[..., ED])])
    known = ~np.isnan(newest[:, ADMISSIONS])
    if not known.any() or np.isnan(spread[ADMISSIONS]).any():
        raise TapestryError(
            f"The archive has too few weeks of {signals[ADMISSIONS].name} since {panel.first_week} to "
            "forecast from. Run `tapestry-ops fetch`, or add releases with `tapestry-ops import`."
        )
    # A share can be taken from the other locations. A count cannot, so a location with none is left out.
    newest[np.isnan(newest[:, ED]), ED] = observed_median(newest[:, ED], 0)
    spread[ED] = np.where(np.isnan(spread[ED]), spread[ADMISSIONS], spread[ED])
    units = round_half_up(widen(to_units(newest[..., None, None] + spread), screened.widening[..., None]))
    locations = tuple(panel.locations[i] for i in np.flatnonzero(known))
    return Prediction(locations, signals, units[known] * steps[:, None, None], {})


def _spread(level: Floats) -> Floats:
    """`[horizon, level]` from `[week, location]`. All locations' changes count, both ways."""
    age = int((~np.isnan(level[::-1])).any(axis=1).argmax())
    spread = np.full((len(HORIZONS), len(LEVELS)), np.nan)
    for horizon in HORIZONS:
        weeks = min(age + horizon + 1, _LONGEST_STEP)
        changes = level[weeks:] - level[:-weeks]
        if (changes := changes[~np.isnan(changes)]).size:
            spread[horizon] = np.quantile([changes, -changes], LEVELS)
    return spread
