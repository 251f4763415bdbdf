"""What was known at any instant."""

from bisect import bisect_right
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tapestry_ops.core.locations import STATES_AND_US
from tapestry_ops.core.panel import Panel
from tapestry_ops.core.series import Series
from tapestry_ops.data.catalogue import Catalogue, precedence
from tapestry_ops.data.cells import EPOCH, CellStore
from tapestry_ops.data.release import ReleaseInfo
from tapestry_ops.data.revisions import Revisions

if TYPE_CHECKING:
    import pandas as pd

_MENDED_WITHIN = timedelta(days=14)
_ALWAYS = datetime.min.replace(tzinfo=UTC)


class History:
    """The releases of some series, in memory. `instant=None` means after the newest release."""

    def __init__(self, series: Sequence[Series], catalogue: Catalogue, folder: Path) -> None:
        self._series, self._folder = {each.name: each for each in series}, folder
        self.series = tuple(self._series)
        self._entries = {name: catalogue.in_order(name) for name in self.series}
        ends = {release: each.since or _ALWAYS for release, each in catalogue.retracted().items()}
        self._ends = {
            name: sorted((ends[entry.info.id], entry.info.id) for entry in entries if entry.info.id in ends)
            for name, entries in self._entries.items()
        }
        self._loaded: dict[tuple[str, int], Revisions] = {}
        for name in self.series:
            self._revisions(name, None)

    def as_of(
        self,
        instant: datetime | None,
        first_week: date,
        last_week: date,
        locations: Sequence[str] = STATES_AND_US,
    ) -> Panel:
        """Each cell from the latest release that stated it by `instant`, that instant included.

        Values that came with no release date count from `Series.presumed_known`, if that is earlier.
        """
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
        chosen = [self._revisions(name, until) for name in self.series if series in (None, name)]
        known = [release for held in chosen for release in held.releases[: held.known_by(until)]]
        return sorted(known, key=precedence)

    def locations(self) -> tuple[str, ...]:
        """Every place for which a release in use states one of the series, in order of code."""
        held = [self._revisions(name, None) for name in self.series]
        return tuple(sorted({one.codes[at] for one in held for at in set().union(*one.locations_stated)}))

    def to_frame(self, instant: datetime | None) -> "pd.DataFrame":
        """Every value known at `instant`, as `target, target_end_date, location, observation`."""
        import pandas as pd

        releases = self.releases()
        first = min((release.first_week for release in releases), default=EPOCH + timedelta(days=2))
        last = max((release.last_week for release in releases), default=first)
        panel = self.as_of(instant, first, last, self.locations())
        values = np.moveaxis(panel.values, -1, 0)
        series, week, place = np.nonzero(~np.isnan(values))
        columns = {
            "target": np.array(panel.series, object)[series],
            "target_end_date": np.array(panel.weeks, "datetime64[ns]")[week],
            "location": np.array(panel.locations, object)[place],
            "observation": values[series, week, place],
        }
        return pd.DataFrame(columns)

    def first_complete(self, series: str) -> ReleaseInfo | None:
        """The oldest release to which the next fortnight added no location and no earlier week.

        A feed's first release is apt to lack something that is mended within days. Looking no further ahead
        keeps the answer the same when a state joins the feed a year on.
        """
        if series not in self.series:
            return None
        held = self._revisions(series, None)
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
        for column, name in enumerate(self.series):
            values[..., column] = self._revisions(name, instant).as_of(
                instant, first, last, locations, coverage
            )
        return Panel(first, tuple(locations), self.series, values)

    def _revisions(self, name: str, instant: datetime | None) -> Revisions:
        """The series without the releases that had been taken back by `instant`."""
        ends = self._ends[name]
        passed = len(ends) if instant is None else bisect_right(ends, instant, key=itemgetter(0))
        if (name, passed) not in self._loaded:
            gone, store = {release for _, release in ends[:passed]}, CellStore(self._folder)
            entries = [entry for entry in self._entries[name] if entry.info.id not in gone]
            self._loaded[name, passed] = Revisions(
                self._series[name], entries, list(map(store.read, entries))
            )
        return self._loaded[name, passed]
