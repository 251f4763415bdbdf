"""Making one round's file and its provenance record."""

import logging
from dataclasses import dataclass
from datetime import UTC, date, datetime
from importlib.metadata import version
from pathlib import Path

from tapestry_ops.core.errors import TapestryError, UsageError
from tapestry_ops.core.files import sha256, write_text
from tapestry_ops.core.signals import Signal
from tapestry_ops.engine.forecaster import Forecaster, RoundForecast
from tapestry_ops.ensemble.inputs import RoundInputs
from tapestry_ops.ensemble.manifest import Manifest, ReleaseEntry
from tapestry_ops.ensemble.prediction import Prediction
from tapestry_ops.ensemble.spec import Ensemble
from tapestry_ops.hub.config import METADATA_DIR
from tapestry_ops.hub.rounds import Round
from tapestry_ops.hub.submission import write_submission
from tapestry_ops.outputs.table import submission_table
from tapestry_ops.workspace.fetch import fetch
from tapestry_ops.workspace.metadata import metadata_file
from tapestry_ops.workspace.models import Model, model_for
from tapestry_ops.workspace.provenance import Kind, Provenance
from tapestry_ops.workspace.workspace import Hub, Workspace

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Written:
    path: Path
    provenance: Provenance


def choose_round(hub: Hub, day: date | None) -> Round:
    """The round of `day`'s week, or the one whose deadline comes next."""
    if day is not None:
        return hub.rounds.find(day)
    if (round_ := hub.rounds.next_after(datetime.now(UTC))) is None:
        raise UsageError(
            f"The hub {hub.name} has no round open or to come. Give --date to replay a past round, "
            "or run `tapestry-ops fetch` if a new season has been announced."
        )
    return round_


def forecast(
    workspace: Workspace,
    hub: Hub,
    day: date | None = None,
    ensemble: Ensemble | None = None,
    seeds: int | None = None,
    out: Path | None = None,
    allow_stale: bool = False,
) -> tuple[RoundForecast, Written]:
    """Forecast one round by hand: live while the hub has it open, and as a replay afterwards."""
    is_unfetched = not workspace.archive.releases(Signal(hub.disease, "admissions").name)
    if is_unfetched or day is None or datetime.now(UTC) <= choose_round(hub, day).deadline:
        for failure in fetch(workspace, [hub]).failures:
            log.warning("%s", failure)
    round_, now = choose_round(hub, day), datetime.now(UTC)
    model = model_for(workspace, hub, round_.reference_date, ensemble)
    forecaster = Forecaster(workspace, hub, model.ensemble, model.ensemble.first_seeds(seeds))
    is_whole = forecaster.seeds == model.ensemble.seeds
    kind: Kind = "trial"
    if is_whole and now > round_.deadline:
        kind = "replay"
    elif is_whole and model.in_settings and round_.opens <= now:
        kind = "live"
    if out is None:
        label = model.ensemble.name if is_whole else f"{model.ensemble.name}-{len(forecaster.seeds)}-seeds"
        out = workspace.submissions(hub) if kind == "live" else workspace.trials / label
    if kind != "live" and out.resolve().is_relative_to(workspace.submissions(hub).parent.resolve()):
        raise UsageError(f"This is a {kind}, and {out} is kept for submissions. Give another --out, or none.")

    inputs = forecaster.inputs(round_, now)
    stale = f"the newest week is not out for {' or '.join(inputs.late)}" if inputs.late else None
    if stale and now <= round_.deadline and not allow_stale:
        raise TapestryError(f"{round_.reference_date}: {stale}. Wait for the release, or give --allow-stale.")
    result = forecaster.forecast(inputs)
    written = write_forecast(hub, model, inputs, result.prediction, result.manifest, out, kind, stale)
    if kind != "live":
        copy_metadata(workspace, hub, model, out)
    return result, written


def copy_metadata(workspace: Workspace, hub: Hub, model: Model, out: Path) -> None:
    """So that `validate` can pass a replay of a model that the hub does not know yet."""
    source = metadata_file(workspace, hub, model.name)
    if source and not list((out / METADATA_DIR).glob(f"{model.id}.*")):
        write_text(out / METADATA_DIR / source.name, source.read_text(encoding="utf-8"))


def write_forecast(
    hub: Hub,
    model: Model,
    inputs: RoundInputs,
    prediction: Prediction,
    manifest: Manifest | None,
    out: Path,
    kind: Kind,
    fallback: str | None = None,
) -> Written:
    day = inputs.round.reference_date
    table, path = submission_table(inputs, prediction, model.outputs), model.file_in(out, day)
    write_submission(table.rows, path, inputs.rules)
    notes = [*(manifest.notes if manifest else ()), *table.notes]
    if inputs.data.stand_in_cells:
        notes.append(f"{inputs.data.stand_in_cells} ED cells are stand-ins from a later release")
    provenance = Provenance(
        hub=hub.name,
        model_id=model.id,
        reference_date=day,
        kind=kind,
        made=datetime.now(UTC),
        deadline=inputs.round.deadline,
        version=version("tapestry-ops"),
        file_sha256=sha256(path),
        rows=len(table.rows),
        outputs=model.outputs,
        ensemble=model.ensemble.name,
        releases=tuple(ReleaseEntry.of(release) for release in inputs.data.releases),
        inputs_sha256=inputs.digest,
        newest_weeks=inputs.data.newest_weeks,
        stand_in_cells=inputs.data.stand_in_cells,
        fallback=fallback,
        flags=tuple(flag.message for flag in inputs.screened.flags),
        notes=tuple(notes),
        bundle=manifest,
    )
    write_text(model.provenance_in(out, day), provenance.model_dump_json(indent=1))
    for line in (*provenance.flags, *notes, *([f"Fallback: {fallback}"] if fallback else [])):
        log.info("%s", line)
    return Written(path, provenance)
