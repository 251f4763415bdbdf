"""The nearest states as an array. It is apart from `locations`, which quick commands import."""

from functools import cache

import numpy as np

from tapestry_ops.core.arrays import Bools
from tapestry_ops.core.locations import NEIGHBOURS


@cache
def is_neighbour(locations: tuple[str, ...]) -> Bools:
    """`[location, other]`: whether `other` is among the four nearest to `location`. Read-only."""
    matrix = np.array([[other in NEIGHBOURS[code] for other in locations] for code in locations])
    matrix.flags.writeable = False
    return matrix
