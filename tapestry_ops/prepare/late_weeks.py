"""Carrying the histories up to the round when no signal's newest weeks are out.

A network anchors on the last week that it sees, and cannot tell that its horizons have moved further away.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tapestry_ops.core.arrays import Floats, carry, empty_newest_weeks, observed_median
from tapestry_ops.core.geography import Geography
from tapestry_ops.core.locations import UNITED_STATES
from tapestry_ops.core.panel import Panel
from tapestry_ops.core.series import Series
from tapestry_ops.core.weeks import WEEK
from tapestry_ops.prepare.corrections import Corrections
from tapestry_ops.prepare.screening import Flag, Screened
from tapestry_ops.prepare.screening.estimates import DAMPING, to_level, to_units
from tapestry_ops.prepare.screening.flags import label
from tapestry_ops.prepare.screening.gaps import CLOSE
from tapestry_ops.prepare.screening.nationwide import unreleased
from tapestry_ops.prepare.screening.screened import signals_in

MAX_WEEKS_LATE = 3
_OWN_TREND_WEIGHT = 0.25
"""The rest of a location's trend is the median location's, which is far less noisy."""
_WIDENING_PER_WEEK = 0.4


def released_part(panel: Panel, signals: Sequence[Series] = ()) -> Panel:
    """`panel` without its newest weeks in which no signal is out for half of the places, if they are few."""
    values = panel.select([signal.name for signal in signals or signals_in(panel)]).values
    late = int(unreleased(values).all(1).sum())
    return panel.between(panel.first_week, panel.last_week - late * WEEK) if late <= MAX_WEEKS_LATE else panel


def extend(
    screened: Screened, whole: Panel, corrections: Corrections, geography: Geography = UNITED_STATES
) -> Screened:
    """Continue the screened, released part of `whole` by a damped trend, and widen the forecast to match.

    A place that has reported early keeps its report if it is near the trend. It speaks for no other.
    """
    known = len(screened.panel.values)
    if not (late := len(whole.values) - known):
        return screened
    panel = whole.with_values(np.concatenate([screened.panel.values, whole.values[known:]]))
    flags, everywhere = list(screened.flags), geography.total or panel.locations[0]
    for signal in screened.signals or signals_in(panel):
        values = panel[signal.name]
        continued = _continue(screened.panel[signal.name] / signal.unit, late)
        is_close = np.abs(to_level(values / signal.unit) - to_level(continued)) < CLOSE
        estimated = ~is_close & ~np.isnan(continued)
        values[estimated] = np.minimum(continued * signal.unit, signal.ceiling)[estimated]
        for entry in corrections.to_cells(panel, signal.name):
            cell = panel.index(entry.week), panel.locations.index(entry.location)
            if estimated[cell] or cell[0] >= known:
                choices = {"set": entry.value, "keep": whole[signal.name][cell]}
                value = choices.get(entry.action, np.nan)
                values[cell] = continued[cell] * signal.unit if np.isnan(value) else value
        message = (
            f"All {label(signal)}: few locations or none have reported since {screened.panel.last_week}. "
            "The weeks since are estimated from the trend."
        )
        flags.append(Flag(everywhere, signal.name, panel.last_week, "late", np.nan, np.nan, message))
    widening = screened.widening * (1 + _WIDENING_PER_WEEK * late)
    return replace(screened, panel=panel, flags=tuple(flags), widening=widening)


def _continue(units: Floats, weeks: int) -> Floats:
    """`[week, location]`: estimates from after the last report to `weeks` past the end. NaN before."""
    known = len(units) - empty_newest_weeks(units)
    level = carry(to_level(units[:known]))
    # The newest report is usually short of its final value, so the trend takes in the week before too.
    growth = (level[-1] - level[-3:][0]) / 2
    trend = _OWN_TREND_WEIGHT * growth + (1 - _OWN_TREND_WEIGHT) * observed_median(growth, 0)
    steps = np.cumsum(DAMPING ** np.arange(1, len(units) + weeks - known + 1))
    return np.concatenate([np.full(level.shape, np.nan), to_units(level[-1] + steps[:, None] * trend)])
