"""Spreading a forecast over what screening could not settle. Levels are the last axis."""

import numpy as np

from tapestry_ops.core.arrays import Floats

_POINTS = 400
_CUSHION = 1.0
"""Units added before scaling a forecast, so that one of zero can be scaled too."""


def cover_both(quantiles: Floats, levels: Floats, ratio: Floats, chance: Floats) -> Floats:
    """Mix each forecast `quantiles[..., level]`, in units, with itself times `ratio[...]`.

    The scaled copy has the weight `chance[...]`. The median is held, as it says which reading we believe.
    """
    covered = quantiles.astype(float)
    ratio, chance = (np.broadcast_to(each, quantiles.shape[:-1]) for each in (ratio, chance))
    grid = (np.arange(_POINTS) + 0.5) / _POINTS
    for task in map(tuple, np.argwhere(chance > 0)):
        believed = np.interp(grid, levels, quantiles[task])
        pooled = np.concatenate([believed, (believed + _CUSHION) * ratio[task] - _CUSHION])
        weights = np.repeat([1 - chance[task], chance[task]], _POINTS)
        mixed = np.maximum(np.quantile(pooled, levels, weights=weights, method="inverted_cdf"), 0)
        side = levels > 0.5 if ratio[task] > 1 else levels < 0.5
        covered[task] = np.where(side, mixed, quantiles[task])
    return np.sort(covered, axis=-1)


def cover_draws(draws: Floats, following: Floats, ratio: Floats, chance: Floats) -> Floats:
    """Give the other reading to those of `draws[place, draw]` whose next week, `following`, has taken it."""
    covered = draws.copy()
    for place in np.flatnonzero(chance):
        outermost = np.argsort(following[place] * np.sign(1 - ratio[place]), kind="stable")
        taken = outermost[: round(chance[place] * len(outermost))]
        covered[place, taken] = np.maximum((draws[place, taken] + _CUSHION) * ratio[place] - _CUSHION, 0)
    return covered


def with_width(quantiles: Floats, levels: Floats) -> Floats:
    """Make every central interval of 50% or more at least one unit wide, by raising its upper end."""
    least = quantiles[..., np.searchsorted(levels, 0.25, "right") - 1, None] + 1
    return np.where(levels >= 0.75, np.maximum(quantiles, least), quantiles)
