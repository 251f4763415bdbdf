"""Faults that training adds to its inputs without looking at any real report."""

from dataclasses import replace

import numpy as np

from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.weeks import WEEK
from tapestry_ops.members.neural.reporting.episodes import Episodes
from tapestry_ops.members.neural.reporting.settings import HistorySettings

_SHIFT_SD_WEEKS = 5


def mask_at_random(
    values: Floats, chance: float, rng: np.random.Generator, gaps_only: bool = False
) -> Floats:
    """Corrupt each episode of `[episode, location, signal, week]` with the given chance.

    Half lose a signal's newest one or two weeks everywhere, 30% lose one to three consecutive weeks of a
    signal in one location, and 20% lose a whole signal.
    """
    episodes, locations, signals, weeks = values.shape
    each = (episodes, 1, 1, 1)
    age = np.arange(weeks)[::-1]
    shares = (0, 1, 0) if gaps_only else (0.5, 0.3, 0.2)
    way = rng.choice(4, each, p=[*(share * chance for share in shares), 1 - chance])
    recent = age < rng.integers(1, 3, each)
    length = rng.integers(1, 4, each)
    newest = rng.integers(0, weeks - length + 1)
    there = np.arange(locations)[:, None, None] == rng.integers(locations, size=each)
    gap = there & (age >= newest) & (age < newest + length)
    signal = np.arange(signals)[:, None] == rng.integers(signals, size=each)
    return np.where(signal & ((way == 0) & recent | (way == 1) & gap | (way == 2)), np.nan, values)


def roughen(episodes: Episodes, settings: HistorySettings, rng: np.random.Generator) -> Episodes:
    values = episodes.values
    if settings.masking_chance:
        values = mask_at_random(values, settings.masking_chance, rng, settings.gaps_only)
    if settings.noise:
        # What a nowcast leaves: heavy-tailed, partly national, smaller for ED, and fading with age.
        count, _, signals, weeks = values.shape
        error = 0.7 * rng.standard_t(4, values.shape[:3]) + 0.4 * rng.standard_normal((count, 1, signals))
        error -= settings.noise_skew * np.abs(error)
        error *= settings.noise * np.where(episodes.is_count, 1, 0.4)
        fading = np.pad([0.2, 0.4, 1], (weeks - 3, 0))
        values = values * np.exp(error[..., None] * fading, dtype=np.float32)
    if settings.late_ed_chance:
        is_late = rng.random((len(values), 1, 1)) < settings.late_ed_chance
        values = values.copy()
        values[..., -1] = np.where(is_late & ~episodes.is_count, np.nan, values[..., -1])
    if settings.calendar_shift_chance:
        is_moved = rng.random(len(values)) < settings.calendar_shift_chance
        shifts = (is_moved * rng.normal(0, _SHIFT_SD_WEEKS, len(values))).round().tolist()
        origins = tuple(day + weeks * WEEK for day, weeks in zip(episodes.origins, shifts, strict=True))
        episodes = replace(episodes, origins=origins)
    return episodes.with_values(values)
