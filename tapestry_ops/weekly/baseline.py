"""The last resort: no change from the newest report, with the spread that past changes have had."""

import numpy as np

from tapestry_ops.core.arrays import Floats, empty_newest_weeks, observed_mean
from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.quantiles import LEVELS, round_half_up, widen
from tapestry_ops.core.signals import SIGNALS
from tapestry_ops.core.weeks import HORIZONS
from tapestry_ops.ensemble.prediction import Prediction
from tapestry_ops.prepare.screening import Screened
from tapestry_ops.prepare.screening.estimates import ADMISSIONS, ED, carry, observed_median

_LONGEST_STEP = 26
_ROOT = 4
"""On a log scale, the growth seen at a season's start would be allowed from its peak too."""


def baseline(screened: Screened) -> Prediction:
    """It needs no fit, and data of any age: the older they are, the wider it is."""
    panel = screened.panel
    signals = tuple(SIGNALS[name] for name in panel.series if name in SIGNALS)
    steps = np.array([signal.unit for signal in signals])
    reported = panel.select([signal.name for signal in signals]).values / steps
    size = np.maximum(observed_mean(reported, 0), 1)
    level = (reported / size) ** (1 / _ROOT)
    newest, spread = carry(level)[-1], np.array([_spread(level[..., ADMISSIONS]), _spread(level[..., ED])])
    known = ~np.isnan(newest[:, ADMISSIONS])
    if not known.any() or np.isnan(spread[ADMISSIONS]).any():
        raise TapestryError(
            f"The archive has too few weeks of {signals[ADMISSIONS].name} since {panel.first_week} to "
            "forecast from. Run `tapestry-ops fetch`, or add releases with `tapestry-ops import`."
        )
    # A share can be taken from the other locations. A count cannot, so a location with none is left out.
    for column in (newest[:, ED], size[:, ED]):
        column[np.isnan(column)] = observed_median(column, 0)
    spread[ED] = np.where(np.isnan(spread[ED]), spread[ADMISSIONS], spread[ED])
    units = np.maximum(newest[..., None, None] + spread, 0) ** _ROOT * size[..., None, None]
    units = round_half_up(widen(units, screened.widening[..., None]))
    locations = tuple(panel.locations[i] for i in np.flatnonzero(known))
    return Prediction(locations, signals, units[known] * steps[:, None, None], {})


def _spread(level: Floats) -> Floats:
    """`[horizon, level]` from `[week, location]`. All locations' changes count, both ways."""
    age = empty_newest_weeks(level)
    spread = np.full((len(HORIZONS), len(LEVELS)), np.nan)
    for horizon in HORIZONS:
        weeks = min(age + horizon + 1, _LONGEST_STEP)
        changes = level[weeks:] - level[:-weeks]
        if (changes := changes[~np.isnan(changes)]).size:
            spread[horizon] = np.quantile([changes, -changes], LEVELS)
    return spread
