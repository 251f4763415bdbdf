"""The hubs' 23 quantile levels, and the ways to combine forecasts of them. Levels are the last axis."""

from collections.abc import Sequence
from itertools import chain
from statistics import NormalDist

import numpy as np

from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.series import Series

LEVELS = np.array([0.01, 0.025, *(np.arange(1, 20) / 20), 0.975, 0.99])
MEDIAN = 11
NORMAL_SCORES = np.array([NormalDist().inv_cdf(level) for level in LEVELS])
_TASKS_PER_CHUNK = 16
"""Few enough that their pooled values stay in the processor's cache."""


def round_half_up(values: Floats) -> Floats:
    return np.asarray(np.floor(values + 0.5))


def quantiles_of(draws: Floats) -> Floats:
    """Linear-interpolation quantiles over the last axis. One sort is much faster than np.quantile."""
    ordered, last = np.sort(draws, axis=-1), draws.shape[-1] - 1
    below = np.floor(LEVELS * last).astype(int)
    low, high = ordered[..., below], ordered[..., np.minimum(below + 1, last)]
    return np.asarray(np.minimum(low + (high - low) * (LEVELS * last - below), high))


def values_at(quantiles: Floats, probabilities: Floats) -> Floats:
    """The quantile function at `probabilities`: linear between the levels, and constant beyond them."""
    positions = np.interp(probabilities, LEVELS, np.arange(len(LEVELS)))
    shares = np.clip(positions - np.arange(-1, len(LEVELS) - 1)[:, None], 0, 1)
    return np.asarray(np.diff(quantiles, prepend=0) @ shares)


def mixture(members: Floats, weights: Floats | None = None, points: int = 256) -> Floats:
    """The quantiles of a mixture of `members[member, ..., level]`, task by task. A NaN member is skipped."""
    grid, shares = (np.arange(points) + 0.5) / points, _shares(members, weights)
    tasks = np.moveaxis(np.nan_to_num(members), 0, -2).reshape(-1, len(members), len(LEVELS))
    chunks = np.array_split(tasks, -(-len(tasks) // _TASKS_PER_CHUNK))
    pooled = (values_at(chunk, grid).reshape(len(chunk), -1) for chunk in chunks)
    if shares is None:
        mixed = np.concatenate([quantiles_of(draws) for draws in pooled])
    else:
        by_task = zip(chain.from_iterable(pooled), shares.reshape(len(members), -1).T, strict=True)
        mixed = np.array([_weighted_quantiles(draws, own.repeat(points) / points) for draws, own in by_task])
    return np.maximum.accumulate(mixed, axis=-1).reshape(members.shape[1:])


def average(members: Floats, weights: Floats | None = None) -> Floats:
    """The level-by-level mean of `members[member, ..., level]`. A NaN member is skipped."""
    if (shares := _shares(members, weights)) is None:
        return np.asarray(members.mean(axis=0, dtype=np.float64))
    return np.asarray((np.nan_to_num(members) * shares[..., None]).sum(axis=0))


def _shares(members: Floats, weights: Floats | None) -> Floats | None:
    """`[member, ...]`, summing to 1 in each task or NaN. None if every member counts alike throughout."""
    present = ~np.isnan(members[..., 0])
    if weights is None or (present.all() and np.ptp(weights) == 0):
        return None
    shares = (present.T * weights).T
    return np.asarray(shares / np.where(present.any(axis=0), shares.sum(axis=0), np.nan))


def _weighted_quantiles(draws: Floats, shares: Floats) -> Floats:
    order = np.argsort(draws)
    if not (counts := shares[order] > 0).any():
        return np.full_like(LEVELS, np.nan)
    draws, shares = draws[order][counts], shares[order][counts]
    return np.asarray(np.interp(LEVELS, shares.cumsum() - shares / 2, draws))


def widen(quantiles: Floats, factor: Floats) -> Floats:
    """Scale each task's spread about its median by `factor[...]`, staying at or above zero."""
    median = quantiles[..., MEDIAN, None]
    scaled = np.maximum(median + (quantiles - median) * factor[..., None], 0)
    return np.where(factor[..., None] == 1, quantiles, scaled)


def widen_for_doubt(quantiles: Floats, factor: Floats) -> Floats:
    """Like `widen`, but on logs below the median, so that a large factor makes no claim of zero."""
    median = quantiles[..., MEDIAN, None]
    lower = median * np.minimum(quantiles / np.maximum(median, 1e-12), 1) ** factor[..., None]
    return np.where((quantiles < median) & (factor[..., None] != 1), lower, widen(quantiles, factor))


def offsets_with_noise(quantiles: Floats, variance: Floats) -> Floats:
    """Each level's distance from the median, about as it is once normal noise of this variance is added."""
    squares = (quantiles - quantiles[..., MEDIAN, None]) ** 2 + variance * NORMAL_SCORES**2
    return np.asarray(np.sign(NORMAL_SCORES) * np.sqrt(squares))


def units_of(signals: Sequence[Series]) -> Floats:
    """To divide `[..., signal, horizon, level]` by."""
    return np.array([signal.unit for signal in signals])[:, None, None]


def as_stated(quantiles: Floats, signals: Sequence[Series]) -> Floats:
    """`[location, signal, horizon, level]` with whole counts, and no share above its ceiling."""
    is_count, ceilings = np.array([(s.is_count, s.ceiling) for s in signals]).T[..., None, None]
    return np.where(is_count, round_half_up(quantiles), np.minimum(quantiles, ceilings))


def stretch_tails(quantiles: Floats, amount: float | Floats) -> Floats:
    """On ln(1 + x), move the levels beyond the quartiles away from the median: the outermost by `amount`."""
    factor = 1 + amount * np.maximum(np.abs(LEVELS - 0.5) - 0.25, 0) / 0.24
    logs = np.log1p(quantiles)
    median = logs[..., MEDIAN, None]
    stretched: Floats = np.maximum(np.expm1(median + (logs - median) * factor), 0)
    return np.maximum.accumulate(stretched, axis=-1)


def wis(quantiles: Floats, truth: Floats, levels: Floats = LEVELS) -> Floats:
    """The weighted interval score: twice the mean pinball loss."""
    error = truth[..., None] - quantiles
    return np.asarray(2 * np.maximum(levels * error, (levels - 1) * error).mean(axis=-1))
