"""What a cell should hold, judged from the other states, the location's other signal and its recent weeks.

Arrays are `[week, location, signal]` with admissions then ED, in units: one admission, or 0.0001 of visits.
"""

from collections.abc import Sequence

import numpy as np

from tapestry_ops.core.arrays import Bools, Floats, Ints, observed_max, observed_mean
from tapestry_ops.core.locations import US

ADMISSIONS, ED = 0, 1
NEWEST = 3
"""How many of the newest weeks are screened."""

_CUSHION = 10.0
_OTHER_SIGNAL_WEIGHT = 0.5
_TRUST_PER_WEEK = 0.8
_SHARE_OF_MEAN = 0.05
_FEW_LOCATIONS = 5
_CURVE_CUSHION = 0.03
_NATIONAL_FALL, _NATIONAL_RISE = np.log(2.2), np.log(3.0)


def to_level(units: Floats) -> Floats:
    """A cushioned logarithm, on which the chance swings of small counts stay small."""
    return np.asarray(np.log(units + _CUSHION))


def to_units(level: Floats) -> Floats:
    return np.maximum(np.exp(level) - _CUSHION, 0).round()


def typical_levels(units: Floats, locations: Sequence[str]) -> Floats:
    """Each location's level if it followed the median location's curve, at its own size."""
    # The median of a handful of locations moves with any one fault, so the nation stands in for it.
    voters = [locations.index(US)] if len(locations) <= _FEW_LOCATIONS and US in locations else slice(None)
    size = observed_mean(units, 0)
    for _ in range(2):  # The second pass corrects the size of a location that lacks part of the year.
        curve = observed_median((units / np.where(size > 0, size, np.nan))[:, voters], 1)
        curve = _complete(curve)[:, None]
        size = observed_mean(units, 0) / observed_mean(np.where(np.isnan(units), np.nan, curve), 0)
    # ED is a share, so the other states say what size it has. They cannot say that of admissions.
    size[np.isnan(size[:, ED]), ED] = observed_median(size[:, ED], 0)
    return to_level(size * curve)


def estimate(units: Floats, typical: Floats) -> Floats:
    """A value for every cell, carried from the location's nearest report. NaN where no size is known.

    The longer the gap, the less that one report counts against the year's ratio to the other signal.
    """
    departure = to_level(units) - typical
    other = _OTHER_SIGNAL_WEIGHT * carry(departure, empty=0)[..., ::-1]
    carried = typical + other + carry(departure - other, empty=0)
    weeks_missing = np.arange(len(units))[:, None, None] - last_true(~np.isnan(units))
    trust = _TRUST_PER_WEEK ** np.maximum(weeks_missing - 1, 0)
    return to_units(carried + (1 - trust) * carry(to_level(in_proportion(units)) - carried, empty=0))


def in_proportion(units: Floats) -> Floats:
    """The other signal, scaled so that the two have the same total over the weeks that hold both."""
    other = (units + _SHARE_OF_MEAN * observed_mean(units, 0))[..., ::-1]
    own, others = (observed_mean(np.where(np.isnan(units + other), np.nan, x), 0) for x in (units, other))
    return np.asarray(other * own / np.where(others > 0, others, np.nan))


def carry(values: Floats, empty: float = np.nan) -> Floats:
    """Fill each gap along the first axis with the value before it, or at the start with the one after."""
    seen = ~np.isnan(values)
    nearest = np.maximum(last_true(seen), seen.argmax(0))
    return np.nan_to_num(np.take_along_axis(values, nearest, 0), nan=empty)


def last_true(mask: Bools) -> Ints:
    """For each cell, the latest week up to its own in which `mask` holds, or -1."""
    weeks = np.arange(len(mask)).reshape(-1, *[1] * (mask.ndim - 1))
    return np.maximum.accumulate(np.where(mask, weeks, -1), axis=0)


def observed_median(values: Floats, axis: int) -> Floats:
    """The median of the cells that are not NaN, or NaN where there are none."""
    ordered = np.sort(values, axis)
    count = (~np.isnan(values)).sum(axis, keepdims=True)
    low, high = (np.take_along_axis(ordered, middle, axis) for middle in ((count - 1) // 2, count // 2))
    return ((low + high) / 2).squeeze(axis)


def _complete(curve: Floats) -> Floats:
    """Where `curve[week, signal]` is missing, or jumps as no epidemic does, follow the other signal's."""
    level = np.log(curve + _CURVE_CUSHION)
    for week in range(max(len(level) - NEWEST, 1), len(level)):
        before = carry(level[:week])
        other_growth = np.nan_to_num(level[week] - before[-1])[::-1]
        lowest = before[-1] + np.minimum(other_growth, 0) - _NATIONAL_FALL
        highest = observed_max(before[-4:], 0) + np.maximum(other_growth, 0) + _NATIONAL_RISE
        lately_reported = ~np.isnan(curve[max(week - NEWEST, 0) : week]).all(0)
        level[week, lately_reported & ((level[week] < lowest) | (level[week] > highest))] = np.nan
    other = carry(level, empty=0)[:, ::-1]
    return np.maximum(np.exp(other + carry(level - other)) - _CURVE_CUSHION, _CURVE_CUSHION / 10)
