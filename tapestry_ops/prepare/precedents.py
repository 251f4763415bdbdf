"""What the archive held at one deadline about past revisions and past seasons. Nothing is read until used."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property

import numpy as np

from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.panel import Panel
from tapestry_ops.core.series import Series
from tapestry_ops.core.signals import ILI, POSITIVITY, Signal
from tapestry_ops.core.weeks import WEEK, season_of, season_start, usual_deadline

REVISED_WEEKS = 8
SEASON_WEEKS = 52
_ROUNDS_AGO = range(4, 56)
"""A year of rounds, ending early enough for most of their revisions to have come in."""
_FIRST_SEASON = 2010
_PANDEMIC_SEASONS = (2020, 2021)
"""Flu hardly spread in the first, and peaked out of season in the second."""


@dataclass(frozen=True, eq=False)
class Precedents:
    released: Callable[[datetime, Sequence[str], date, date], Panel]
    known: Callable[[Sequence[str], date, date], Panel]
    """A snapshot's two ways to read."""
    reference_date: date
    instant: datetime

    def revisions(self, signal: Series) -> tuple[Floats, Floats]:
        """Past rounds' newest weeks as reported then, and as known now: both `[round, location, week]`."""

        def known(instant: datetime, day: date) -> Floats:
            return self.released(instant, [signal.name], day - REVISED_WEEKS * WEEK, day - WEEK)[
                signal.name
            ].T

        days = [self.reference_date - ago * WEEK for ago in _ROUNDS_AGO]
        then = np.array([known(min(usual_deadline(day), self.instant), day) for day in days])
        if not signal.is_count:
            then[then == 0] = np.nan  # Mostly a feed that was down, which screening replaces.
        return then, np.array([known(self.instant, day) for day in days])

    @cached_property
    def admissions(self) -> Floats:
        """Earlier seasons' flu admissions, as `[season, location, week of the season]`."""
        return self._by_season(
            self.released(self.instant, [Signal("flu", "admissions").name], *self._earlier_weeks)
        )

    @cached_property
    def flu_visits(self) -> Floats:
        """Earlier seasons' ILI times positivity, likewise. It has no release dates to go by."""
        return self._by_season(self.known([ILI, POSITIVITY], *self._earlier_weeks))

    @property
    def _earlier_weeks(self) -> tuple[date, date]:
        return season_start(_FIRST_SEASON), season_start(season_of(self.reference_date)) - WEEK

    def _by_season(self, factors: Panel) -> Floats:
        seasons = range(_FIRST_SEASON, season_of(self.reference_date))
        starts = np.array([factors.index(season_start(s)) for s in seasons if s not in _PANDEMIC_SEASONS])
        weeks = starts[:, None] + np.arange(SEASON_WEEKS)
        return np.asarray(np.moveaxis(factors.values.prod(axis=-1)[weeks], 1, 2))
