"""A geography's neighbours as an array. It is apart from `geography`, which quick commands import."""

from functools import cache

import numpy as np

from tapestry_ops.core.arrays import Bools
from tapestry_ops.core.geography import Geography
from tapestry_ops.core.locations import UNITED_STATES


@cache
def is_neighbour(locations: tuple[str, ...], geography: Geography = UNITED_STATES) -> Bools:
    """`[location, other]`: whether `other` is among the nearest to `location`. Read-only."""
    matrix = np.array([[other in geography.neighbours[code] for other in locations] for code in locations])
    matrix.flags.writeable = False
    return matrix
