"""Finding the forecast that a user asks about."""

from contextlib import suppress
from datetime import date
from pathlib import Path

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.files import sha256
from tapestry_ops.core.weeks import saturday_of
from tapestry_ops.report.filed import Filed
from tapestry_ops.workspace.provenance import Provenance
from tapestry_ops.workspace.workspace import Hub, Workspace

_PURPOSES = ("live", "replay", "trial")
_FOLDERS = (".", "*", "submissions/*", "trials/*", "trials/dry-run/*")


def find_forecast(
    workspace: Workspace, hub: Hub, day: date | None, model: str | None, folder: Path | None = None
) -> Filed | None:
    """The newest round's, unless `day` is given. `model` may be a model's name or id, or an ensemble's name.

    Of one round's, the settings' first model is preferred, then a live forecast, then the latest made.
    """
    own = [workspace.model_id(name) for name in hub.settings.models]
    name = f"{saturday_of(day) if day else '????-??-??'}-*.json"
    patterns = [f"{place}/provenance/*/{name}" for place in (_FOLDERS[:1] if folder else _FOLDERS)]
    records = [path for pattern in patterns for path in (folder or workspace.root).glob(pattern)]
    for round_ in sorted({path.name[:10] for path in records}, reverse=True):
        found = [_open(workspace, hub, path) for path in records if path.name.startswith(round_)]
        matching = [filed for filed in found if filed and _is_named(filed.provenance, model)]
        if matching:
            return _whole(min(matching, key=lambda filed: _preference(filed.provenance, own)))
    return None


def _open(workspace: Workspace, hub: Hub, record: Path) -> Filed | None:
    with suppress(TapestryError):
        provenance = Provenance.read(record)
        file = record.parents[2] / "model-output" / record.parent.name / f"{record.stem}.csv"
        if provenance.hub == hub.name and file.is_file():
            return Filed(workspace, hub, file, provenance)
    return None


def _is_named(provenance: Provenance, model: str | None) -> bool:
    names = provenance.model_id, provenance.model_id.partition("-")[2], provenance.ensemble
    return model is None or model.casefold() in map(str.casefold, names)


def _preference(provenance: Provenance, own: list[str]) -> tuple[int, int, float]:
    place = [*own, provenance.model_id].index(provenance.model_id)
    return place, _PURPOSES.index(provenance.kind), -provenance.made.timestamp()


def _whole(filed: Filed) -> Filed:
    if sha256(filed.path) != filed.provenance.file_sha256:
        raise TapestryError(f"{filed.path} has been changed since it was forecast. Forecast again.")
    return filed
