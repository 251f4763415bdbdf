"""One signal's forecast beside what it is judged against, as arrays whose first axis is the location."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from tapestry_ops.backtest.grid import quantiles_in
from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.geography import Geography
from tapestry_ops.core.series import Series
from tapestry_ops.core.weeks import HORIZONS, WEEK, season_of, season_start
from tapestry_ops.engine.workings import PAST_WEEKS, Trace
from tapestry_ops.report.charts import at_usual_levels
from tapestry_ops.report.filed import Filed

PAST = np.arange(-PAST_WEEKS, 0)
AHEAD = np.array([-1, *HORIZONS])
SHOWN = np.arange(PAST[0], AHEAD[-1] + 1)
"""Weeks from the reference date, so that a horizon is its own position."""
_SEASONS_BACK = 3


@dataclass(frozen=True, eq=False)
class SignalView:
    """NaN is whatever the file, the archive or the workings lack."""

    signal: Series
    geography: Geography
    traces: dict[str, Trace]
    reported: Floats
    """`[place, PAST]`"""
    screened: Floats
    nowcast: Floats
    fans: Floats
    """`[place, AHEAD, level]`, as written."""
    recent: Floats
    """`[place, round, horizon, level]`: the files of the weeks before, oldest first."""

    @property
    def last_fans(self) -> Floats:
        """Last week's file, on the weeks of `fans`."""
        return np.pad(self.recent[:, -1], [(0, 0), (0, 1), (0, 0)], constant_values=np.nan)

    @property
    def used(self) -> Floats:
        """`[place, PAST]`: the reports, after screening and corrections."""
        return np.where(np.isnan(self.screened), self.reported, self.screened)

    @property
    def expected(self) -> Floats:
        """`[place, PAST]`: what each week was taken to come to, once complete."""
        return np.where(np.isnan(self.nowcast), self.used, self.nowcast)

    def latest(self, place: int) -> float:
        """The newest week of `expected` that has a value, or NaN."""
        return next((value for value in self.expected[place, ::-1] if not np.isnan(value)), np.nan)

    def is_forecast(self, place: int) -> bool:
        return not np.isnan(self.fans[place]).all()


def views_of(filed: Filed) -> list[SignalView]:
    grid, codes = filed.grid, filed.grid.geography.codes
    fans = quantiles_in(filed.rows, [one.name for one in grid.series], codes, AHEAD.tolist(), grid.levels)
    # The workings hold stand-ins that the archive lacks, and the archive places that the workings lack.
    archived = filed.history.as_of(filed.instant, filed.day - PAST_WEEKS * WEEK, filed.day - WEEK, codes)
    views = []
    for column, signal in enumerate(grid.series):
        traces = filed.workings.traces.get(signal.name, {}) if filed.workings else {}
        reported, screened, nowcast = (
            np.array([getattr(traces[c], step) if c in traces else [None] * PAST_WEEKS for c in codes], float)
            for step in ("reported", "screened", "nowcast")
        )
        reported = np.where(np.isnan(reported), archived[signal.name].T, reported)
        own, recent = at_usual_levels(fans[:, column], grid.levels), filed.recent[:, :, column].swapaxes(0, 1)
        views.append(SignalView(signal, grid.geography, traces, reported, screened, nowcast, own, recent))
    return views


def earlier_seasons(filed: Filed, signal: Series, first: date, weeks: int) -> dict[int, Floats]:
    """`[place, week]` of the same weeks of the season, by how many seasons ago, for those that have data."""
    season, found = season_of(filed.day), {}
    for age in range(1, _SEASONS_BACK + 1):
        start = first - (season_start(season) - season_start(season - age))
        panel = filed.history.as_of(
            filed.instant, start, start + (weeks - 1) * WEEK, filed.grid.geography.codes
        )
        if not np.isnan(panel[signal.name]).all():
            found[age] = panel[signal.name].T
    return found
