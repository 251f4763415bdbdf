"""Runs of weeks that one place enters by a jump: typos, wrong units, swapped labels and outages."""

from statistics import median

import numpy as np

from tapestry_ops.core.arrays import Bools, Floats
from tapestry_ops.prepare.screening.estimates import carry, observed_median, of_other_signals, to_units

_FALL, _RISE = np.log(1.8), np.log(2.6)
"""The least jumps that start a run."""
_MARGIN, _WRONG, _GROSS = np.log(2), np.log(3), np.log(8)
_LONG = 8
"""In weeks. A rise that has lasted longer may be the end of an outage."""
_WEEKS_BEFORE, _DEVIATIONS = 3, 2.7
_COUNT_FACTOR = 3
"""A count says itself how many cases it rests on. Larger swings than this are faults of reporting."""


def find_runs(
    level: Floats, typical: Floats, slack: Floats, trusted: Bools, is_count: Bools
) -> tuple[Floats, Floats]:
    """The log error of each wrong cell, and `[place, signal]` that of each doubted newest one. Others are 0.

    A run lasts until the place is half-way back to where it stood among the others.
    """
    departure = level - typical
    jumps = _lesser(*(np.diff(carry(each, 0), axis=0, prepend=np.nan) for each in (level, departure)))
    shared = of_other_signals(jumps) * np.sign(jumps) > np.abs(jumps) / 2
    is_alone = np.isnan(of_other_signals(level))
    starts = ((jumps < -_FALL - slack) | (jumps > _RISE + slack)) & ~trusted
    wrong, doubted = np.zeros(level.shape), np.zeros(level.shape[1:])
    for place, signal in np.argwhere(starts.any(0)).tolist():
        lane = slice(None), place, signal
        believed, end = departure[lane].copy(), 0
        for start in np.flatnonzero(starts[lane]).tolist():
            side = np.sign(jumps[lane][start])
            if start < end or not len(run := _run(believed, start, side, trusted[lane])):
                continue
            stop, errors = start + len(run), run[~np.isnan(run)]
            # An outage that begins in a quiet week shows its depth only later.
            size = max(abs(run[0]), -errors[-1] - _MARGIN) - slack[lane][start]
            is_open, is_long = stop == len(level), len(errors) > _LONG
            jumps_back = (
                not is_open and side * jumps[lane][stop] < -_FALL and len(errors) <= max(_LONG, start)
            )
            longest_drop = _WEEKS_BEFORE - 1 if is_alone[lane][start - 1] else _LONG
            is_drop = is_open and side < 0 and len(errors) <= longest_drop and not shared[lane][start]
            may_be_return = _is_usual(believed, start, run[0]) or (is_long and (side > 0 or start < _LONG))
            if size > (_WRONG if jumps_back or is_drop else _GROSS) and (jumps_back or not may_be_return):
                wrong[lane][start:stop], believed[start:stop], end = np.nan_to_num(run), np.nan, stop
            # Late reports make a count low in its first week, and not a share.
            elif is_open and min(size, abs(errors[-1])) > (
                0 if len(errors) == 1 and is_count[signal] else _WRONG
            ):
                doubted[place, signal] = doubted[place, signal] or errors[-1]
    return wrong, doubted


def slack_for_noise(level: Floats, typical: Floats, is_count: Bools) -> Floats:
    """What to add to each cell's log thresholds, where it rests on so few cases that it swings by chance.

    The variance is taken to be in proportion to the typical value, by a factor that each place's swings give.
    """
    variance = 2 * (to_units(typical) + 1) / np.exp(2 * typical)
    factors = np.diff(level - typical, axis=0, prepend=np.nan) ** 2 / variance
    upper_quartile = observed_median(np.where(factors > observed_median(factors, 0), factors, np.nan), 0)
    slack = (
        _DEVIATIONS * np.sqrt(upper_quartile.clip(max=np.where(is_count, _COUNT_FACTOR, np.inf)) * variance)
        - _MARGIN
    )
    return np.asarray(np.clip(np.nan_to_num(slack), 0, (factors >= 0).sum(0) / 20))


def _run(departure: Floats, start: int, side: float, trusted: Bools) -> Floats:
    """Each week's log error from `start` to the run's end, against last week or the last few, if nearer."""
    if not (seen := departure[:start][~np.isnan(departure[:start])].tolist()):
        return np.empty(0)
    errors = departure[start:] - side * max(side * seen[-1], side * median(seen[-_WEEKS_BEFORE:]))
    is_back = (side * errors < max(side * errors[0] / 2, _FALL / 2)) | trusted[start:]
    return np.asarray(errors[: is_back.argmax()] if is_back.any() else errors)


def _is_usual(departure: Floats, start: int, error: float) -> bool:
    """Whether the jump leads toward the place's usual standing, and not away from it."""
    return bool((departure[start] - observed_median(departure[:start], 0)) / error < 0.5)


def _lesser(first: Floats, second: Floats) -> Floats:
    return np.where(first * second > 0, np.where(np.abs(first) < np.abs(second), first, second), 0)
