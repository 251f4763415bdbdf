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


def carry(values: Floats, empty: float = np.nan) -> Floats:
    """Fill each gap along the first axis with the value before it, or at the start with the one after."""
    if (seen := ~np.isnan(values)).all():
        return values.copy()
    carried = _pick(values, np.maximum(last_true(seen), seen.argmax(0)))
    return np.where(np.isnan(carried), empty, carried)


def last_true(mask: Bools) -> Ints:
    """For each cell, the latest week up to its own in which `mask` holds, or -1."""
    weeks = np.arange(len(mask)).reshape(-1, *[1] * (mask.ndim - 1))
    return np.maximum.accumulate(np.where(mask, weeks, -1), axis=0)


def observed_median(values: Floats, axis: int) -> Floats:
    """The median of the cells that are not NaN, or NaN where there are none."""
    ordered = np.moveaxis(np.sort(values, axis), axis, 0) if axis else np.sort(values, 0)
    count = (~np.isnan(ordered)).sum(0)
    return np.asarray((_pick(ordered, (count - 1) // 2) + _pick(ordered, count // 2)) / 2)


def _pick(values: Floats, rows: Ints) -> Floats:
    """`np.take_along_axis` on the first axis, in a third of its time on arrays of this size."""
    columns = np.arange(values[0].size).reshape(values.shape[1:])
    return np.asarray(values.reshape(len(values), -1)[rows, columns])
