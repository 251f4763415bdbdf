"""What a cell should hold, judged from the other places, the place's other signals and its recent weeks.

Arrays are `[week, place, signal]`, in units: one admission, or 0.01% of visits.
"""

import numpy as np

from tapestry_ops.core.arrays import (
    Bools,
    Floats,
    carry,
    empty_newest_weeks,
    last_true,
    observed_mean,
    observed_median,
)
from tapestry_ops.core.series import Series

ADMISSIONS, ED = 0, 1
"""The columns of a disease's two signals in training data."""

_CUSHION = 10.0
_OTHER_SIGNAL_WEIGHT = 0.5
_TRUST_PER_WEEK = 0.8
_SHARE_OF_MEAN = 0.05
_CURVE_CUSHION = 0.03
_ABSURD_FACTOR = 5
"""No national total has changed by a factor near this in a week."""
DAMPING = 0.7
"""The share of a week's growth that goes on into the next."""


def to_level(units: Floats) -> Floats:
    """A cushioned logarithm, on which the chance swings of small counts stay small."""
    return np.asarray(np.log(units + _CUSHION))


def to_units(level: Floats) -> Floats:
    return np.maximum(np.exp(level) - _CUSHION, 0).round()


def common_curve(units: Floats, size: Floats, voters: Bools) -> Floats:
    """`[week, signal]`: the median of the `voters[place]`, each as a multiple of its own size."""
    return observed_median((units / np.where(size > 0, size, np.nan))[:, voters], 1)


def typical_levels(units: Floats, voters: Bools, scales: Floats) -> Floats:
    """Each place's level if it followed the common curve, at its own size.

    One with no report takes its size from the others, in proportion to `scales[place, signal]`.
    """
    size = observed_mean(units, 0)
    for _ in range(2):  # The second pass corrects the size of a place that lacks part of the year.
        curve = _complete(common_curve(units, size, voters))[:, None]
        size = observed_mean(units, 0) / observed_mean(np.where(np.isnan(units), np.nan, curve), 0)
    size = np.where(np.isnan(size), scales * observed_median(size / scales, 0), size)
    return to_level(size * curve)


def rough_levels(units: Floats, voters: Bools) -> Floats:
    """Like `typical_levels`, but no wild value moves a place's size, which is a median over busy weeks."""
    curve = _complete(common_curve(units, observed_mean(units, 0), voters))[:, None]
    return to_level(curve * observed_median(np.where(curve >= np.median(curve, 0), units / curve, np.nan), 0))


def estimate(units: Floats, typical: Floats) -> Floats:
    """A value for every cell, carried from the place's nearest report. NaN where no size is known.

    The longer the gap, the less that one report counts against the year's ratio to the other signal.
    """
    departure = to_level(units) - typical
    other = _OTHER_SIGNAL_WEIGHT * np.nan_to_num(of_other_signals(carry(departure)))
    carried = typical + other + carry(departure - other, empty=0)
    weeks_missing = np.arange(len(units))[:, None, None] - last_true(~np.isnan(units))
    trust = _TRUST_PER_WEEK ** np.maximum(weeks_missing - 1, 0)
    return to_units(carried + (1 - trust) * carry(to_level(in_proportion(units)) - carried, empty=0))


def of_other_signals(values: Floats) -> Floats:
    """For each signal, on the last axis, the mean of the others. NaN where there is no other."""
    columns = np.arange(values.shape[-1])
    others = [values.take(columns - shift, -1) for shift in columns[1:]]
    return others[0] if len(others) == 1 else observed_mean(np.stack([values * np.nan, *others]), 0)


def in_proportion(units: Floats) -> Floats:
    """The other signal, scaled so that the two have the same total over the weeks that hold both."""
    other = of_other_signals(units + _SHARE_OF_MEAN * observed_mean(units, 0))
    own, others = (observed_mean(np.where(np.isnan(units + other), np.nan, x), 0) for x in (units, other))
    return np.asarray(other * own / np.where(others > 0, others, np.nan))


def _complete(curve: Floats) -> Floats:
    """Where `curve[week, signal]` is missing, follow the other signal's. After both end, a damped trend."""
    level = np.log(curve + _CURVE_CUSHION)
    other = np.nan_to_num(of_other_signals(carry(level)))
    level = other + carry(level - other)
    if 1 < (known := len(curve) - empty_newest_weeks(curve)) < len(level):
        steps = np.cumsum(DAMPING ** np.arange(1, len(level) - known + 1))
        level[known:] += steps[:, None] * (level[known - 1] - level[known - 2])
    return np.maximum(np.exp(level) - _CURVE_CUSHION, _CURVE_CUSHION / 10)


def absurd_leap(signal: Series, newest: Floats, medians: Floats) -> str | None:
    """If some places' summed first medians are a far cry from their newest values, a phrase that says so."""
    median, last = (np.asarray(each.sum(where=~np.isnan(newest + medians))) for each in (medians, newest))
    if abs(to_level(np.abs(median) / signal.unit) - to_level(last / signal.unit)) > np.log(_ABSURD_FACTOR):
        return f"median for {signal.name} is {median:g}, against {last:g} last week"
    return None
