"""Sending a forecast to its hub: check it again, keep a copy, push that copy and open the request."""

import logging
import shutil
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.files import atomic_path, sha256
from tapestry_ops.engine.forecaster import Forecaster
from tapestry_ops.weekly.entry import Entry
from tapestry_ops.weekly.fork import fork_of, push
from tapestry_ops.weekly.ladder import Ladder
from tapestry_ops.weekly.proposal import propose, stage
from tapestry_ops.weekly.records import Receipt, eastern
from tapestry_ops.weekly.registration import register, unsent_metadata
from tapestry_ops.workspace.metadata import merges_by_itself, registered_file
from tapestry_ops.workspace.provenance import Provenance
from tapestry_ops.workspace.settings_file import FILE_NAME

log = logging.getLogger(__name__)


def send(entry: Entry, forecaster: Forecaster | None = None) -> None:
    """Send the file, if it is what a forecast now would give. Safe to repeat. The caller holds the lock."""
    provenance = _sendable(entry)
    forecaster = forecaster or Forecaster(entry.workspace, entry.hub, entry.model.ensemble)
    if Ladder(entry, forecaster, datetime.now(UTC)).would_give() != provenance.file_sha256:
        raise TapestryError(
            "The data, the corrections, the hub's rules or the model have changed since the file was made. "
            "Run `tapestry-ops run`, review the new file, and submit again."
        )
    if entry.state().stage == "done":
        return
    workspace, hub, model = entry.workspace, entry.hub, entry.model
    fork_of(workspace, hub)
    is_new = not registered_file(workspace, hub, model.name)
    title = f"{model.id}, {provenance.reference_date}"
    metadata = unsent_metadata(workspace, hub, model.name) if is_new else {}
    with tempfile.TemporaryDirectory(prefix="tapestry-") as folder:
        files = stage(hub, {entry.path_in_hub: entry.file} | metadata, Path(folder))
        if sha256(files[entry.path_in_hub]) != provenance.file_sha256:
            raise TapestryError("The file changed just now. Submit again.")
        _keep(files[entry.path_in_hub], copy := entry.sent_copy(provenance.file_sha256))
        _keep(entry.provenance_file, copy.with_suffix(".json"))
        if is_new and merges_by_itself(hub):
            log.warning(
                "%s. The forecast's checks fail until that is merged.", register(workspace, hub, model.name)
            )
            files = {entry.path_in_hub: copy}
        sent = propose(workspace, hub, entry.file.stem, files, title, _description(title, provenance))
    if (sent.commit, sent.link) not in [(last.commit, last.link) for last in entry.receipts()[-1:]]:
        entry.add_receipt(
            Receipt(time=datetime.now(UTC), file_sha256=provenance.file_sha256, **sent._asdict())
        )


def keep_up_to_date(entry: Entry) -> None:
    """Bring the branch of an open request level with a hub that merges only such branches by itself."""
    if merges_by_itself(entry.hub):
        files = {entry.path_in_hub: entry.sent_copy(entry.receipts()[-1].file_sha256)}
        push(entry.workspace, entry.hub, entry.file.stem, files, "Catch up with the hub")


def _description(title: str, provenance: Provenance) -> str:
    lines = [f"Weekly forecast of {title}."]
    lines += [f"This week's forecast is a fallback: {provenance.fallback}."] if provenance.fallback else []
    lines += [f"The {kind} rows will follow, under the extension." for kind in provenance.to_follow]
    lines += [f"The {kind} rows are unchanged since their deadline." for kind in provenance.fixed]
    return "\n\n".join(lines)


def _sendable(entry: Entry) -> Provenance:
    hub, model, round_ = entry.hub, entry.model, entry.round
    if model.shadow:
        raise TapestryError(f"It is a shadow model. To send it, remove `shadow` in {FILE_NAME}.")
    if entry.is_held:
        raise TapestryError(
            f"The round is held. To send it, take it out of hubs.{hub.name}.hold in {FILE_NAME}."
        )
    if not round_.opens <= datetime.now(UTC) <= round_.deadline:
        raise TapestryError(
            f"The round is open from {eastern(round_.opens)} to {eastern(round_.deadline)}. "
            f"If the hub has extended it, add it to hubs.{hub.name}.extensions in {FILE_NAME}."
        )
    if not entry.file.exists():
        raise TapestryError("There is no forecast yet. Run `tapestry-ops run`.")
    if (provenance := entry.provenance()) is None:
        raise TapestryError(
            "The file does not match its provenance record. Put any changes in corrections.csv, "
            "and run `tapestry-ops run`."
        )
    stated = provenance.kind, provenance.hub, provenance.model_id, provenance.reference_date
    if stated != ("live", hub.name, model.id, round_.reference_date):
        raise TapestryError(
            f"It is not this round's live forecast, but {provenance.summary()}. Run `tapestry-ops run`."
        )
    bundle = provenance.bundle
    if bundle and (bundle.ensemble_hash, bundle.seeds) != (model.ensemble.digest, model.ensemble.seeds):
        raise TapestryError(
            f"It was not made by {model.ensemble.name} with every seed. Run `tapestry-ops run`."
        )
    return provenance


def _keep(source: Path, copy: Path) -> None:
    """A read-only copy, named by the file's content and never written again."""
    if not copy.exists():
        with atomic_path(copy) as draft:
            shutil.copyfile(source, draft)
    copy.chmod(0o444)
