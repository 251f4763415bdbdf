"""Weekly releases of a simulated truth, whose newest weeks are incomplete and fill in later."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

import numpy as np

from tapestry_ops.core.panel import Panel
from tapestry_ops.core.weeks import EASTERN
from tapestry_ops.demo.simulation.epidemics import PLACES, with_nation

REVISED_WEEKS = 6
"""How many of a release's newest weeks can differ from their final values."""


@dataclass(frozen=True)
class Report:
    """Both signals, as they were published one Wednesday."""

    published: datetime
    panel: Panel


def simulate_reports(truth: Panel, first_week: date, rng: np.random.Generator) -> list[Report]:
    """One report for each week from `first_week` on, published the Wednesday after."""
    weeks, places = len(truth.values), len(PLACES)
    habit = rng.beta(2, 18, (places, 1)) * [1, 0.2]
    still_late = rng.uniform(0.2, 0.5, (places, 1))
    shortfall = np.minimum(habit * rng.lognormal(0, 0.5, (weeks, places, 2)), 0.45)
    shortfall += rng.normal(0, [0.02, 0.01], shortfall.shape)
    minutes = rng.integers(10 * 60 + 30, 17 * 60 + 45, weeks)

    reports = []
    for newest in range(truth.index(first_week), weeks):
        revised = np.arange(max(newest + 1 - REVISED_WEEKS, 0), newest + 1)
        missing = shortfall[revised] * still_late ** (newest - revised)[:, None, None]
        values = truth.values[: newest + 1].copy()
        values[revised] = with_nation(values[revised, :places] * (1 - missing))
        panel = truth.with_values(values)
        wednesday = datetime.combine(panel.last_week + timedelta(days=4), time(), EASTERN)
        reports.append(Report(wednesday + timedelta(minutes=int(minutes[newest])), panel))
    return reports
