"""Made-up epidemics to train on, as `[week, run, place]`, scaled so that a run's busy weeks are near 1.

Three seasons teach a network their own shapes. These show it many others, and are no evidence of accuracy.
"""

import numpy as np
from numpy.random import Generator

from tapestry_ops.core.arrays import Bools, Floats, Ints
from tapestry_ops.members.shape.windows import weeks_after_christmas

WEEKS = 90
_WARM_UP = 25
_STRAIN_CHANCES = np.array([[1], [0.8], [0.6]])


def waves(first_days: Ints, near: Bools, rng: Generator) -> Floats:
    """One to three strains that start at any time, spread between places and run out of people to infect.

    Transmission drifts, follows the seasons in most runs, and dips while schools close for Christmas.
    """
    runs, places, regional = len(first_days), len(near), _regional(near)
    strains = runs, len(_STRAIN_CHANCES)

    def between(low: float, high: float, count: int = 1) -> Floats:
        return rng.uniform(low, high, (runs, count, 1)).astype(np.float32)

    def by_region() -> Floats:
        return np.asarray(rng.standard_normal((*strains, places), np.float32) @ regional)

    excess = log_uniform(0.04, 0.35, (*strains, 1), rng) * np.exp(0.15 * by_region())
    starts = between(-_WARM_UP, WEEKS - 10, strains[1]) + between(0.3, 3) * by_region()
    arrivals = excess**2 * log_uniform(6e-5, 1e-3, (*strains, 1), rng)
    arrivals *= between(0, 1, strains[1]) < _STRAIN_CHANCES
    severity = rng.lognormal(0, 0.5, (*strains, 1)) / excess.mean(axis=-1, keepdims=True) ** 1.6
    forcing, peak, school = between(0, 0.1) * (between(0, 1) < 0.7), between(-4, 6), between(0, 0.1)
    waning, travel = between(0, 0.01), log_uniform(0.002, 0.04, (runs, 1, 1), rng)
    contacts = (near + 1e-3) / (near + 1e-3).sum(axis=1, keepdims=True) + 1 / places
    contacts = (contacts.T / 2).astype(np.float32)
    steps = _WARM_UP + WEEKS, runs, 1
    drift = between(0.01, 0.04) * wander((*steps, 1), 0.75, rng)
    drift = drift + between(0.01, 0.04) * (wander((*steps, places), 0.75, rng) @ regional)

    susceptible, infected = np.ones_like(excess), np.zeros_like(excess)
    cases = np.zeros((_WARM_UP + WEEKS, runs, places), np.float32)
    for step, week in enumerate(range(-_WARM_UP, WEEKS)):
        after = weeks_after_christmas(first_days + 7 * week)[:, None, None]
        holidays = school * (0.5 * _around(after, -0.8) - _around(after, 1.7))
        season = 1 + forcing * np.cos((after - peak) * (2 * np.pi / 52.18))
        reproduction = (1 + excess) * season * np.exp(drift[step] + holidays)
        arriving = arrivals * np.clip(week - starts, 0, 1)
        for _ in range(2):  # Two generations a week.
            exposure = (1 - travel) * infected + travel * (infected @ contacts) + arriving
            infected = -susceptible * np.expm1(-reproduction * exposure)
            susceptible = susceptible - infected + waning * (1 - susceptible + infected)
            cases[step] += (infected * severity).sum(axis=1)
    cases = cases[_WARM_UP:]
    return np.asarray(cases / np.quantile(cases.mean(axis=-1), 0.95, axis=0)[:, None], np.float32)


def drifts(runs: int, near: Bools, rng: Generator) -> Floats:
    """Growth that holds steady for months and then changes without warning. A run's typical week is 1."""

    def between(low: float, high: float) -> Floats:
        return rng.uniform(low, high, (runs, 1))

    pace, settling, lasting = log_uniform(0.08, 0.45, (runs, 1), rng), between(0.25, 0.8), between(8, 30)
    aim = growth = level = np.zeros((runs, 1))
    rates = []
    for week in range(WEEKS):
        is_running_away = (np.abs(level) > 3) & (aim * level > 0)
        turns = (between(0, 1) < (1 + 4 * is_running_away) / lasting) | (week == 0)
        aim = np.where(turns, pace * (rng.standard_normal((runs, 1)) - 0.2 * level), aim)
        growth = growth + settling * (aim - growth)
        level = level + growth
        rates.append(growth)
    shared = np.cumsum(rates + between(0.005, 0.04) * wander((WEEKS, runs, 1), 0.5, rng), axis=0)[..., 0]

    regional, weeks = _regional(near), np.arange(WEEKS)
    leads = np.clip(between(0.2, 1.5) * (rng.standard_normal((runs, len(near))) @ regional), -3, 3)
    logs = np.stack([np.interp(weeks[:, None] + leads[r], weeks, shared[:, r]) for r in range(runs)], axis=1)
    local = wander(logs.shape, 0.85, rng)
    for week in range(1, WEEKS):
        local[week] = 0.75 * local[week - 1] + 0.25 * local[week]
    logs += between(0.12, 0.48) * (local @ regional)
    return np.asarray(np.exp(logs - logs.mean(axis=(0, 2))[:, None]), np.float32)


def wander(shape: tuple[int, ...], memory: float, rng: Generator) -> Floats:
    """Noise of variance 1 that has the correlation `memory` from one step of the first axis to the next."""
    noise = rng.standard_normal(shape, np.float32)
    for step in range(1, len(noise)):
        noise[step] = memory * noise[step - 1] + (1 - memory**2) ** 0.5 * noise[step]
    return noise


def log_uniform(low: float, high: float, shape: tuple[int, ...], rng: Generator) -> Floats:
    return np.exp(rng.uniform(np.log(low), np.log(high), shape)).astype(np.float32)


def _regional(near: Bools) -> Floats:
    """A matrix that turns independent noise into noise of the same size that neighbours share."""
    smoothing = np.linalg.matrix_power(near + np.eye(len(near)), 2)
    return np.asarray((smoothing / np.linalg.norm(smoothing, axis=1, keepdims=True)).T, np.float32)


def _around(weeks: Floats, centre: float) -> Floats:
    return np.asarray(np.maximum(1 - np.abs(weeks - centre) / 1.8, 0))
