"""Sorting offered releases into those already held, those to quarantine and those to keep."""

import hashlib
import uuid
from collections import defaultdict
from datetime import UTC
from pathlib import Path

from tapestry_ops.data.catalogue import Catalogue, Entry
from tapestry_ops.data.cells import Cells, read_cells, stated_cells, to_date, write_cells
from tapestry_ops.data.quarantine import COMPARED_FOR, find_fault
from tapestry_ops.data.release import DATED_SOURCES, AddReport, Quarantined, Release, ReleaseInfo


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
        self._batch = uuid.uuid4().hex[:12]
        self._unwritten: dict[str, dict[str, Cells]] = defaultdict(dict)
        self._ids = {entry.info.id for entry in catalogue.entries} | {bad.id for bad in catalogue.quarantined}

    def offer(self, release: Release) -> None:
        if release.published.tzinfo is None:
            raise ValueError("A release's publication time needs a time zone.")
        cells, dropped = stated_cells(release.table)
        content = cells.digest()
        identity = _identity(release, content)
        previous = self._previous(release)
        if identity in self._ids or (release.source not in DATED_SOURCES and _repeats(previous, content)):
            self.report.already_held += 1
            return
        self._ids.add(identity)
        fault = release.problem or find_fault(
            release.series, release.published, cells, self._yardstick(release, previous)
        )
        if fault:
            self._quarantine(release, identity, fault)
        else:
            self._keep(release, identity, content, cells)
            self.report.rows_dropped += dropped

    def write_files(self) -> None:
        for file, releases in self._unwritten.items():
            write_cells(self._folder / file, releases)

    def _previous(self, release: Release) -> Entry | None:
        """The last good release of the same series and source."""
        earlier = [
            entry
            for entry in reversed(self._catalogue.entries)
            if _same_feed(entry.info, release) and entry.info.published <= release.published
        ]
        return max(earlier, key=lambda entry: entry.info.published, default=None)

    def _yardstick(self, release: Release, previous: Entry | None) -> Cells | None:
        if previous is None or release.published - previous.info.published > COMPARED_FOR:
            return None
        if previous.file in self._unwritten:
            return self._unwritten[previous.file][previous.info.id]
        return self._store.read(previous)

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
        file = f"{release.series.replace(' ', '-')}-{self._batch}.parquet"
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


def _repeats(previous: Entry | None, content: str) -> bool:
    return previous is not None and previous.content == content


def _same_feed(held: ReleaseInfo | Quarantined, release: Release) -> bool:
    return held.series == release.series and held.source == release.source
