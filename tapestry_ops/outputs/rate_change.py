"""FluSight's five categories of change in the admission rate."""

import numpy as np

from tapestry_ops.core.arrays import Bools, Floats, Ints
from tapestry_ops.core.choices import FLUSIGHT_ONLY
from tapestry_ops.outputs.probabilities import frequencies

SOURCE = "wk inc flu hosp"
TARGET = FLUSIGHT_ONLY["rate-change"]
CATEGORIES = ("large_decrease", "decrease", "stable", "increase", "large_increase")
FIRST_SEASON = 2024
"""The hub's configuration does not state the thresholds. These have held since 2024-25."""
_STABLE_BELOW = np.array([0.3, 0.5, 0.7, 1])
_LARGE_FROM = np.array([1.7, 3, 4, 5])
_SMALLEST_CHANGE = 10
_STABLE = CATEGORIES.index("stable")


def categories(changes: Floats, populations: Floats) -> Ints:
    """The index in CATEGORIES of each change in admissions, given as `[location, horizon, draw]`."""
    moderate, large = _thresholds(populations)
    size = np.abs(changes)
    steps = (size >= moderate[..., None]).astype(int) + (size >= large[..., None])
    return np.asarray(_STABLE + np.where(changes < 0, -steps, steps))


def probabilities(baseline: Floats, paths: Floats, populations: Floats) -> Floats:
    """`[location, horizon, category]` of `paths[location, horizon, draw]` less `baseline[location, draw]`."""
    return frequencies(categories(paths - baseline[:, None], populations), _possible(populations))


def _thresholds(populations: Floats) -> tuple[Floats, Floats]:
    """The fewest admissions that make a change, and a large one: `[location, horizon]`."""
    moderate, large = (
        np.maximum(np.ceil((rates * populations[:, None] / 100_000).round(6)), _SMALLEST_CHANGE)
        for rates in (_STABLE_BELOW, _LARGE_FROM)
    )
    return moderate, large


def _possible(populations: Floats) -> Bools:
    """In the smallest states a change of ten admissions is already large, so none is moderate."""
    moderate, large = _thresholds(populations)
    return np.asarray((moderate < large)[..., None] | ~np.isin(CATEGORIES, ("decrease", "increase")))
