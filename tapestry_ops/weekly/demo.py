"""The demo: a real workspace and the real code, on a simulated hub."""

import logging
import shutil
from collections.abc import Sequence
from pathlib import Path

import tomlkit

from tapestry_ops.core.errors import UsageError
from tapestry_ops.core.files import write_text
from tapestry_ops.core.locations import LOCATIONS
from tapestry_ops.data.simulation import SimulatedHub, simulate_hub
from tapestry_ops.workspace.create import create_workspace
from tapestry_ops.workspace.fetch import fetch
from tapestry_ops.workspace.forecast import forecast
from tapestry_ops.workspace.settings_file import FILE_NAME, parse_settings
from tapestry_ops.workspace.workspace import Workspace

log = logging.getLogger(__name__)

_MARKER = "SIMULATED.txt"


def run_demo(folder: Path) -> list[Path]:
    """The files worth a look."""
    log.info("Simulating three seasons of a flu hub in %s", folder)
    workspace, simulated = create_demo_workspace(folder)
    log.info("%s", fetch(workspace))
    _, written = forecast(workspace, workspace.hub("flusight"), simulated.last_round, out=folder)
    log.info("%s", written.provenance.summary())
    return [written.path]


def create_demo_workspace(
    folder: Path, locations: Sequence[str] = LOCATIONS
) -> tuple[Workspace, SimulatedHub]:
    """A workspace with its own simulated hub. Running it again resets the hub and the settings."""
    if folder.exists() and any(folder.iterdir()) and not (folder / _MARKER).exists():
        raise UsageError(f"{folder} holds other files. Give --out a new or empty folder.")
    write_text(folder / _MARKER, "Everything in this folder comes from simulated data.\n")
    shutil.rmtree(folder / "simulated", ignore_errors=True)
    simulated = simulate_hub(folder / "simulated" / "hub", locations=locations)
    path = folder.resolve() / FILE_NAME
    path.unlink(missing_ok=True)
    create_workspace(folder, "Demo", [simulated.path])
    settings = tomlkit.parse(path.read_text(encoding="utf-8")).unwrap()
    settings |= {"offline": True, "fluview": simulated.fluview.relative_to(folder).as_posix()}
    settings["hubs"]["flusight"]["models"] = {"Small": {"ensemble": "demo", "outputs": ["admissions", "ed"]}}
    write_text(path, tomlkit.dumps(settings))
    shutil.rmtree(folder / "submissions", ignore_errors=True)
    # The user's own TAPESTRY_ variables must not send the demo online or to real data.
    own = {"offline": True, "fluview": simulated.fluview.resolve(), "slurm": None}
    loaded = parse_settings(path.read_text(encoding="utf-8"), path).model_copy(update=own)
    return Workspace(folder.resolve(), loaded), simulated
