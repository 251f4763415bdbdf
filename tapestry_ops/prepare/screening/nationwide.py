"""Faults in most places at once: weeks that few have reported, and jumps that no epidemic makes."""

import math

import numpy as np

from tapestry_ops.core.arrays import Bools, Floats, observed_mean
from tapestry_ops.prepare.screening.estimates import DAMPING, common_curve, of_other_signals

_MONTH, _QUARTER = 4, 12
_FEWEST_WEEKS = 4
_BREAK, _ODD = math.log(2.4), math.log(1.9)
"""Of the surprise in one week's growth. In three seasons of real releases it once passed 1.9."""
_PER_WEEK_OF_GAP = math.log(1.5)
_PARTED = math.log(1.7)
_GROSS = math.log(8)
_LONGEST_MODERATE = 8


def unreleased(values: Floats) -> Bools:
    """`[week, signal]`: the newest weeks of `values[week, place, signal]` that under half of places report.

    Places that have been silent for a month are not waited for, unless only a handful are left.
    """
    seen = ~np.isnan(values)
    lately, earlier = (seen[-weeks:].any(0).sum(0) for weeks in (_MONTH, _QUARTER))
    few = 2 * seen.sum(1) < np.maximum(lately, earlier / 2).clip(min=1)
    return np.asarray(np.logical_and.accumulate(few[::-1])[::-1] & (~few.all(0) | ~seen.any((0, 1))))


def common_breaks(units: Floats, voters: Bools, kept: Bools) -> tuple[Bools, Floats]:
    """`[week, signal]`: the weeks in which the common curve is broken, and `[signal]`: its doubted log error.

    A break lasts until the curve jumps back or the user has `kept[week, signal]` it. One that lasts for
    months may be a new definition, so it is then only doubted, unless it is gross.
    """
    size = observed_mean(units, 0)
    cushion = 4 + 6 / np.sqrt(voters.sum())
    level = np.log(common_curve(units, size, voters) * observed_mean(size[voters], 0) + cushion)
    growth = np.diff(level, axis=0, prepend=np.nan)
    surprise, apart = growth - DAMPING * np.roll(growth, 1, 0), growth - of_other_signals(growth)
    # A lesser jump is enough where the other signal belies it, or has jumped too.
    limits = np.where((np.abs(apart) > _BREAK) | (of_other_signals(np.abs(surprise)) > _ODD), _ODD, _BREAK)
    lanes = zip(level.T.tolist(), limits.T.tolist(), kept.T.tolist(), strict=True)
    errors = np.array([_errors(*lane) for lane in lanes]).T
    lasted = (errors != 0)[::-1].cumprod(0).sum(0)
    is_new_level = (lasted > _LONGEST_MODERATE) & (np.abs(errors[-1]) < _GROSS)
    broken = (errors != 0) & ~(is_new_level & (np.arange(len(units))[::-1, None] < lasted))
    has_parted = (np.abs(apart) > _PARTED) & (np.abs(surprise) > of_other_signals(np.abs(surprise)))
    odd = np.where(
        has_parted[-1] & ~errors[-3:].any(), apart[-1], surprise[-1] * (np.abs(surprise[-1]) > _ODD)
    )
    doubted = np.where(is_new_level, errors[-1], np.nan_to_num(odd) * ~errors[-3:].any(0))
    return broken, np.where(kept[-1], 0, doubted)


def _errors(levels: list[float], limits: list[float], kept: list[bool]) -> list[float]:
    """How far each week's level is off, by the sum of the jumps since the curve was last sound."""
    errors, error, trend, last = [], 0.0, 0.0, 0
    seen: list[float] = []
    for week, level in enumerate(levels):
        if seen and not math.isnan(level):
            growth, limit = level - seen[-1], limits[week] + (week - last - 1) * _PER_WEEK_OF_GAP
            surprise = growth - DAMPING * trend
            if error and abs(error + surprise) < min(abs(error) / 2, abs(surprise)):
                error = 0.0
            elif abs(surprise) <= limit:
                trend = growth / (week - last)
            # A rise to the level of a few weeks ago ends a dip. A view's first weeks may be the faulty ones.
            elif len(seen) >= _FEWEST_WEEKS and (error or surprise < 0 or level > max(seen[-4:]) + limit):
                error += surprise
        if not math.isnan(level):
            seen.append(level)
            last = week
        error *= not kept[week]
        errors.append(error)
    return errors
