"""Sorting offered releases into those already held, those to quarantine and those to keep."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, time
from pathlib import Path

import numpy as np

from tapestry_ops.core.series import Series
from tapestry_ops.core.weeks import EASTERN
from tapestry_ops.data.agreement import find_disagreement
from tapestry_ops.data.catalogue import Catalogue, Shelved
from tapestry_ops.data.cells import Cells, CellStore, stated_cells, to_date, write_cells
from tapestry_ops.data.quarantine import find_fault, without_old_repeats, without_strays
from tapestry_ops.data.release import (
    DATED_SOURCES,
    IMPORT,
    AddReport,
    Quarantined,
    Release,
    ReleaseInfo,
    Retraction,
)
from tapestry_ops.data.timeline import Timeline


class Intake:
    """One addition to the archive. It extends `catalogue` in memory, and writes one file per series."""

    def __init__(self, catalogue: Catalogue, folder: Path, series: Mapping[str, Series]) -> None:
        self._catalogue, self._folder, self._series = catalogue, folder, series
        self._report, self._now, self._store = AddReport(), datetime.now(UTC), CellStore(folder)
        self._files: dict[str, str] = {}
        self._unwritten: dict[str, dict[str, Cells]] = defaultdict(dict)
        self._rows: Counter[str] = Counter()
        self._held = {entry.info.id: entry for entry in catalogue.entries}
        self._broken = {record.id: record for record in catalogue.quarantined}
        self._retracted = catalogue.retracted()
        self._timelines: dict[str, Timeline] = defaultdict(Timeline)
        for entry in catalogue.entries:
            self._timelines[entry.info.series].add(entry, entry.info.id not in self._retracted)
        for record in catalogue.quarantined:
            self._timelines[record.series].add_broken(record)

    def take(self, releases: Iterable[Release]) -> AddReport:
        unchecked = [name for name, timeline in self._timelines.items() if not timeline.has_feed]
        for release in sorted(releases, key=lambda release: release.published):
            self._offer(release)
        for name in unchecked:
            if self._timelines[name].has_feed:
                self._check_imports(self._series[name])
        for file, written in self._unwritten.items():
            write_cells(self._folder / file, written)
        self._catalogue.quarantined = list(self._broken.values())
        return self._report

    def _offer(self, release: Release) -> None:
        if release.published.tzinfo is None:
            raise ValueError("A release's publication time needs a time zone.")
        series = self._series[release.series]
        stated, dropped = stated_cells(release.table)
        cells = without_strays(series, stated if release.source == IMPORT else without_old_repeats(stated))
        content = cells.digest()
        identity, held = self._identify(release, content, cells)
        if held or (identity in self._broken and release.source != IMPORT):
            self._count_as_held(release, held)
        elif fault := (
            release.problem
            or find_fault(series, release.published, cells)
            or self._disagreement(series, release, cells)
        ):
            self._quarantine(release, identity, fault)
        else:
            self._keep(release, identity, content, cells)
            self._report.rows_dropped += dropped
            self._report.values_dropped += len(stated) - len(cells)

    def _identify(self, release: Release, content: str, cells: Cells) -> tuple[str, Shelved | None]:
        """The id that the release would get, and the entry that makes it needless, if there is one.

        A release that its source has since corrected is needed again, as the correction of that correction.
        """
        timeline = self._timelines[release.series]
        when = "undated" if release.undated else release.published.astimezone(UTC).isoformat()
        identity, held = _hash(release.series, release.source, when, content), None
        while identity in self._held:
            identity, held = _hash(identity), self._held[identity]
        if release.source not in DATED_SOURCES:
            last = timeline.last(release.source, release.published)
            return identity, last if last and last.content == content else held
        later = timeline.after(held, release.published) if held else []
        changes = (np.abs(self._read(entry).values_for(cells) - cells.values) > 0 for entry in later)
        return identity, None if any(change.any() for change in changes) else held

    def _disagreement(self, series: Series, release: Release | ReleaseInfo, cells: Cells) -> str | None:
        others = self._timelines[series.name].witnesses(release.source, release.published, release.label)
        day = release.published.astimezone(EASTERN).date()
        return find_disagreement(series, day, cells, map(self._read, others))

    def _check_imports(self, series: Series) -> None:
        """Judge the imports that came before any feed, now that there is one to compare them with."""
        timeline, decided = self._timelines[series.name], self._catalogue.last_words()
        for entry in timeline.take_imports():
            fault = self._disagreement(series, entry.info, self._read(entry))
            if fault and entry.info.id not in decided:
                retraction = Retraction(entry.info.id, self._now, f"in {entry.info.label}, {fault}", "check")
                self._catalogue.retractions.append(retraction)
                self._report.retractions.append(retraction)
            else:
                timeline.use(entry)

    def _read(self, entry: Shelved) -> Cells:
        is_new = entry.file in self._unwritten
        return self._unwritten[entry.file][entry.info.id] if is_new else self._store.read(entry)

    def _count_as_held(self, release: Release, held: Shelved | None) -> None:
        self._report.already_held += 1
        if held:
            self._report.ids.add(held.info.id)
            if release.source == IMPORT and held.info.id in self._retracted:
                self._report.retractions.append(self._retracted[held.info.id])

    def _quarantine(self, release: Release, identity: str, reason: str) -> None:
        """Record a broken release, but a live feed that stays broken in one way only once a day."""
        timeline, published = self._timelines[release.series], _publication(release)
        if release.source not in DATED_SOURCES and any(
            (record.reason, record.published.date()) == (reason, published.date())
            for record in timeline.broken_since(release.source, datetime.combine(published, time(), UTC))
        ):
            self._report.already_held += 1
            return
        record = Quarantined(identity, release.series, release.source, published, release.label, reason)
        self._broken[identity] = record
        timeline.add_broken(record)
        self._report.quarantined.append(record)

    def _keep(self, release: Release, identity: str, content: str, cells: Cells) -> None:
        # A file is named after its first release, so a retry replaces what a failed attempt left.
        stem = re.sub(r"[^A-Za-z0-9]+", "-", release.series)[:80]
        file = self._files.setdefault(release.series, f"{stem}-{identity}.parquet")
        weeks = to_date(cells.days[0]), to_date(cells.days[-1])
        info = ReleaseInfo(
            identity, release.series, release.source, _publication(release), release.label, *weeks
        )
        rows = self._rows[file], self._rows[file] + len(cells)
        entry = Shelved(info, content, file, *rows, self._now, release.undated, release.origin)
        self._catalogue.entries.append(entry)
        self._timelines[release.series].add(entry)
        self._held[identity], self._unwritten[file][identity], self._rows[file] = entry, cells, entry.stop
        self._broken.pop(identity, None)
        self._report.added += 1
        self._report.ids.add(identity)


def _publication(release: Release) -> datetime:
    return (release.seen or release.published).astimezone(UTC)


def _hash(*parts: str) -> str:
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:16]
