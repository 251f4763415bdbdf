"""Taking releases out of use, and putting them back. Each step is recorded, and no value is deleted."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from tapestry_ops.core.errors import UsageError
from tapestry_ops.data.archive import Archive
from tapestry_ops.data.catalogue import Catalogue
from tapestry_ops.data.release import IMPORT, ReleaseInfo, Retraction

_SHORTEST_ID = 6
_LEAD = timedelta(minutes=30)


def from_now_on() -> datetime:
    """When a retraction made now takes effect: early enough for a run that has already read the clock."""
    return datetime.now(UTC) - _LEAD


def retract(
    archive: Archive, names: Sequence[str], reason: str, undo: bool = False, everywhere: bool = False
) -> list[tuple[ReleaseInfo, Retraction]]:
    """Retract or restore the releases with these ids, or from these imported files. Returns what changed.

    An import is our own mistake, and goes from replays too. A feed's release really was what everyone knew,
    so earlier rounds keep it, unless `everywhere` is set.
    """
    reason = " ".join(reason.split())
    if not reason:
        raise UsageError("The reason is blank. Say in a few words why, for whoever reads the record later.")
    with archive.changing() as catalogue:
        changes, retracted = [], catalogue.retracted()
        for release in dict.fromkeys(found for name in names for found in _find(catalogue, name.strip())):
            since = None if undo or everywhere or release.source == IMPORT else from_now_on()
            held = retracted.get(release.id)
            is_done = held is None if undo else held and held.by == "user" and (since or not held.since)
            since = held.since if since and held else since
            if not is_done:
                changes.append(
                    (release, Retraction(release.id, datetime.now(UTC), reason, "user", since, undo))
                )
        catalogue.retractions += [retraction for _, retraction in changes]
        return changes


def _find(catalogue: Catalogue, name: str) -> list[ReleaseInfo]:
    def has_id(identity: str) -> bool:
        return len(name) >= _SHORTEST_ID and identity.startswith(name.lower())

    by_id = [entry for entry in catalogue.entries if has_id(entry.info.id)]
    by_file = [
        entry for entry in catalogue.entries if (entry.info.source, entry.info.label) == (IMPORT, name)
    ]
    advice = "Give an id from `tapestry-ops releases`"
    if len(by_id) > 1:
        raise UsageError(f"Several releases have an id that starts with {name}. {advice} in full.")
    if len({entry.added for entry in by_file}) > 1:
        raise UsageError(f"Files named {name} were imported more than once. {advice}.")
    if by_id or by_file:
        return [entry.info for entry in by_id or by_file]
    if any(has_id(record.id) or record.label == name for record in catalogue.quarantined):
        raise UsageError(f"{name} is quarantined, so it was never in use. To use it, correct and import it.")
    raise UsageError(f"The archive has no release {name!r}. {advice}, or the name of an imported file.")
