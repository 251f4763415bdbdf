"""Small training data with known reporting errors, for the model's own tests."""

from datetime import date

import numpy as np

from tapestry_ops.core.panel import Panel
from tapestry_ops.core.signals import signals_of
from tapestry_ops.core.weeks import season_of, season_start, weeks_between
from tapestry_ops.members.neural.data import TrainingData
from tapestry_ops.members.neural.reporting.episodes import windows
from tapestry_ops.members.neural.reporting.vintages import REPORTED_WEEKS, Vintages

LOCATIONS = ("01", "13", "28", "47", "56", "US")
POPULATIONS = np.array([5e6, 1.1e7, 3e6, 7e6, 6e5, 3.4e8], dtype=np.float32)
SIGNALS = tuple(signal.name for signal in signals_of("flu"))
FIRST_REPORT = np.array([0.7, 0.8, 0.9, 1.0, 0.6, 0.8])
"""The share of a week's admissions in its first report. Later reports are complete."""


def wave(weeks, rng):
    phase = 2 * np.pi * np.arange(len(weeks))[:, None] / 52 + rng.normal(0, 0.15, len(LOCATIONS))
    return np.exp(-2 * np.cos(phase) + rng.normal(0, 0.05, phase.shape))


def training_data(seed=0):
    rng = np.random.default_rng(seed)
    weeks = weeks_between(season_start(2023), date(2025, 7, 26))
    rate = wave(weeks, rng)
    final = Panel(weeks[0], LOCATIONS, SIGNALS, np.stack([rate * POPULATIONS / 1e5, rate / 100], axis=-1))
    reports = windows(final, weeks, range(1 - REPORTED_WEEKS, 1))
    reports[:, :, 0, -1] *= FIRST_REPORT
    everything = Vintages(final, reports, final)
    donors = everything.keep(np.array([season_of(week) == 2024 for week in weeks]))
    old = weeks_between(season_start(2017), date(2019, 7, 27))
    fluview = Panel(old[0], LOCATIONS, ("ili", "positivity"), np.stack([wave(old, rng), wave(old, rng)], -1))
    return TrainingData(everything, donors, POPULATIONS, fluview)
