"""Carrying the histories up to the round when neither signal's newest weeks are out.

A network anchors on the last week that it sees, and cannot tell that its horizons have moved further away.
"""

from dataclasses import replace

import numpy as np

from tapestry_ops.core.arrays import Floats, empty_newest_weeks
from tapestry_ops.core.locations import US
from tapestry_ops.core.panel import Panel
from tapestry_ops.core.signals import SIGNALS
from tapestry_ops.core.weeks import WEEK
from tapestry_ops.prepare.corrections import Corrections
from tapestry_ops.prepare.screening import Flag, Screened
from tapestry_ops.prepare.screening.estimates import carry, observed_median, to_level, to_units

MAX_WEEKS_LATE = 3
_DAMPING = 0.7
_OWN_TREND_WEIGHT = 0.25
"""The rest of a location's trend is the median location's, which is far less noisy."""
_WIDENING_PER_WEEK = 0.4


def released_part(panel: Panel) -> Panel:
    """`panel` without its newest weeks in which neither signal has any report, if they are few."""
    signals = panel.select([name for name in panel.series if name in SIGNALS])
    late = empty_newest_weeks(signals.values[-MAX_WEEKS_LATE - 1 :])
    return panel.between(panel.first_week, panel.last_week - late * WEEK)


def extend(screened: Screened, whole: Panel, corrections: Corrections) -> Screened:
    """Continue the screened, released part of `whole` by a damped trend, and widen the forecast to match."""
    known = len(screened.panel.values)
    if not (late := len(whole.values) - known):
        return screened
    panel = whole.with_values(np.concatenate([screened.panel.values, whole.values[known:]]))
    flags = list(screened.flags)
    for signal in (SIGNALS[name] for name in panel.series if name in SIGNALS):
        values = panel[signal.name]
        continued = _continue(values / signal.unit) * signal.unit
        values[:] = np.where(
            np.isnan(continued), values, continued if signal.is_count else continued.clip(max=1)
        )
        for entry in corrections.to_cells(panel, signal.name):
            if entry.action == "set":
                values[panel.index(entry.week), panel.locations.index(entry.location)] = entry.value
        message = (
            f"All {signal.disease} {'admissions' if signal.is_count else 'ED visits'}: no location has "
            f"reported since {screened.panel.last_week}. The weeks since are estimated from the trend."
        )
        flags.append(Flag(US, signal.name, panel.last_week, "late", np.nan, np.nan, message))
    widening = screened.widening * (1 + _WIDENING_PER_WEEK * late)
    return replace(screened, panel=panel, flags=tuple(flags), widening=widening)


def _continue(units: Floats) -> Floats:
    """Estimates for the weeks after the last that has a report, as `[week, location]`. NaN elsewhere."""
    known = len(units) - empty_newest_weeks(units)
    level = carry(to_level(units[:known]))
    # The newest report is usually short of its final value, so the trend takes in the week before too.
    growth = (level[-1] - level[-3]) / 2
    trend = _OWN_TREND_WEIGHT * growth + (1 - _OWN_TREND_WEIGHT) * observed_median(growth, 0)
    steps = np.cumsum(_DAMPING ** np.arange(1, len(units) - known + 1))
    return np.concatenate([np.full(level.shape, np.nan), to_units(level[-1] + steps[:, None] * trend)])
