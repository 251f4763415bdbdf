"""Three ways for data to go missing. Training practises them, and the stress replays apply them."""

import numpy as np

from tapestry_ops.core.arrays import Floats


def mask_at_random(values: Floats, chance: float, rng: np.random.Generator) -> Floats:
    """Corrupt each episode of `[episode, location, signal, week]` with the given chance.

    Half lose a signal's newest one or two weeks everywhere, 30% lose one to three consecutive weeks of a
    signal in one location, and 20% lose a whole signal.
    """
    episodes, locations, signals, weeks = values.shape
    each = (episodes, 1, 1, 1)
    age = np.arange(weeks)[::-1]
    way = rng.choice(4, each, p=[0.5 * chance, 0.3 * chance, 0.2 * chance, 1 - chance])
    recent = age < rng.integers(1, 3, each)
    length = rng.integers(1, 4, each)
    newest = rng.integers(0, weeks - length + 1)
    there = np.arange(locations)[:, None, None] == rng.integers(locations, size=each)
    gap = there & (age >= newest) & (age < newest + length)
    signal = np.arange(signals)[:, None] == rng.integers(signals, size=each)
    return np.where(signal & ((way == 0) & recent | (way == 1) & gap | (way == 2)), np.nan, values)
