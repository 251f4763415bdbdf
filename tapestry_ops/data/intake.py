"""Sorting offered releases into those already held, those to quarantine and those to keep."""

import hashlib
from collections import defaultdict
from datetime import UTC, timedelta
from pathlib import Path

from tapestry_ops.data.catalogue import Catalogue, Entry
from tapestry_ops.data.cells import Cells, read_cells, stated_cells, to_date, write_cells
from tapestry_ops.data.quarantine import find_fault, without_strays
from tapestry_ops.data.release import DATED_SOURCES, AddReport, Quarantined, Release, ReleaseInfo

_LASTING_AFTER = timedelta(days=10)
"""A feed that has contradicted its own history for this long has been redefined, and is believed again."""


class CellStore:
    """Reads releases' cells, opening each file once."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files: dict[str, Cells] = {}

    def read(self, entry: Entry) -> Cells:
        if entry.file not in self._files:
            self._files[entry.file] = read_cells(self._folder / entry.file)
        return self._files[entry.file][entry.start : entry.stop]


class Intake:
    """One addition to the archive. It extends `catalogue` in memory, and writes one file per series."""

    def __init__(self, catalogue: Catalogue, folder: Path) -> None:
        self.report = AddReport()
        self._catalogue = catalogue
        self._folder = folder
        self._store = CellStore(folder)
        self._files: dict[str, str] = {}
        self._unwritten: dict[str, dict[str, Cells]] = defaultdict(dict)
        self._ids = {entry.info.id for entry in catalogue.entries} | {bad.id for bad in catalogue.quarantined}

    def offer(self, release: Release) -> None:
        if release.published.tzinfo is None:
            raise ValueError("A release's publication time needs a time zone.")
        stated, dropped = stated_cells(release.table)
        cells = without_strays(release.series, stated)
        content = cells.digest()
        identity = _identity(release, content)
        recent = self._last_two(release)
        is_unchanged = release.source not in DATED_SOURCES and recent and recent[-1].content == content
        if identity in self._ids or is_unchanged:
            self.report.already_held += 1
            return
        self._ids.add(identity)
        fault = release.problem or find_fault(
            release.series, release.published, cells, self._yardsticks(release, recent)
        )
        if fault:
            self._quarantine(release, identity, fault)
        else:
            self._keep(release, identity, content, cells)
            self.report.rows_dropped += dropped
            self.report.values_dropped += len(stated) - len(cells)

    def write_files(self) -> None:
        for file, releases in self._unwritten.items():
            write_cells(self._folder / file, releases)

    def _last_two(self, release: Release) -> list[Entry]:
        """The good releases of the same series and source that came just before."""
        earlier = [
            entry
            for entry in self._catalogue.entries
            if _same_feed(entry.info, release) and entry.info.published <= release.published
        ]
        return sorted(earlier, key=lambda entry: entry.info.published)[-2:]

    def _yardsticks(self, release: Release, recent: list[Entry]) -> list[Cells]:
        """What to compare a release with. One release alone may itself be the wrong one."""
        if len(recent) < 2 or any(
            _same_feed(bad, release)
            and recent[-1].info.published < bad.published < release.published - _LASTING_AFTER
            for bad in self._catalogue.quarantined
        ):
            return []
        return [
            self._unwritten[entry.file][entry.info.id]
            if entry.file in self._unwritten
            else self._store.read(entry)
            for entry in recent
        ]

    def _quarantine(self, release: Release, identity: str, reason: str) -> None:
        """Record a broken release, but a live feed that stays broken in one way only once a day."""
        published = release.published.astimezone(UTC)
        if release.source not in DATED_SOURCES and any(
            _same_feed(bad, release) and (bad.reason, bad.published.date()) == (reason, published.date())
            for bad in self._catalogue.quarantined
        ):
            self.report.already_held += 1
            return
        record = Quarantined(identity, release.series, release.source, published, release.label, reason)
        self._catalogue.quarantined.append(record)
        self.report.quarantined.append(record)

    def _keep(self, release: Release, identity: str, content: str, cells: Cells) -> None:
        # A file is named after its first release, so a retry replaces what a failed attempt left.
        file = self._files.setdefault(
            release.series, f"{release.series.replace(' ', '-')}-{identity}.parquet"
        )
        start = sum(map(len, self._unwritten[file].values()))
        weeks = to_date(cells.days[0]), to_date(cells.days[-1])
        published = release.published.astimezone(UTC)
        info = ReleaseInfo(identity, release.series, release.source, published, release.label, *weeks)
        self._catalogue.entries.append(Entry(info, content, file, start, start + len(cells)))
        self._unwritten[file][identity] = cells
        self.report.added += 1


def _identity(release: Release, content: str) -> str:
    parts = (release.series, release.source, release.published.astimezone(UTC).isoformat(), content)
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:16]


def _same_feed(held: ReleaseInfo | Quarantined, release: Release) -> bool:
    return held.series == release.series and held.source == release.source
