"""Partial reports and spikes: values far outside everything that could explain them."""

import numpy as np

from tapestry_ops.core.arrays import Bools, Floats, observed_max
from tapestry_ops.prepare.screening.estimates import NEWEST, carry, observed_median, to_level

_TOO_LOW, _TOO_HIGH = np.log(2.0), np.log(2.8)
_TOO_LOW_ONCE_REVISED = np.log(4.0)
"""A low value that a later release has let stand is usually a real fall."""
_RECENT = 3
_USUAL_COVERAGE_WEEKS = 8
_LOW_COVERAGE = 0.8


def find_suspects(units: Floats, typical: Floats, trusted: Bools) -> tuple[Bools, Bools]:
    """The newest weeks' partial reports and spikes. A suspect is no evidence for a later week."""
    reported = to_level(units)
    believed = reported.copy()
    partial, spike = np.zeros((2, *units.shape), bool)
    for week in range(max(len(units) - NEWEST, 1), len(units)):
        explanations = _explanations(believed[: week + 1], typical[: week + 1])
        too_low = _TOO_LOW if week == len(units) - 1 else _TOO_LOW_ONCE_REVISED
        # Two high reports in a row are a surge, though two very low ones can both be partial.
        neighbours = reported[[week - 1, *range(week + 1, len(units))[:1]]]
        lowest = -observed_max(-explanations, 0)
        highest = observed_max(np.concatenate([explanations, neighbours]), 0)
        testable = ~trusted[week] & ~np.isnan(believed[max(week - NEWEST, 0) : week]).all(0)
        partial[week] = testable & (reported[week] < lowest - too_low)
        spike[week] = testable & (reported[week] > highest + _TOO_HIGH)
        believed[week, partial[week] | spike[week]] = np.nan
    return partial, spike


def reporting_share(coverage: Floats) -> Floats:
    """`coverage[week, location]` as a share of its usual value where it has just fallen, or NaN."""
    share = np.full(coverage.shape, np.nan)
    if len(coverage) > NEWEST:
        usual = observed_median(coverage[-NEWEST - _USUAL_COVERAGE_WEEKS : -NEWEST], 0)
        share[-NEWEST:] = coverage[-NEWEST:] / np.where(usual > 0, usual, np.nan)
    return np.where(share < _LOW_COVERAGE, share, np.nan)


def _explanations(levels: Floats, typical: Floats) -> Floats:
    """The levels that would be no surprise in the last week, stacked on the first axis."""
    departure = carry((levels - typical)[:-1])
    other_signal = np.nan_to_num(levels[-1] - typical[-1] - departure[-1])[:, ::-1]
    return np.stack(
        [
            levels[-2],
            typical[-1] + departure[-1],
            typical[-1] + departure[-1] + other_signal,
            typical[-1] + observed_median(departure[-_RECENT:], 0),
        ]
    )
