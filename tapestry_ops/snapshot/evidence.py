"""One hub's view of the archive, which all of its snapshots share. No member is given this."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from functools import cached_property
from typing import Any

import numpy as np

from tapestry_ops.core.choices import Protocol
from tapestry_ops.core.geography import Geography
from tapestry_ops.core.panel import Panel
from tapestry_ops.core.series import Series
from tapestry_ops.core.signals import Disease
from tapestry_ops.core.weeks import EASTERN, WEEK, deadline_on, season_of, season_start, usual_deadline
from tapestry_ops.data.archive import Archive
from tapestry_ops.data.catalogue import Catalogue
from tapestry_ops.data.history import History
from tapestry_ops.data.release import ReleaseInfo
from tapestry_ops.hub.repository import HubRepository
from tapestry_ops.prepare.corrections import Corrections

_A_SEASONS_WORTH = 26 * WEEK
_RESEARCH_CUTOFFS = {("flu", date(2024, 11, 23)): deadline_on(date(2024, 11, 21))}
"""The round for which the research took a corrected file that came the day after the deadline."""


def cutoff_of(season: int) -> datetime:
    """When the data are taken for a season's bundle."""
    return deadline_on(date(season, 9, 30))


@dataclass(frozen=True)
class Cutoff:
    """Which data a bundle is fitted on. Rounds with equal cut-offs share a plan."""

    instant: datetime
    last_week: date
    backfills: tuple[ReleaseInfo, ...] = ()
    """Releases between the instant and the deadline that add earlier seasons, each cut to those weeks."""
    held_out: int | None = None
    """The season that is being forecast, where the protocol trains on later ones too."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """It reads each series once, so make a new one after a fetch."""

    archive: Archive
    repository: HubRepository
    disease: Disease
    signals: tuple[Series, ...]
    """What is to be forecast."""
    geography: Geography
    deadlines: Mapping[date, datetime]
    """Of the hub's rounds, by reference date."""
    first_season: int
    corrections: Callable[[], Corrections] = Corrections
    protocol: Protocol = "prospective"
    screening: bool = True
    chain_ladder: bool = False
    fill_late: bool = True
    asked: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By signal, the places that it is asked of, if not all."""
    snapshots: dict[object, Any] = field(default_factory=dict, init=False)
    _histories: dict[str, History] = field(default_factory=dict, init=False)

    @cached_property
    def releases(self) -> list[ReleaseInfo]:
        """Those in use, and those that were until some instant."""
        entries, ends = self._catalogue.in_order(), self._catalogue.retracted()
        return [entry.info for entry in entries if entry.info.id not in ends or ends[entry.info.id].since]

    @cached_property
    def _catalogue(self) -> Catalogue:
        return self.archive.catalogue()

    def retracted_by(self, instant: datetime) -> dict[str, datetime]:
        """By id, when each of `releases` that is out of use at `instant` was taken back."""
        ends = self._catalogue.retracted().items()
        return {release: end.since for release, end in ends if end.since and end.since <= instant}

    def history(self, series: str) -> History:
        if series not in self._histories:
            self._histories[series] = self.archive.history([series])
        return self._histories[series]

    def as_of(
        self, series: Sequence[str], instant: datetime | None, first: date, last: date, places: Sequence[str]
    ) -> Panel:
        """What the releases said by an instant, or in the end."""
        columns = [self.history(name).as_of(instant, first, last, places)[name] for name in series]
        return Panel(first, tuple(places), tuple(series), np.stack(columns, -1))

    def deadline(self, reference_date: date) -> datetime:
        """A week in which the hub has no round gets the hour and weekday of its first."""
        if self.protocol == "published" and (late := _RESEARCH_CUTOFFS.get((self.disease, reference_date))):
            return late
        if reference_date in self.deadlines or not self.deadlines:
            return self.deadlines.get(reference_date) or usual_deadline(reference_date)
        first = min(self.deadlines)
        return self.deadlines[first].astimezone(EASTERN) + (reference_date - first)

    def season_serving(self, reference_date: date) -> int:
        """A round that is due on the day of a cut-off cannot wait for it, and takes the season before's."""
        deadline = self.deadline(reference_date)
        return deadline.year - (deadline.astimezone(EASTERN).date() <= cutoff_of(deadline.year).date())

    def cutoff(self, reference_date: date) -> Cutoff:
        leading, deadline = self.signals[0].name, self.deadline(reference_date)
        own = [release for release in self.releases if release.series == leading]
        if self.protocol == "published" and own:
            newest = max(release.last_week for release in own)
            return Cutoff(own[-1].published, newest, held_out=season_of(reference_date))
        season = self.season_serving(reference_date)
        instant, last_week = cutoff_of(season), season_start(season) - WEEK
        completed = (
            r for r in own if r.published <= deadline and r.first_week < last_week - _A_SEASONS_WORTH
        )
        instant = max(instant, next((release.published for release in completed), instant))
        reach, backfills = dict[str, date](), []
        for release in (release for release in self.releases if release.published <= deadline):
            held = reach.get(release.series, last_week + WEEK)
            if release.published <= instant:
                reach[release.series] = min(held, release.first_week)
            elif release.first_week < held - _A_SEASONS_WORTH:
                reach[release.series] = release.first_week
                backfills.append(replace(release, last_week=held - WEEK))
        return Cutoff(instant, last_week, tuple(backfills))
