"""Sending a forecast to its hub: check it again, keep a copy, push that copy and open the request."""

import logging
import shutil
import tempfile
from collections.abc import Sequence
from datetime import UTC, date, datetime
from itertools import product
from pathlib import Path

from tapestry_ops.core.errors import TapestryError, UsageError
from tapestry_ops.core.files import atomic_path, sha256
from tapestry_ops.engine.forecaster import Forecaster
from tapestry_ops.hub.config import METADATA_DIR
from tapestry_ops.hub.rounds import Round
from tapestry_ops.hub.validation import validate
from tapestry_ops.weekly.entry import Entry
from tapestry_ops.weekly.faults import explain
from tapestry_ops.weekly.fork import fork_of, push
from tapestry_ops.weekly.github import PullRequest
from tapestry_ops.weekly.ladder import Ladder
from tapestry_ops.weekly.locks import submissions_lock
from tapestry_ops.weekly.records import Receipt, RoundState, eastern
from tapestry_ops.workspace.fetch import fetch_hub_alone
from tapestry_ops.workspace.metadata import metadata_file, placeholders
from tapestry_ops.workspace.provenance import Provenance
from tapestry_ops.workspace.settings_file import FILE_NAME
from tapestry_ops.workspace.workspace import Hub, Workspace

log = logging.getLogger(__name__)


def submit(
    workspace: Workspace, hubs: Sequence[Hub], day: date | None, model_name: str | None
) -> tuple[list[RoundState], list[str]]:
    """Send the open rounds' forecasts. Returns where each stands, and what stopped any of them."""
    chosen = [(hub, names) for hub in hubs if (names := _model_names(hub, model_name))]
    if model_name and not chosen:
        known = dict.fromkeys(name for hub in hubs for name in hub.settings.models)
        raise UsageError(f"There is no model {model_name!r}. Choose from {', '.join(known)}.")
    states, problems = [], []
    with submissions_lock(workspace):
        for hub, names in chosen:
            try:
                rounds = _rounds(workspace, hub, day)
            except Exception as error:
                problems.append(f"{hub.name}: {explain(error)}")
                continue
            for round_, name in product(rounds, names):
                try:
                    send(entry := Entry.of(workspace, hub, name, round_))
                except Exception as error:
                    problems.append(
                        f"{hub.name} {round_.reference_date} {name} was not sent. {explain(error)}"
                    )
                else:
                    states.append(entry.state())
                    states[-1].write(entry.state_file)
    if not states and not problems:
        raise TapestryError("No round is open for a model that is sent. See `tapestry-ops status`.")
    return states, problems


def _model_names(hub: Hub, wanted: str | None) -> list[str]:
    models = hub.settings.models.items()
    return [
        name for name, model in models if (name.lower() == wanted.lower() if wanted else not model.shadow)
    ]


def _rounds(workspace: Workspace, hub: Hub, day: date | None) -> list[Round]:
    """Of two open rounds, one without forecasts is passed over if the other has some."""
    if error := fetch_hub_alone(workspace, hub).error:
        log.warning("%s", error)
    if day:
        return [hub.rounds.find(day)]
    rounds, out = (
        hub.rounds.open_at(datetime.now(UTC)),
        workspace.submissions(hub),
    )
    return [r for r in rounds if any(out.glob(f"model-output/*/{r.reference_date}-*.csv"))] or rounds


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
    fork, branch, title = (
        fork_of(entry.workspace, entry.hub),
        entry.file.stem,
        f"{entry.model.id}, {provenance.reference_date}",
    )
    with tempfile.TemporaryDirectory(prefix="tapestry-") as folder:
        files = _stage(entry, provenance, Path(folder))
        _keep(files[entry.path_in_hub], entry.sent_folder / f"{provenance.file_sha256[:16]}.csv")
        _keep(entry.provenance_file, entry.sent_folder / f"{provenance.file_sha256[:16]}.json")
        commit = push(entry.workspace, entry.hub, branch, files, f"Forecast of {title}")
    request = PullRequest(entry.hub, fork, branch)
    link, is_requested = request.link, False
    if not entry.workspace.settings.offline:
        note = (
            f"\n\nThis week's forecast is a fallback: {provenance.fallback}." if provenance.fallback else ""
        )
        try:
            link, is_requested = request.open(title, f"Weekly forecast of {title}.{note}"), True
        except TapestryError as error:
            log.warning("The pull request was not opened. %s", error)
    receipt = Receipt(
        time=datetime.now(UTC),
        file_sha256=provenance.file_sha256,
        commit=commit,
        link=link,
        is_requested=is_requested,
    )
    if (commit, link) not in [(last.commit, last.link) for last in entry.receipts()[-1:]]:
        entry.add_receipt(receipt)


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


def _stage(entry: Entry, provenance: Provenance, folder: Path) -> dict[str, Path]:
    """Lay out the hub as the request would leave it, and validate there. Returns the files to send."""
    hub = entry.hub.repository
    shutil.copytree(hub.snapshot(datetime.now(UTC)), folder, dirs_exist_ok=True)
    if (hub.path / METADATA_DIR).is_dir():
        shutil.copytree(hub.path / METADATA_DIR, folder / METADATA_DIR)
    sources = {entry.path_in_hub: entry.file} | _new_metadata(entry)
    for name, source in sources.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, folder / name)
    if sha256(folder / entry.path_in_hub) != provenance.file_sha256:
        raise TapestryError("The file changed just now. Submit again.")
    for name, source in sources.items():
        checks = validate(folder / name, folder, ignore_window=True, strict=name == entry.path_in_hub)
        if failures := [f"\n  {check.check}: {check.message}" for check in checks if check.status == "fail"]:
            raise TapestryError(f"The hub would refuse {source}:{''.join(failures)}")
    return {name: folder / name for name in sources}


def _new_metadata(entry: Entry) -> dict[str, Path]:
    """A model that the hub does not know yet is registered in the same request."""
    path = metadata_file(entry.workspace, entry.hub, entry.model.name)
    if path is None:
        raise TapestryError("The model has no metadata. Run `tapestry-ops fetch`, which writes a template.")
    if not path.is_relative_to(entry.out):
        return {}
    if unfilled := placeholders(path):
        raise TapestryError(f"{path} still has placeholders. Fill in {', '.join(unfilled)}.")
    return {f"{METADATA_DIR}/{path.name}": path}


def _keep(source: Path, copy: Path) -> None:
    """A read-only copy, named by the file's content and never written again."""
    if not copy.exists():
        with atomic_path(copy) as draft:
            shutil.copyfile(source, draft)
    copy.chmod(0o444)
