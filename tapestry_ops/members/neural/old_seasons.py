"""The flu seasons of 2010 to 2020, from ILI and laboratory positivity, in the guise of today's signals.

A few modern seasons teach a network their own timing and height. Ten more teach it how epidemics turn,
provided that it cannot tell them apart: so they fill both signals, and carry no mark.
"""

from datetime import date

import numpy as np

from tapestry_ops.core.panel import Panel
from tapestry_ops.core.signals import SIGNALS
from tapestry_ops.core.weeks import season_position
from tapestry_ops.members.neural.scaling import by_location, percentile_95
from tapestry_ops.prepare.flu_visits import flu_visits

_SUMMER_LEVEL = {"admissions": 0.015, "ed": 0.0075}
"""Of the 95th percentile. Positivity falls to nothing in spring, and the modern signals don't."""


def old_seasons(fluview: Panel, modern: Panel) -> Panel:
    fluview = flu_visits(fluview)
    visits = fluview.values
    floors = np.array([_SUMMER_LEVEL[SIGNALS[name].kind] for name in modern.series])
    return disguise(fluview.with_values(visits + floors * by_location(visits, percentile_95)), modern)


def in_season(weeks: list[date]) -> list[date]:
    """October to May. Laboratories report little in summer."""
    return [week for week in weeks if 10 <= season_position(week) <= 42]


def disguise(history: Panel, modern: Panel) -> Panel:
    """`history` as every series of `modern`, matched to each location's 95th percentile."""
    size, own_size = (by_location(panel.values, percentile_95) for panel in (modern, history))
    ceilings = [np.inf if SIGNALS[name].is_count else 1 for name in modern.series]
    values = np.minimum(history.values * (size / np.maximum(own_size, 1e-6)), ceilings)
    return Panel(history.first_week, modern.locations, modern.series, values)
