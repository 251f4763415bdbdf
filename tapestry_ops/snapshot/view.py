"""The archive as it stood at one instant: the as-of rule, and its one exception, ED stand-ins."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from pathlib import Path

import numpy as np

from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.choices import Protocol
from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.geography import Geography
from tapestry_ops.core.locations import US
from tapestry_ops.core.panel import Panel
from tapestry_ops.core.series import Series
from tapestry_ops.core.signals import SIGNALS, Disease, signals_of
from tapestry_ops.core.weeks import WEEK, season_start
from tapestry_ops.data.release import ReleaseInfo
from tapestry_ops.hub.git import Version
from tapestry_ops.hub.populations import read_populations
from tapestry_ops.snapshot.evidence import Cutoff, Evidence


@dataclass(frozen=True, eq=False)
class View:
    _evidence: Evidence
    disease: Disease
    reference_date: date
    instant: datetime
    cutoff: Cutoff | None = None
    """Set in the snapshot that a fit is given."""

    @property
    def protocol(self) -> Protocol:
        return self._evidence.protocol

    @property
    def signals(self) -> tuple[Series, ...]:
        """What is to be forecast."""
        return self._evidence.signals if self.disease == self._evidence.disease else signals_of(self.disease)

    @property
    def locations(self) -> tuple[str, ...]:
        return self._evidence.geography.codes

    @property
    def first_week(self) -> date:
        """The start of the ensemble's `first_season`."""
        return season_start(self._evidence.first_season)

    @property
    def last_week(self) -> date:
        """The newest week that can be known: horizon -1 or, for a fit, the last week to train on."""
        return self.reference_date - WEEK

    @cached_property
    def rules(self) -> Path:
        """A folder with the hub's configuration and populations as they stood."""
        return self._evidence.repository.snapshot(self.instant)

    @cached_property
    def geography(self) -> Geography:
        places = self._evidence.geography
        if not places.populations and US not in places.codes:
            return places
        return places.with_populations(places.populations | read_populations(self.rules))

    @cached_property
    def populations(self) -> Floats:
        """`[location]`"""
        if unknown := [code for code in self.locations if code not in self.geography.populations]:
            raise TapestryError(
                f"The hub's auxiliary-data/locations.csv gives no population for {', '.join(unknown)}. "
                "Update the hub, or ask its maintainers."
            )
        return np.array([self.geography.populations[code] for code in self.locations])

    def deadline(self, reference_date: date) -> datetime:
        return self._evidence.deadline(reference_date)

    def known(
        self, series: Sequence[str], first: date, last: date | None = None, locations: Sequence[str] = ()
    ) -> Panel:
        """Any series of the archive, unscreened, up to `last_week` unless `last` is given.

        A series that the archive lacks is missing throughout, and so is every week after `last_week`.
        """
        span = first, min(last or self.last_week, self.last_week), locations or self.locations
        values = np.stack([self._known(name, *span) for name in series], axis=-1)
        return Panel(first, tuple(span[2]), tuple(series), values).between(first, last or self.last_week)

    def released(self, instant: datetime, series: Sequence[str], first: date, last: date) -> Panel:
        """What the releases said by an earlier instant, with no stand-ins."""
        return self._evidence.as_of(series, min(instant, self.instant), first, last, self.locations)

    def releases(self, series: Sequence[str]) -> tuple[ReleaseInfo, ...]:
        """The newest release of each source of these series. A fit's include stand-ins and backfills."""
        gone = self._evidence.retracted_by(self.instant)
        found = [r for r in self._evidence.releases if r.series in series and r.published <= self.instant]
        found = [release for release in found if release.id not in gone]
        if self.cutoff:
            found += filter(None, map(self._stand_in, series))
            found += [release for release in self.cutoff.backfills if release.series in series]
        return tuple({(release.series, release.source): release for release in found}.values())

    def merged(self, model_id: str) -> list[Version]:
        """A model's files for the round, as the hub held them at the instant, or at an earlier deadline."""
        versions = self._evidence.repository.forecast_versions(model_id)
        due = min(self.instant, self.deadline(self.reference_date))
        held = {version.path: version for version in versions if version.time <= due}
        day = str(self.reference_date)
        return [version for path, version in held.items() if version.blob and Path(path).name.startswith(day)]

    def content(self, version: Version) -> bytes:
        assert version.blob
        return self._evidence.repository.contents([version.blob])[0]

    def _known(self, name: str, first: date, last: date, locations: Sequence[str]) -> Floats:
        history, series = self._evidence.history(name), self._evidence.archive.series.get(name)
        total = self._evidence.geography.total
        places = [total] * len(locations) if series and series.national and total else locations

        def as_of(instant: datetime | None) -> Floats:
            return history.as_of(instant, first, last, places)[name]

        if self.protocol == "published" and self.cutoff:
            return as_of(None)
        values = as_of(self.instant)
        if self.protocol == "published":
            return np.where(np.isnan(values), as_of(None), values)
        if stand_in := self._stand_in(name):
            weeks = slice(-1 if last == self.last_week and not self.cutoff else None)
            values[weeks] = as_of(stand_in.published)[weeks]
        for release in self.cutoff.backfills if self.cutoff else ():
            if release.series == name:
                weeks = slice(max((release.last_week - first) // WEEK + 1, 0))
                values[weeks] = as_of(release.published)[weeks]
        return values

    def _stand_in(self, name: str) -> ReleaseInfo | None:
        """ED was public, a week late, long before any release of it was archived."""
        if name not in SIGNALS or SIGNALS[name].is_count:
            return None
        first = self._evidence.history(name).first_complete(name)
        since = self.instant if self.cutoff else self.deadline(self.reference_date)
        return first if first and first.published > since else None
