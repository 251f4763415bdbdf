"""The newest week's suspects: values far outside everything that could explain them."""

import numpy as np

from tapestry_ops.core.arrays import Bools, Floats, carry, observed_max, observed_median
from tapestry_ops.prepare.screening.estimates import of_other_signals, to_units

NEWEST = 3
"""How many weeks count as recent."""
_TOO_LOW, _TOO_HIGH = np.log(2.0), np.log(2.8)
_PARTED, _FADED = np.log(4.5), np.log(10)
_DEVIATIONS, _WEEKS_PER_SLACK = 2.7, 20
_USUAL_COVERAGE_WEEKS = 8
_LOW_COVERAGE = 0.8


def find_suspects(level: Floats, typical: Floats, slack: Floats) -> tuple[Bools, Bools]:
    """`[place, signal]`: the newest week's partial reports, and its spikes."""
    if len(level) < 2:
        return np.zeros(slack.shape, bool), np.zeros(slack.shape, bool)
    departure = carry((level - typical)[:-1])
    other_signal = np.nan_to_num(of_other_signals(level[-1] - typical[-1] - departure[-1]))
    explanations = np.stack(
        [
            level[-2],
            typical[-1] + departure[-1],
            typical[-1] + departure[-1] + other_signal,
            typical[-1] + observed_median(departure[-NEWEST:], 0),
        ]
    )
    newest = np.where(np.isnan(level[-NEWEST - 1 : -1]).all(0), np.nan, level[-1])
    lowest, highest = -observed_max(-explanations, 0), observed_max(explanations, 0)
    return newest < lowest - _TOO_LOW - slack, newest > highest + _TOO_HIGH + slack


def parted(level: Floats, typical: Floats, slack: Floats) -> tuple[Bools, Floats]:
    """Where a signal has drifted from the place's other one, and further from its usual standing than that.

    Returns the cells of drifts that end in next to nothing, and `[place, signal]`: the others' log errors.
    """
    unusual = carry(level - typical) - observed_median(level - typical, 0)
    other = of_other_signals(unusual)
    apart = np.where(
        (np.abs(unusual) > np.abs(other)) & (3 * other * unusual < unusual**2), unusual - other, 0
    )
    is_low = np.logical_and.accumulate((apart < -_TOO_LOW / 2)[::-1])[::-1]
    return is_low & (apart[-1] < -_FADED - slack), np.where(np.abs(apart[-1]) > _PARTED + slack, apart[-1], 0)


def stranded(level: Floats, typical: Floats, slack: Floats) -> Floats:
    """`[place, signal]`: the log errors of a place whose signals have left the other places together.

    They vouch for each other, so no other rule sees them jump against the trend or stay flat through a wave.
    """
    departure, errors = level - typical, np.zeros(slack.shape)
    if len(level) < 2 or level.shape[2] < 2:
        return errors
    jump, shortfall = departure[-1] - departure[-2], departure[-1] - observed_median(departure, 0)
    errors = np.where((shortfall < -_PARTED - slack).all(-1, keepdims=True), shortfall, errors)
    for side in (-1, 1):
        errors = np.where((side * jump > _TOO_HIGH + slack).all(-1, keepdims=True), jump, errors)
    return errors


def slack_for_noise(level: Floats, typical: Floats) -> Floats:
    """What to add to the log thresholds of a share that rests on so few cases that it swings by chance.

    The variance is taken to be in proportion to the typical value, by a factor that each place's swings give.
    """
    variance = 2 * (to_units(typical) + 1) / np.exp(2 * typical)
    factors = np.diff(level - typical, axis=0, prepend=np.nan) ** 2 / variance
    upper_quartile = observed_median(np.where(factors > observed_median(factors, 0), factors, np.nan), 0)
    slack = _DEVIATIONS * np.sqrt(upper_quartile * variance) - _TOO_LOW
    return np.asarray(np.clip(np.nan_to_num(slack), 0, (factors >= 0).sum(0) / _WEEKS_PER_SLACK))


def reporting_share(coverage: Floats) -> Floats:
    """`coverage[week, place]` as a share of its usual value where it has just fallen, or NaN."""
    share = np.full(coverage.shape, np.nan)
    if len(coverage) > NEWEST:
        usual = observed_median(coverage[-NEWEST - _USUAL_COVERAGE_WEEKS : -NEWEST], 0)
        share[-NEWEST:] = coverage[-NEWEST:] / np.where(usual > 0, usual, np.nan)
    return np.where(share < _LOW_COVERAGE, share, np.nan)
