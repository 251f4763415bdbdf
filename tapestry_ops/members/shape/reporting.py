"""How an epidemic is seen: as a noisy count and share, whose newest weeks are wrong, late or missing."""

import numpy as np
from numpy.random import Generator

from tapestry_ops.core.arrays import Floats
from tapestry_ops.members.shape.epidemics import log_uniform, wander
from tapestry_ops.members.shape.windows import COUNT, SHARE, UNKNOWN, WEEKS

_VISITS_PER_PERSON = 0.005
_FAULTS = (
    # chance, signal, how many of its newest weeks are missing
    (0.3, SHARE, 1),
    (0.12, SHARE, WEEKS),
    (0.08, COUNT, 1),
    (0.06, COUNT, WEEKS),
)


def observe(
    curves: Floats, populations: Floats, rate: Floats, share: Floats, noise: float, rng: Generator
) -> Floats:
    """`[week, run, place, signal]` from `curves[week, run, place]`, with the places' total added last.

    Where a curve is 1, a run has about `rate[run, 1]` admissions per 100,000 and `share[run, 1]` of visits.
    """
    weeks, runs, places = curves.shape
    lag, before = rng.uniform(0, 0.5, (runs, 1)).astype(np.float32), np.concatenate([curves[:1], curves[:-1]])
    lagged = curves ** (1 - lag) * np.where(np.isnan(before), curves, before) ** lag
    visits = _VISITS_PER_PERSON * populations
    sizes = np.stack([rate * populations / 1e5, share * visits], axis=-1)
    sizes = (sizes * rng.lognormal(0, (0.3, 0.25), sizes.shape)).astype(np.float32)

    each, shared = (weeks, runs, places, 2), (weeks, runs, 1, 2)
    roughness = log_uniform(0.03, 0.13, (runs, 1, 1), rng) * rng.lognormal(0, 0.3, (runs, places, 1))
    errors = (noise * roughness * (1, 0.6)).astype(np.float32) * wander(each, 0.4, rng)
    errors += 0.06 * (wander(each, 0.95, rng) + wander(shared, 0.95, rng)) + 0.02 * wander(shared, 0, rng)
    expected = np.stack([lagged, curves], axis=-1) * sizes * np.exp(errors)
    # Nearly Poisson, and several times quicker to draw.
    counts = np.maximum((np.sqrt(expected) + 0.5 * wander(each, 0, rng)) ** 2 - 0.25, 0).round()

    covered = (~np.isnan(counts) * sizes).sum(axis=2, keepdims=True) / sizes.sum(axis=1, keepdims=True)
    total = np.nansum(counts, axis=2, keepdims=True) / np.where(covered > 0, covered, np.nan)
    values = np.concatenate([counts, total], axis=2)
    values[..., SHARE] = (values[..., SHARE] / np.append(visits, visits.sum())).round(4)
    return values


def as_first_reported(values: Floats, total: int, rng: Generator) -> Floats:
    """`values[week, episode, place, signal]` with what a nowcast leaves of its errors, and with outages."""
    _, episodes, places, _ = values.shape
    errors = 0.7 * rng.standard_t(4, (episodes, places, 2)) + 0.4 * rng.standard_normal((episodes, 1, 2))
    if total != UNKNOWN:
        errors[:, total] = 0.8 * errors.mean(axis=1) + 0.15 * rng.standard_normal((episodes, 2))
    errors *= rng.lognormal(0, 0.4, (episodes, 1, 1)) * (0.06, 0.024)
    reported = values.copy()
    reported[-3:] *= np.exp(np.multiply.outer((0.2, 0.4, 1), np.clip(errors, -1, 1)))
    faults = np.searchsorted(np.cumsum([chance for chance, _, _ in _FAULTS]), rng.random(episodes))
    for fault, (_, signal, weeks) in enumerate(_FAULTS):
        reported[-weeks:, faults == fault, :, signal] = np.nan
    return reported
