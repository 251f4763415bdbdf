"""How much of an ensemble's past errors a clue accounts for, if more than chance would."""

from typing import NamedTuple

import numpy as np

from tapestry_ops.core.arrays import Floats

_STEEPEST = 1.3
_CHANCE = 12.0
"""The squared t statistic up to which a clue is taken for chance."""
_OVERLAP = 0.4
"""For each horizon, what the noise grows by as neighbouring rounds' errors share their weeks."""
_NARROWEST = 0.25


class Fit(NamedTuple):
    slope: float = 0
    narrowing: float = 1
    """The size of the errors that remain, as a share of what they were."""
    gain: float = 0
    """The weighted squares that it removes."""


def fit_errors(clues: Floats, errors: Floats, weights: Floats, horizon: int) -> Fit:
    """Arrays are `[round, location]`, and a cell with no weight is left out.

    Places err together, and so do a place's weeks, so the grouping with the least evidence counts.
    """
    weights = np.where(clues == 0, 0, weights)
    rounds, places = weights.any(axis=1).sum(), weights.any(axis=0).sum()
    match, size = (weights * clues * errors).sum(), (weights * clues**2).sum()
    if rounds < 2 or np.count_nonzero(weights) < 6 or match <= 0:
        return Fit()
    scores = weights * clues * (errors - clues * match / size)
    by_grouping = [
        (scores**2).sum(),
        (scores.sum(axis=1) ** 2).sum() * (rounds + 2) / (rounds - 1),
        (scores.sum(axis=0) ** 2).sum() * (places > 1),
    ]
    noise = (1 + _OVERLAP * horizon) * np.array(by_grouping).max()
    slope = np.minimum(match / size, _STEEPEST) * np.maximum(1 - _CHANCE * noise / match**2, 0)
    before, after = ((np.sqrt(weights) * np.abs(each)).sum() for each in (errors, errors - slope * clues))
    gain = slope * (2 * match - slope * size)
    return Fit(float(slope), float(np.clip(after / before, _NARROWEST, 1)), float(gain))
