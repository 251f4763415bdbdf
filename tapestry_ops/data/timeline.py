"""One series' releases by source and time, so that adding a release looks only at its neighbours."""

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from datetime import datetime, timedelta

from tapestry_ops.data.catalogue import Shelved
from tapestry_ops.data.release import IMPORT, Quarantined

_LASTING_AFTER = timedelta(days=10)


def _entry_time(entry: Shelved) -> datetime:
    return entry.info.published


def _record_time(record: Quarantined) -> datetime:
    return record.published


class Timeline:
    """Each list is in order of publication, and then of addition."""

    def __init__(self) -> None:
        self._held: dict[str, list[Shelved]] = defaultdict(list)
        self._in_use: dict[str, list[Shelved]] = defaultdict(list)
        self._broken: dict[str, list[Quarantined]] = defaultdict(list)
        self._last_from: dict[str | None, Shelved] = {}

    def add(self, entry: Shelved, in_use: bool = True) -> None:
        insort(self._held[entry.info.source], entry, key=_entry_time)
        if in_use:
            self.use(entry)

    def use(self, entry: Shelved) -> None:
        insort(self._in_use[entry.info.source], entry, key=_entry_time)
        if entry.info.source == IMPORT:
            self._last_from[entry.info.label] = self._last_from[None] = entry

    def add_broken(self, record: Quarantined) -> None:
        insort(self._broken[record.source], record, key=_record_time)

    def take_imports(self) -> list[Shelved]:
        """The imports in use, which count as out of use until each is given to `use` again."""
        self._last_from.clear()
        return self._in_use.pop(IMPORT, [])

    @property
    def has_feed(self) -> bool:
        return any(entries for source, entries in self._in_use.items() if source != IMPORT)

    def last(self, source: str, by: datetime) -> Shelved | None:
        """The source's newest release by then, retracted or not."""
        position = bisect_right(self._held[source], by, key=_entry_time)
        return self._held[source][position - 1] if position else None

    def after(self, entry: Shelved, until: datetime) -> list[Shelved]:
        """The releases in use from the same source that overrule `entry`, up to an instant."""
        entries = self._in_use[entry.info.source]
        first = bisect_left(entries, entry.info.published, key=_entry_time)
        later = entries[first : bisect_right(entries, until, key=_entry_time)]
        return later[later.index(entry) + 1 :] if entry in later else later

    def broken_since(self, source: str, instant: datetime) -> list[Quarantined]:
        return self._broken[source][bisect_left(self._broken[source], instant, key=_record_time) :]

    def witnesses(self, source: str, published: datetime, label: str) -> list[Shelved]:
        """The releases to compare a new one with: each feed's last two before it, and its next.

        Imports speak only on later imports: the two before, the one last added, and the last from the same
        file. A lone release may be the wrong one, so it is heard only if it is a feed's, against an import.
        """
        chosen = []
        for name, entries in self._in_use.items():
            position = bisect_right(entries, published, key=_entry_time)
            if name != IMPORT or source == IMPORT:
                chosen += entries[max(position - 2, 0) : position + (name != IMPORT)]
        if source == IMPORT:
            lately = dict.fromkeys(self._last_from[key] for key in (label, None) if key in self._last_from)
            chosen += [entry for entry in lately if entry.info.published <= published and entry not in chosen]
        elif changed := self._lasting_change(source, published):
            chosen = [entry for entry in chosen if entry.info.published > changed]
        is_enough = len(chosen) > 1 or (source == IMPORT and self.has_feed)
        return sorted(chosen, key=lambda entry: abs(entry.info.published - published)) if is_enough else []

    def _lasting_change(self, source: str, published: datetime) -> datetime | None:
        """When a feed was first refused, if it has been ever since and for so long that it was redefined."""
        good, broken = self.last(source, published), self._broken[source]
        first = bisect_right(broken, good.info.published, key=_record_time) if good else 0
        is_lasting = first < len(broken) and broken[first].published < published - _LASTING_AFTER
        return broken[first].published if is_lasting else None
