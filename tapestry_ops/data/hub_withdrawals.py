"""Releases that a hub has taken back: by rewriting its history, by a revert, or by restating an `as_of`."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from tapestry_ops.core.weeks import EASTERN
from tapestry_ops.data.catalogue import Catalogue, Shelved
from tapestry_ops.data.release import HUB, Quarantined, Retraction
from tapestry_ops.data.retractions import from_now_on
from tapestry_ops.hub.git import Version

Ending = Callable[[Shelved], datetime | None]
"""When the hub took a release back, or None if it stands."""


def origin(version: Version) -> str:
    """Unlike a commit's hash, this survives a rewritten history."""
    return f"{version.blob} {version.time:%Y-%m-%dT%H:%M:%SZ}"


def ended_in_table(ids: set[str], quarantined: Sequence[Quarantined]) -> Ending:
    """For a table by `as_of` that now has these releases. A broken one does not displace a sound one."""
    broken = {
        (each.series, each.published.astimezone(EASTERN).date()) for each in quarantined if each.source == HUB
    }

    def ending(entry: Shelved) -> datetime | None:
        stands = (
            entry.info.id in ids
            or (entry.info.series, entry.info.published.astimezone(EASTERN).date()) in broken
        )
        return None if stands else from_now_on()

    return ending


def ended_in_history(versions: Sequence[Version]) -> Ending:
    """For files whose versions are the releases. Going back to an earlier content ends those in between."""
    ends: dict[Version, datetime | None] = dict.fromkeys(versions)
    standing: dict[str, list[Version]] = {}
    for version in versions:
        kept = standing.setdefault(version.path, [])
        if same := [position for position, earlier in enumerate(kept) if earlier.blob == version.blob]:
            ends |= dict.fromkeys(kept[same[-1] + 1 :], version.time)
            del kept[same[-1] + 1 :]
        kept.append(version)
    by_origin = {origin(version): end for version, end in ends.items()}
    by_time = {version.time: end for version, end in ends.items()}

    def ending(entry: Shelved) -> datetime | None:
        if entry.origin:
            return by_origin.get(entry.origin.partition(" ")[2], from_now_on())
        return by_time.get(entry.info.published, from_now_on())

    return ending


def follow_hub(catalogue: Catalogue, entries: Sequence[Shelved], ending: Ending) -> list[Retraction]:
    """Retract what the hub has taken back, and restore what it has put back. A person's word overrules both.

    Releases before the oldest that stands were only trimmed from the hub's history, and stay in use.
    """
    words, now, begun, changes = catalogue.last_words(), datetime.now(UTC), set(), []
    for entry in entries:
        last, end = words.get(entry.info.id), ending(entry)
        if end is None:
            begun.add(entry.info.series)
        is_retracted = last is not None and not last.undo
        if entry.info.series in begun and is_retracted != bool(end) and (not last or last.by == "hub"):
            reason = f"the hub has {'withdrawn or replaced' if end else 'put back'} {entry.info.label}"
            changes.append(Retraction(entry.info.id, now, reason, "hub", end, undo=not end))
    catalogue.retractions += changes
    return changes
