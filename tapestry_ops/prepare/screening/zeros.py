"""False zeros: a feed publishes 0 for a place whose hospitals sent nothing."""

import numpy as np

from tapestry_ops.core.arrays import Bools, Floats, Ints, last_true, observed_mean, observed_median
from tapestry_ops.core.panel import Panel
from tapestry_ops.core.signals import SIGNALS

_IMPLAUSIBLE = 25
"""Units that cannot all be absent by chance: about eight visits in the smallest state."""
_WEEKLY_DECAY = 0.8
_SHARE_OF_MEDIAN, _QUIET_MEDIAN = 0.3, 5
_TRICKLE = 1 / 50
_MANY_LOCATIONS = 10


def drop_false_zeros(panel: Panel) -> Panel:
    """Mark each false run of ED zeros as missing. Zeros that a quiet week can explain stay."""
    values = panel.values.copy()
    for column, name in enumerate(panel.series):
        if name in SIGNALS and not SIGNALS[name].is_count:
            values[false_zeros(panel[name] / SIGNALS[name].unit), column] = np.nan
    return panel.with_values(values)


def false_zeros(units: Floats) -> Bools:
    """The cells of `units[week, location]` in runs of zeros where, taken together, many visits were due.

    What was due is the larger of the location's earlier level, fading, and a share of the median location's.
    A run goes on through missing weeks, and through the trickle that a broken feed can still send.
    """
    median = np.nan_to_num(observed_median(units, 1))[:, None]
    empty = units.round() <= median * _TRICKLE + (median > _QUIET_MEDIAN)
    start = last_true(~empty & ~np.isnan(units))
    before = observed_mean(np.stack([_at(units, start), _at(units, start - 1)]), 0, empty=0)
    fading = before * _WEEKLY_DECAY ** (np.arange(len(units))[:, None] - start - 1)
    due = np.where(empty, np.maximum(fading, _SHARE_OF_MEDIAN * (median - _QUIET_MEDIAN)), 0)

    return _implausible(units, empty, due)


def false_zero_counts(units: Floats) -> Bools:
    """Like `false_zeros`, for counts. What was due follows the median place, at the size of this one.

    Its size is judged by its other weeks, so the length of an outage does not matter.
    """
    median = observed_median(np.where(units > 0, units, np.nan), 1)[:, None]
    size = observed_median(np.where(units > 0, units / median, np.nan), 0)
    due = np.nan_to_num(np.where(np.isnan(size), 1, size) * median) * _SHARE_OF_MEDIAN - 1
    return _implausible(units, units == 0, np.where(units == 0, np.maximum(due, 0), 0))


def _implausible(units: Floats, empty: Bools, due: Floats) -> Bools:
    run = (last_true(~empty & ~np.isnan(units)) + 1) * units.shape[1] + np.arange(units.shape[1])
    run_due, run_zeros = (np.bincount(run.ravel(), cells.ravel())[run] for cells in (due, units == 0))
    all_zero = ~(units > 0).any(1) & ((units == 0).sum(1) >= _MANY_LOCATIONS)
    return np.asarray(empty & (run_zeros > 0) & ((run_due >= _IMPLAUSIBLE) | all_zero[:, None]))


def _at(units: Floats, weeks: Ints) -> Floats:
    return np.where(weeks >= 0, np.take_along_axis(units, np.maximum(weeks, 0), 0), np.nan)
