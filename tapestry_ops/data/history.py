"""What was known at any instant."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime, timedelta

import numpy as np

from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.locations import LOCATIONS, STATES_AND_US
from tapestry_ops.core.panel import Panel
from tapestry_ops.data.catalogue import precedence
from tapestry_ops.data.cells import EPOCH, LOCATION_INDEX, Cells
from tapestry_ops.data.release import ReleaseInfo

_MENDED_WITHIN = timedelta(days=14)


class Revisions:
    """One series, as the changes that each release made.

    Releases mostly repeat one another, so the changes are a few percent of their rows. They are sorted by
    cell and then by release, which makes the state at any instant one binary search per cell.
    """

    def __init__(self, releases: Sequence[ReleaseInfo], contents: Iterable[Cells]) -> None:
        self.releases = list(releases)
        self.first_week = min((release.first_week for release in releases), default=EPOCH)
        self.last_week = max((release.last_week for release in releases), default=EPOCH)
        self.locations_stated: list[frozenset[int]] = []
        self._times = [release.published for release in releases]
        size = ((self.last_week - self.first_week).days // 7 + 1) * len(LOCATIONS)
        values, coverage = np.full(size, np.nan), np.full(size, np.nan)
        # The first change belongs to no cell, and is what a search finds when nothing was known.
        changes = [(np.array([-1]), np.array([np.nan]), np.array([np.nan]))]
        for position, cells in enumerate(contents):
            weeks = (cells.days - (self.first_week - EPOCH).days) // 7
            at = weeks.astype(np.int64) * len(LOCATIONS) + cells.locations
            changed = cells.values != values[at]
            changed |= ~np.isnan(cells.coverage) & (cells.coverage != coverage[at])
            at, new = at[changed], cells[changed]
            values[at], coverage[at] = new.values, new.coverage
            changes.append((at * len(releases) + position, new.values, new.coverage))
            self.locations_stated.append(frozenset(np.flatnonzero(np.bincount(cells.locations)).tolist()))
        keys, *layers = (np.concatenate(parts) for parts in zip(*changes, strict=True))
        order = np.argsort(keys)
        self._keys = keys[order]
        self._values, self._coverage = (layer[order] for layer in layers)

    def known_by(self, instant: datetime | None) -> int:
        """How many of the releases had been published."""
        return len(self._times) if instant is None else bisect_right(self._times, instant)

    def as_of(
        self,
        instant: datetime | None,
        first_week: date,
        last_week: date,
        locations: Sequence[str],
        coverage: bool = False,
    ) -> Floats:
        """The values, or their coverage, as `[week, location]`."""
        weeks = np.arange((last_week - first_week).days // 7 + 1) + (first_week - self.first_week).days // 7
        columns = np.array([LOCATION_INDEX[code] for code in locations], dtype=np.int64)
        starts = (weeks[:, None] * len(LOCATIONS) + columns) * len(self.releases)
        found = np.maximum(np.searchsorted(self._keys, starts + self.known_by(instant)) - 1, 0)
        found[self._keys[found] < starts] = 0
        return (self._coverage if coverage else self._values)[found]


class History:
    """The releases of some series, in memory. `instant=None` means after the newest release."""

    def __init__(self, revisions: Mapping[str, Revisions]) -> None:
        self._revisions = dict(revisions)
        self.series = tuple(revisions)

    def as_of(
        self,
        instant: datetime | None,
        first_week: date,
        last_week: date,
        locations: Sequence[str] = STATES_AND_US,
    ) -> Panel:
        """Each cell from the latest release that stated it by `instant`, that instant included."""
        return self._panel(instant, first_week, last_week, locations, coverage=False)

    def coverage_as_of(
        self,
        instant: datetime | None,
        first_week: date,
        last_week: date,
        locations: Sequence[str] = STATES_AND_US,
    ) -> Panel:
        """The share of hospitals behind each value of `as_of`. It lapses if a revision states none."""
        return self._panel(instant, first_week, last_week, locations, coverage=True)

    def releases(self, series: str | None = None, until: datetime | None = None) -> list[ReleaseInfo]:
        """The releases published by `until`, in order."""
        chosen = [held for name, held in self._revisions.items() if series in (None, name)]
        known = [release for held in chosen for release in held.releases[: held.known_by(until)]]
        return sorted(known, key=precedence)

    def first_complete(self, series: str) -> ReleaseInfo | None:
        """The oldest release to which the next fortnight added no location and no earlier week.

        A feed's first release is apt to lack something that is mended within days. Looking no further ahead
        keeps the answer the same when a state joins the feed a year on.
        """
        held = self._revisions.get(series)
        if held is None:
            return None
        for position, release in enumerate(held.releases):
            if all(
                held.locations_stated[later] <= held.locations_stated[position]
                and held.releases[later].first_week >= release.first_week
                for later in range(position, held.known_by(release.published + _MENDED_WITHIN))
            ):
                return release
        return None

    def _panel(
        self, instant: datetime | None, first: date, last: date, locations: Sequence[str], coverage: bool
    ) -> Panel:
        if first.weekday() != 5:
            raise ValueError(f"A week is named by its Saturday, which {first} is not.")
        values = np.empty((max((last - first).days // 7 + 1, 0), len(locations), len(self.series)))
        for column, held in enumerate(self._revisions.values()):
            values[..., column] = held.as_of(instant, first, last, locations, coverage)
        return Panel(first, tuple(locations), self.series, values)
