"""A user's weeks, ready for a network: on a common scale, with gaps filled. Nothing depends on the unit."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from tapestry_ops.core.arrays import Bools, Floats, Ints, carry, last_true, observed_mean, observed_median
from tapestry_ops.members.shape.corpus import busy_level
from tapestry_ops.members.shape.windows import WEEKS
from tapestry_ops.prepare.late_weeks import MAX_WEEKS_LATE
from tapestry_ops.prepare.screening.estimates import DAMPING

FEWEST_WEEKS, RECENT_WEEKS = 8, 26
CUSHION = 1.5
"""In steps: that of a count, in the network's training."""
_BUSY_STEPS, _SMALL = 300, 40
_REAL = 0.15
"""The variance on logs of a week's real change, which is set against that of chance."""
_NEVER_ZERO = 15
"""A place that has just had so many steps a week, for three weeks, does not truly report none."""


@dataclass(frozen=True, eq=False)
class Steps:
    """Values as if they were counts. The arrays end in `[place]`."""

    size: Floats
    """Of one step: a busy week has `_BUSY_STEPS`, or fewer if the values are not stated so finely."""
    reported: Floats
    filled: Floats
    """NaN throughout for a place that cannot be forecast."""
    late: Ints
    """The number of newest weeks that are estimates."""
    is_usable: Bools

    @classmethod
    def of(cls, values: Floats, is_count: bool = False) -> Self:
        """A count's step is at least 1, although `<5` may have been read as 2.5."""
        values = np.pad(values, ((WEEKS, 0), (0, 0)), constant_values=np.nan)[-WEEKS:]
        scale = float(np.nanmax(values, initial=0)) or 1.0
        gaps = np.diff(np.unique(np.append(values[values > 0] / scale, 0).round(12)))
        size = scale * np.maximum(gaps.min(initial=1), busy_level(values / scale) / _BUSY_STEPS)
        size = np.maximum(size, is_count)
        reported = _without_false_zeros((values / size).round(6))
        seen = ~np.isnan(reported)
        late = WEEKS - 1 - last_true(seen)[-1]
        is_usable = (seen[-RECENT_WEEKS:].sum(axis=0) >= FEWEST_WEEKS) & (late <= MAX_WEEKS_LATE)
        return cls(size, reported, _filled(np.where(is_usable, reported, np.nan)), late, is_usable)

    @property
    def is_small(self) -> bool:
        """Whether chance is much of the usual place's movement, even in its busy weeks."""
        return bool(np.median(busy_level(self.filled[:, self.is_usable])) < _SMALL)

    def smoothed(self) -> Self:
        """Each of the newest weeks is drawn toward the one before, the more so the smaller it is."""
        filled = self.filled.copy()
        for week in range(1 - FEWEST_WEEKS, 0):
            before, now = filled[week - 1], filled[week]
            chance = 1 / (np.maximum(before, (before + now) / 2) + 1)
            filled[week] = np.where(np.isnan(before), now, before + (now - before) * _REAL / (_REAL + chance))
        return replace(self, filled=filled)


def _without_false_zeros(steps: Floats) -> Floats:
    steps = steps.copy()
    lowest = np.lib.stride_tricks.sliding_window_view(carry(np.where(steps == 0, np.nan, steps)), 3, 0).min(
        -1
    )
    is_zero, has_had_zeros = steps[3:] == 0, (steps[:-3] == 0) & (steps[1:-2] == 0) & (steps[2:-1] == 0)
    steps[3:][is_zero & ~has_had_zeros & (lowest[:-1] >= _NEVER_ZERO)] = np.nan
    return steps


def _filled(steps: Floats) -> Floats:
    """A gap is bridged on logs. After its last report, a place moves as the others do, or on their trend."""
    logs = pd.DataFrame(np.log(steps + CUSHION)).interpolate(limit_area="inside").to_numpy().copy()
    for week in range(-MAX_WEEKS_LATE, 0):
        common = observed_median((logs[week] - logs[week - 1])[:, None], 0)[0]
        trend = DAMPING * observed_mean((logs[week - 1] - logs[week - 3]) / 2, 0, empty=0)
        is_enough = (~np.isnan(logs[week])).sum() >= min(5, (~np.isnan(logs[week - 1])).sum() / 2 + 1)
        logs[week] = np.where(
            np.isnan(logs[week]), logs[week - 1] + (common if is_enough else trend), logs[week]
        )
    return np.asarray(np.maximum(np.exp(logs) - CUSHION, 0))
