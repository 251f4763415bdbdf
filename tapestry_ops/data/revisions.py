"""One series in memory, as the changes that each release made."""

from bisect import bisect_right
from collections.abc import Sequence
from datetime import date, datetime

import numpy as np

from tapestry_ops.core.arrays import Bools, Floats, Ints
from tapestry_ops.core.series import Series
from tapestry_ops.core.weeks import EASTERN, WEEK, weeks_between
from tapestry_ops.data.catalogue import Shelved
from tapestry_ops.data.cells import EPOCH, Cells, all_codes, positions


class Revisions:
    """Releases mostly repeat one another, so the changes are a few percent of their rows.

    They are sorted by cell and then by release, so the state at any instant is one binary search per cell.
    """

    def __init__(self, series: Series, entries: Sequence[Shelved], contents: Sequence[Cells]) -> None:
        self.releases = [entry.info for entry in entries]
        self.codes = all_codes(contents)
        self.locations_stated: list[frozenset[int]] = []
        self._times = [release.published for release in self.releases]
        self._first_week = min((release.first_week for release in self.releases), default=EPOCH)
        last_week = max((release.last_week for release in self.releases), default=EPOCH)
        shape = (last_week - self._first_week) // WEEK + 1, len(self.codes)
        values, coverage = np.full((2, shape[0] * shape[1]), np.nan)
        is_undated = not series.dated or any(entry.undated for entry in entries)
        self._undated = _Undated(series, self._first_week, last_week, shape) if is_undated else None
        # The first change belongs to no cell, and is what a search finds when nothing was known.
        changes: list[tuple[Ints, Floats, Floats]] = [
            (np.array([-1]), np.array([np.nan]), np.array([np.nan]))
        ]
        columns_of = {codes: positions(codes, self.codes) for codes in {cells.codes for cells in contents}}
        for position, (entry, cells) in enumerate(zip(entries, contents, strict=True)):
            weeks = (cells.days - (self._first_week - EPOCH).days) // 7
            columns = columns_of[cells.codes]
            at = weeks.astype(np.int64) * len(self.codes) + columns[cells.locations]
            if self._undated and (entry.undated or not series.dated):
                self._undated.note(entry, at, cells.values)
            changed = cells.values != values[at]
            changed |= ~np.isnan(cells.coverage) & (cells.coverage != coverage[at])
            at, new = at[changed], cells[changed]
            values[at], coverage[at] = new.values, new.coverage
            changes.append((at * len(entries) + position, new.values, new.coverage))
            stated = columns[np.flatnonzero(np.bincount(cells.locations))]
            self.locations_stated.append(frozenset(stated.tolist()))
        keys, *layers = (np.concatenate(parts) for parts in zip(*changes, strict=True))
        order = np.argsort(keys)
        self._keys = keys[order]
        self._values, self._coverage = (layer[order] for layer in layers)

    def known_by(self, instant: datetime | None) -> int:
        """How many of the releases had been published."""
        return len(self._times) if instant is None else bisect_right(self._times, instant)

    def as_of(
        self, instant: datetime | None, first: date, last: date, locations: Sequence[str], coverage: bool
    ) -> Floats:
        """The values, or their coverage, as `[week, location]`."""
        weeks = np.arange((last - first) // WEEK + 1) + (first - self._first_week) // WEEK
        columns = positions(locations, self.codes)
        cells = weeks[:, None] * len(self.codes) + columns
        starts = cells * len(self.releases)
        found = np.maximum(np.searchsorted(self._keys, starts + self.known_by(instant)) - 1, 0)
        found[(self._keys[found] < starts) | (columns < 0)] = 0
        values: Floats = (self._coverage if coverage else self._values)[found]
        if self._undated and instant and not coverage:
            wanted = (found == 0) & (columns >= 0) & self._undated.is_known(weeks, instant)[:, None]
            values[wanted] = self._undated.values[cells[wanted]]
        return values


class _Undated:
    """Values that came with no release date, and so count from `Series.presumed_known` at the latest.

    A cell keeps what the first day to state it said, since a revision counts from when it came. A file with
    no dates at all is the exception: it replaces the one before.
    """

    def __init__(self, series: Series, first: date, last: date, shape: tuple[int, int]) -> None:
        self.values = np.full(shape[0] * shape[1], np.nan)
        self._days = np.zeros(len(self.values), np.int32)
        self._known_from = [series.presumed_known(week) for week in weeks_between(first, last)]

    def note(self, entry: Shelved, at: Ints, values: Floats) -> None:
        day = entry.info.published.astimezone(EASTERN).toordinal()
        counts = np.isin(self._days[at], (0, day)) | entry.undated
        self.values[at[counts]], self._days[at[counts]] = values[counts], day

    def is_known(self, weeks: Ints, instant: datetime) -> Bools:
        return (weeks >= 0) & (weeks < bisect_right(self._known_from, instant))
