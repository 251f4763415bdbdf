"""What an extension means for an entry: which of its targets go now, which wait, and which stay as sent."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from tapestry_ops.core.signals import KINDS, Kind
from tapestry_ops.engine.split import Split, kind_of
from tapestry_ops.snapshot.snapshot import Snapshot
from tapestry_ops.weekly.entry import Entry

if TYPE_CHECKING:
    import pandas as pd


def split_of(entry: Entry, snapshot: Snapshot, now: datetime) -> Split:
    round_ = entry.round
    if round_.extension is None or now > round_.deadline:
        return Split()
    due, fixed = round_.next_deadline(now, is_split=True), _closed(entry, now)
    late = {kind_of(name, snapshot.signals) for name in snapshot.late}
    later = {kind for kind in late if round_.deadline_of(kind) > due}
    goes_now = {kind for kind in entry.model.outputs if kind in KINDS} - later - set(fixed)
    to_follow = tuple(kind for kind in KINDS if kind in later and goes_now)
    if not fixed or (rows := _rows_as_sent(entry, fixed)) is None:
        return Split(to_follow, fixed)
    kept = [target for target in rows.target.unique() if kind_of(target, snapshot.signals) in fixed]
    return Split(to_follow, fixed, rows[rows.target.isin(kept)])


def stands_as_sent(entry: Entry) -> bool:
    """Whether a sound forecast went in by the usual deadline, and the extension may be only a left-over."""
    extension, old = entry.round.extension, entry.provenance()
    if not (extension and extension.source == "left over" and old and not old.fallback):
        return False
    return entry.state().stage in ("pushed", "sent", "done")


def _closed(entry: Entry, now: datetime) -> tuple[Kind, ...]:
    """Where the hub extends a round in which one signal was late, the other is taken to have closed."""
    round_, old = entry.round, entry.provenance()
    closed = {kind for kind in KINDS if now > round_.deadline_of(kind)}
    if old and round_.extension and round_.extension.source == "hub" and now > round_.extension.usual:
        was_sent = entry.receipts() or entry.sha256_in_hub()
        closed |= set(KINDS) - set(old.to_follow) if old.to_follow and was_sent else set(old.fixed)
    return tuple(kind for kind in KINDS if kind in closed)


def _rows_as_sent(entry: Entry, kinds: Sequence[Kind]) -> pd.DataFrame | None:
    """From the last version that we sent, or else the hub's, or else ours, which may have gone by hand."""
    from tapestry_ops.hub.submission import read_submission

    if receipts := entry.receipts():
        return read_submission(entry.sent_copy(receipts[-1].file_sha256))
    if entry.sha256_in_hub():
        with TemporaryDirectory(prefix="tapestry-") as folder:
            copy = Path(folder, entry.file.name)
            copy.write_bytes(entry.hub.repository.holds(entry.path_in_hub) or b"")
            return read_submission(copy)
    old = entry.provenance()
    if old and all(kind in old.fixed or old.made <= entry.round.deadline_of(kind) for kind in kinds):
        return read_submission(entry.file)
    return None
