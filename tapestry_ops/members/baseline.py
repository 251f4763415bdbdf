"""The last resort: no change from the newest report, with the spread that past changes have had."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from tapestry_ops.core.arrays import Floats, carry, empty_newest_weeks, observed_mean, observed_median
from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.forecast import Prediction
from tapestry_ops.core.panel import Panel
from tapestry_ops.core.quantiles import LEVELS, round_half_up
from tapestry_ops.core.series import Series
from tapestry_ops.core.weeks import HORIZONS
from tapestry_ops.members.recipe import Member, Recipe

if TYPE_CHECKING:
    from tapestry_ops.snapshot.snapshot import Snapshot

_LONGEST_STEP = 26
_ROOT = 4
"""On a log scale, the growth seen at a season's start would be allowed from its peak too."""


class Baseline(Recipe):
    """It needs no fit, and data of any age: the older they are, the wider it is."""

    takes_old_data = True

    @property
    def description(self) -> str:
        return "a flat baseline"

    def predict(self, members: Sequence[Member], snapshot: Snapshot) -> Prediction:
        return Prediction(flat_quantiles(snapshot.panel, snapshot.signals)[None])


RECIPE = Baseline


def flat_quantiles(panel: Panel, signals: Sequence[Series]) -> Floats:
    """`[location, signal, horizon, level]`"""
    steps = np.array([signal.unit for signal in signals])
    reported = panel.values / steps
    size = np.maximum(observed_mean(reported, 0), 1)
    level = (reported / size) ** (1 / _ROOT)
    newest, spread = carry(level)[-1], np.array([_spread(one) for one in np.moveaxis(level, -1, 0)])
    if np.isnan(newest[:, 0]).all() or np.isnan(spread[0]).any():
        raise TapestryError(
            f"The archive has too few weeks of {panel.series[0]} since {panel.first_week} to "
            "forecast from. Run `tapestry-ops fetch`, or add releases with `tapestry-ops import`."
        )
    # A share can be taken from the other locations. A count cannot, so a location with none is left out.
    for values in (newest, size):
        borrows = np.isnan(values) & [not signal.is_count for signal in signals]
        values[:] = np.where(borrows, observed_median(values, 0), values)
    spread = np.where(np.isnan(spread), spread[0], spread)
    units = np.maximum(newest[..., None, None] + spread, 0) ** _ROOT * size[..., None, None]
    return np.asarray(round_half_up(units) * steps[:, None, None])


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
