"""The hubs' 23 quantile levels, and the ways to combine forecasts of them. Levels are the last axis."""

import numpy as np

from tapestry_ops.core.arrays import Floats

LEVELS = np.array([0.01, 0.025, *(np.arange(1, 20) / 20), 0.975, 0.99])
MEDIAN = 11


def round_half_up(values: Floats) -> Floats:
    return np.floor(values + 0.5)


def quantiles_of(draws: Floats) -> Floats:
    """Linear-interpolation quantiles over the last axis. One sort is several times faster than np.quantile."""
    ordered = np.sort(draws, axis=-1)
    return _interpolate(ordered, LEVELS * (draws.shape[-1] - 1))


def values_at(quantiles: Floats, probabilities: Floats) -> Floats:
    """The quantile function at `probabilities`: linear between the levels, and constant beyond them."""
    return _interpolate(quantiles, np.interp(probabilities, LEVELS, np.arange(len(LEVELS))))


def mixture(members: Floats, points: int = 256) -> Floats:
    """The quantiles of an equal mixture of `members[member, ..., level]`, task by task."""
    values = values_at(members, (np.arange(points) + 0.5) / points)
    return quantiles_of(np.moveaxis(values, 0, -2).reshape(*members.shape[1:-1], -1))


def average(members: Floats) -> Floats:
    """The level-by-level mean of `members[member, ..., level]`."""
    return np.asarray(members.mean(axis=0, dtype=np.float64))


def widen(quantiles: Floats, factor: Floats) -> Floats:
    """Scale each task's spread about its median by `factor[...]`, staying at or above zero."""
    median = quantiles[..., MEDIAN, None]
    scaled = np.maximum(median + (quantiles - median) * factor[..., None], 0)
    return np.where(factor[..., None] == 1, quantiles, scaled)


def wis(quantiles: Floats, truth: Floats) -> Floats:
    """The weighted interval score: twice the mean pinball loss."""
    error = truth[..., None] - quantiles
    return np.asarray(2 * np.maximum(LEVELS * error, (LEVELS - 1) * error).mean(axis=-1))


def _interpolate(ordered: Floats, positions: Floats) -> Floats:
    below = np.floor(positions).astype(int)
    low, high = ordered[..., below], ordered[..., np.minimum(below + 1, ordered.shape[-1] - 1)]
    return np.minimum(low + (high - low) * (positions - below), high)
