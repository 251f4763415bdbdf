"""Cutting a source into training rows, each episode with its own places, faults and calendar."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.weeks import HORIZONS
from tapestry_ops.members.shape.corpus import STATES, Runs, busy_level
from tapestry_ops.members.shape.features import Features
from tapestry_ops.members.shape.reporting import as_first_reported
from tapestry_ops.members.shape.settings import Doubts
from tapestry_ops.members.shape.windows import UNKNOWN, WEEKS, Places, Windows

_GROUPS = ((52, True), (30, True), (17, True), (25, False), (17, True), (4, False), (30, True), (1, False))
"""How many states an episode shows, and whether it shows the nation too."""
_TOTAL_WEIGHT = 6 / 52
_SIGNAL_WEIGHTS = (1, 0.5)


class Examples(NamedTuple):
    features: Floats
    changes: Floats
    """`[row, horizon]`: of the logarithm, from the newest week."""
    weights: Floats


def draw_examples(source: Runs, episodes: int, doubts: Doubts, rng: Generator) -> Examples:
    parts, busy = [], busy_level(source.values)
    for count, with_total in _GROUPS:
        chosen = np.sort(rng.choice(STATES.total, count, replace=False))
        chosen = np.append(chosen, STATES.total) if with_total else chosen
        origins = rng.choice(source.origins, episodes // len(_GROUPS) + 1)
        runs = rng.integers(len(source.diseases), size=len(origins))
        weeks = origins + np.arange(1 - WEEKS, 1 + len(HORIZONS))[:, None]
        values = source.values[:, :, chosen][np.clip(weeks, 0, len(source.values) - 1), runs]
        values[(weeks < 0) | (weeks >= len(source.values))] = np.nan
        values, level = _reshaped(values, busy[runs][:, chosen], source.steepening, rng)

        places, days = STATES.select(chosen), source.first_days[runs] + 7 * origins
        shifts = (rng.random(len(days)) < doubts.shift_chance) * rng.normal(0, 28, len(days))
        windows = Windows(
            as_first_reported(values[:WEEKS], places.total, rng),
            places,
            days + shifts * doubts.shift_holidays,
            days + shifts,
            np.where(rng.random(len(days)) < doubts.hide_chance, UNKNOWN, source.diseases[runs]),
        )
        parts.append(_examples(windows, values[WEEKS:], level, places))
    return Examples(*(np.concatenate(columns) for columns in zip(*parts, strict=True)))


def _reshaped(values: Floats, busy: Floats, steepening: float, rng: Generator) -> tuple[Floats, Floats]:
    """Each episode steeper or gentler, and larger or smaller; and its new busy level."""
    if not steepening:
        return values, busy
    power, size = (rng.lognormal(0, sd, (len(busy), 1, 1)).astype(np.float32) for sd in (steepening, 0.3))
    pivot = 0.3 * busy
    return size * pivot * (values / pivot) ** power, size * busy


def _examples(windows: Windows, future: Floats, busy: Floats, places: Places) -> Examples:
    """Busy weeks weigh more. That is judged by the inputs: a weight that saw the outcome would bias it."""
    features = Features(windows)
    changes = np.log(future + places.cushions) - features.anchors
    usable = ~np.isnan(changes).all(axis=0) & ~np.isnan(windows.values[-3:]).all(axis=0)
    height = np.clip((np.exp(features.anchors) - places.cushions) / busy, 0, 1.5)
    count = len(places.populations)
    shares = np.where(np.arange(count) == places.total, _TOTAL_WEIGHT, 1 / max(count, 12))
    weights = (0.25 + height) * shares[:, None] * _SIGNAL_WEIGHTS
    return Examples(features.rows()[usable], changes[:, usable].T, weights[usable])
