"""Array types, and arithmetic that skips missing (NaN) cells without warning."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def observed_mean(values: Floats, axis: int | tuple[int, ...], empty: float = np.nan) -> Floats:
    """The mean of the cells that are not NaN, or `empty` where there are none."""
    seen = ~np.isnan(values)
    count = seen.sum(axis)
    total = np.where(seen, values, 0).sum(axis)
    return np.where(count > 0, total / np.maximum(count, 1), empty).astype(values.dtype)


def observed_max(values: Floats, axis: int) -> Floats:
    """The largest cell that is not NaN, or NaN where there is none."""
    return np.asarray(np.fmax.reduce(values, axis))


def any_observed(values: Floats, axis: int | tuple[int, ...]) -> Bools:
    return np.asarray(~np.isnan(values).all(axis))


def empty_newest_weeks(values: Floats) -> int:
    """How many of the last weeks of `values[week, ...]` hold nothing, or 0 if none holds anything."""
    return int(any_observed(values[::-1], tuple(range(1, values.ndim))).argmax())
