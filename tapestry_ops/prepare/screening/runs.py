"""Runs of weeks that one place enters by a jump: typos, wrong units, swapped labels and outages."""

from statistics import median, median_high
from typing import NamedTuple

import numpy as np

from tapestry_ops.core.arrays import Bools, Floats, any_observed, carry
from tapestry_ops.prepare.screening.estimates import of_other_signals

_FALL, _RISE = np.log(1.8), np.log(2.6)
"""The least jumps that start a run."""
_MARGIN, _WRONG, _GROSS = np.log(2), np.log(3), np.log(8)
_LONG = 8
"""In weeks. A rise that has lasted longer may be the end of an outage."""
_WEEKS_BEFORE = 3


class _Run(NamedTuple):
    errors: Floats
    """In logs, for each week that has a report."""
    size: float
    """Of the error, beyond what chance explains."""
    weeks_before: int
    is_open: bool
    """It reaches the newest week."""
    jump_back: float
    is_shared: bool
    """The place's other signal jumped too."""
    is_alone: bool
    """The place has no other signal."""
    is_toward_usual: bool
    """It may be the weeks before that were wrong."""

    @property
    def is_wrong(self) -> bool:
        weeks, is_fall = len(self.errors), self.errors[0] < 0
        least, most = max(_FALL, 0.6 * abs(self.errors[0])), _FALL + np.abs(self.errors).max()
        if weeks <= max(_LONG, self.weeks_before) and least < self.jump_back < most:
            return bool(self.size > _WRONG)
        if weeks > _LONG:
            return bool(is_fall and self.size > _GROSS and self._has_left_the_usual)
        if is_fall and self.is_open and not self.is_shared:
            return bool(self.size > (_GROSS if self.is_toward_usual or self.is_alone else _WRONG))
        return bool(self.size > _GROSS and not self.is_toward_usual)

    def is_doubted(self, is_count: bool) -> bool:
        """Late reports make a count low in its first week, so there a lesser jump will do."""
        least = 0 if is_count and len(self.errors) == 1 else _WRONG
        is_fresh = len(self.errors) <= _LONG or self._has_left_the_usual
        return self.is_open and is_fresh and min(self.size, abs(self.errors[-1])) > least

    @property
    def _has_left_the_usual(self) -> bool:
        return self.weeks_before >= _LONG and not self.is_toward_usual


def find_runs(
    level: Floats, typical: Floats, slack: Floats, trusted: Bools, is_count: Bools
) -> tuple[Floats, Floats]:
    """The log error of each wrong cell, and `[place, signal]` that of each doubted newest one. Others are 0.

    A run lasts until the place is half-way back to where it stood among the others.
    """
    departure = level - typical
    jumps = _lesser(*(np.diff(carry(each, 0), axis=0, prepend=np.nan) for each in (level, departure)))
    shared = of_other_signals(jumps) * np.sign(jumps) > np.abs(jumps) / 2
    alone = ~any_observed(of_other_signals(level), 0)
    starts = ((jumps < -_FALL - slack) | (jumps > _RISE + slack)) & ~trusted
    wrong, doubted = np.zeros(level.shape), np.zeros(level.shape[1:])
    for place, signal in np.argwhere(starts.any(0)).tolist():
        lane = slice(None), place, signal
        believed = departure[lane].copy()
        for start in np.flatnonzero(starts[lane]).tolist():
            side, before = np.sign(jumps[lane][start]), _seen(believed[:start]).tolist()
            if wrong[lane][start] or not len(
                weekly := _errors(before, believed[start:], side, trusted[lane][start:])
            ):
                continue
            stop, errors = start + len(weekly), _seen(weekly)
            run = _Run(
                errors,
                # An outage that begins in a quiet week shows its depth only later.
                max(abs(errors[0]), -median_high(errors) - _MARGIN) - slack[lane][start],
                len(before),
                stop == len(level),
                -side * jumps[lane][stop : stop + 1].sum(),
                shared[lane][start],
                alone[place, signal],
                (believed[start] - median(before)) / errors[0] < 0.5,
            )
            if run.is_wrong:
                wrong[lane][start:stop], believed[start:stop] = np.nan_to_num(weekly), np.nan
            elif not doubted[place, signal] and run.is_doubted(is_count[signal]):
                doubted[place, signal] = errors[-1]
    return wrong, doubted


def _errors(before: list[float], departure: Floats, side: float, trusted: Bools) -> Floats:
    """Each week's log error up to the run's end, against last week or the last few, whichever is nearer."""
    if not before:
        return np.empty(0)
    errors = departure - side * max(side * before[-1], side * median(before[-_WEEKS_BEFORE:]))
    is_back = (side * errors < max(side * errors[0], _FALL) / 2) | trusted
    return np.asarray(errors[: is_back.argmax()] if is_back.any() else errors)


def _seen(values: Floats) -> Floats:
    return values[~np.isnan(values)]


def _lesser(first: Floats, second: Floats) -> Floats:
    return np.where(first * second > 0, np.where(np.abs(first) < np.abs(second), first, second), 0)
