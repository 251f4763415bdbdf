"""One signal's forecast beside what it is judged against, as arrays whose first axis is the location."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd

from tapestry_ops.backtest.grid import quantiles_in
from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.forecast import NOWCAST_WEEKS, Forecast
from tapestry_ops.core.locations import LOCATIONS, US
from tapestry_ops.core.panel import Panel
from tapestry_ops.core.signals import Signal
from tapestry_ops.core.weeks import HORIZONS, WEEK, season_of, season_start
from tapestry_ops.data.history import History
from tapestry_ops.snapshot.snapshot import Snapshot

PLACES = (US, *(code for code in LOCATIONS if code != US))
PAST = np.arange(-12, 0)
AHEAD = np.array([-1, *HORIZONS])
SHOWN = np.arange(PAST[0], AHEAD[-1] + 1)
"""Weeks from the reference date, so that a horizon is its own position."""
_SEASONS_BACK = 3


@dataclass(frozen=True, eq=False)
class SignalView:
    """NaN is whatever the file, the archive or the prediction lacks."""

    signal: Signal
    reported: Floats
    """`[place, PAST]`"""
    screened: Floats
    nowcast: Floats
    fans: Floats
    """`[place, AHEAD, level]`, as written."""
    last_fans: Floats
    """Last week's file, on the same weeks."""
    earlier: dict[int, Floats]
    """`[place, SHOWN]` by how many seasons ago, for those that have data."""

    def is_forecast(self, place: int) -> bool:
        return not np.isnan(self.fans[place]).all()


def view_of(
    signal: Signal,
    rows: pd.DataFrame,
    last_rows: pd.DataFrame,
    snapshot: Snapshot,
    forecast: Forecast,
    history: History,
    instant: datetime,
) -> SignalView:
    day = snapshot.reference_date
    first, last = day + int(PAST[0]) * WEEK, day - WEEK

    def past(panel: Panel) -> Floats:
        return _placed(panel.between(first, last)[signal.name].T, panel.locations)

    # The inputs hold stand-ins that the archive lacks, and the archive places that the inputs lack.
    reported, archived = past(snapshot.reported), past(history.as_of(instant, first, last, PLACES))
    nowcast = np.full_like(reported, np.nan)
    if (made := forecast.nowcast) is not None and signal in forecast.signals:
        corrected = made[:, forecast.signals.index(signal)]
        nowcast[:, -NOWCAST_WEEKS:] = _placed(corrected, forecast.locations)
    season, earlier = season_of(day), {}
    for age in range(1, _SEASONS_BACK + 1):
        start = first - (season_start(season) - season_start(season - age))
        values = history.as_of(instant, start, start + (len(SHOWN) - 1) * WEEK, PLACES)[signal.name].T
        if not np.isnan(values).all():
            earlier[age] = values
    return SignalView(
        signal,
        np.where(np.isnan(reported), archived, reported),
        past(snapshot.screened.panel),
        nowcast,
        quantiles_in(rows, [signal.name], PLACES, AHEAD.tolist())[:, 0],
        quantiles_in(last_rows, [signal.name], PLACES, (AHEAD + 1).tolist())[:, 0],
        earlier,
    )


def _placed(values: Floats, locations: Sequence[str]) -> Floats:
    placed = np.full((len(PLACES), *values.shape[1:]), np.nan)
    placed[[PLACES.index(code) for code in locations]] = values
    return placed
