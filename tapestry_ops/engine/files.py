"""Writing one round's file and its provenance record."""

import logging
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from tapestry_ops.core.files import sha256, write_text
from tapestry_ops.core.forecast import Forecast
from tapestry_ops.engine.forecaster import Forecaster
from tapestry_ops.engine.split import Split
from tapestry_ops.engine.workings import Workings
from tapestry_ops.ensemble.bundle import Bundle
from tapestry_ops.ensemble.manifest import ReleaseEntry
from tapestry_ops.hub.config import METADATA_DIR
from tapestry_ops.snapshot.snapshot import Snapshot
from tapestry_ops.workspace.metadata import metadata_file
from tapestry_ops.workspace.models import Model
from tapestry_ops.workspace.provenance import Provenance, Purpose, beside
from tapestry_ops.workspace.workspace import Hub, Workspace

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Source:
    """All that a forecast is made from."""

    forecaster: Forecaster
    snapshot: Snapshot
    bundle: Bundle
    fallback: str | None = None
    """How it falls short of the usual data and model."""
    split: Split = field(default_factory=Split)

    @property
    def key(self) -> str:
        return self.split.keyed(self.forecaster.predictor(self.bundle).key(self.snapshot))


@dataclass(frozen=True, eq=False)
class Written:
    path: Path
    provenance: Provenance
    snapshot: Snapshot
    forecast: Forecast


def write_forecast(source: Source, model: Model, out: Path, purpose: Purpose) -> Written:
    """Forecast a round into `out`, and remove an earlier file's page. `Entry.write` makes submissions."""
    from tapestry_ops.outputs.table import write_rows

    forecaster, snapshot, bundle = source.forecaster, source.snapshot, source.bundle
    day, forecast = snapshot.reference_date, forecaster.forecast(snapshot, model.outputs, bundle)
    model.page_in(out, day).unlink(missing_ok=True)
    path = model.file_in(out, day)
    closed = [signal.name for signal in forecast.signals if source.split.concerns(signal.name, [signal])]
    earlier = Workings.read(beside(path, "workings"), sha256(path)) if closed and path.exists() else None
    forecast = write_rows(source.split.apply(forecast), path, snapshot.rules)
    notes = [note.text for note in forecast.notes]
    if snapshot.stand_in_cells:
        notes.append(f"{snapshot.stand_in_cells} ED cells are stand-ins from a later release")
    inputs = [*snapshot.reported.series, *bundle.manifest.covariates, *forecaster.ensemble.covariates]
    provenance = Provenance(
        hub=forecaster.hub.name,
        model_id=model.id,
        reference_date=day,
        kind=purpose,
        made=datetime.now(UTC),
        deadline=snapshot.deadline(day),
        version=version("tapestry-ops"),
        file_sha256=sha256(path),
        rows=len(forecast.to_frame()),
        outputs=model.outputs,
        ensemble=model.ensemble.name,
        releases=tuple(map(ReleaseEntry.of, snapshot.releases(inputs))),
        inputs_sha256=source.key,
        newest_weeks=snapshot.newest_weeks,
        stand_in_cells=snapshot.stand_in_cells,
        fallback=source.fallback,
        to_follow=source.split.to_follow,
        fixed=source.split.fixed,
        flags=tuple(flag.message for flag in snapshot.screened.flags),
        needs_look=tuple(flag.message for flag in snapshot.screened.needs_look),
        notes=tuple(notes),
        left_out=tuple(note.text for note in forecast.notes if note.kind == "left out"),
        weights=dict(forecast.weights),
        bundle=bundle.manifest if forecaster.ensemble == model.ensemble else None,
    )
    workings = Workings.of(snapshot, forecast, provenance.file_sha256).keeping(earlier, closed)
    write_text(beside(path, "workings"), workings.model_dump_json())
    write_text(beside(path, "provenance"), provenance.model_dump_json(indent=1))
    for line in (*provenance.flags, *notes):
        log.info("%s", line)
    if source.fallback:
        log.info("Fallback: %s", source.fallback)
    return Written(path, provenance, snapshot, forecast)


def copy_metadata(workspace: Workspace, hub: Hub, model: Model, out: Path) -> None:
    """So that `validate` can pass a replay of a model that the hub does not know yet."""
    source = metadata_file(workspace, hub, model.name)
    if source and not list((out / METADATA_DIR).glob(f"{model.id}.*")):
        write_text(out / METADATA_DIR / source.name, source.read_text(encoding="utf-8"))
