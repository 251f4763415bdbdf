"""The demo: a real workspace and the real code, on a simulated hub."""

import logging
import shutil
from collections.abc import Sequence
from pathlib import Path

import tomlkit

from tapestry_ops.core.errors import UsageError
from tapestry_ops.core.files import write_text
from tapestry_ops.core.locations import LOCATIONS
from tapestry_ops.demo.simulation import SimulatedHub, simulate_hub
from tapestry_ops.engine.files import Source, copy_metadata, write_forecast
from tapestry_ops.engine.forecaster import Forecaster
from tapestry_ops.report.pages import SIMULATED_MARKER
from tapestry_ops.report.review_page import write_review_page
from tapestry_ops.workspace.create import create_workspace
from tapestry_ops.workspace.fetch import fetch
from tapestry_ops.workspace.models import model_for
from tapestry_ops.workspace.settings_file import FILE_NAME, parse_settings
from tapestry_ops.workspace.workspace import Workspace

log = logging.getLogger(__name__)

_ROUNDS = 8
"""The last, and enough before it to give the page last week's forecast and some scores."""


def run_demo(folder: Path) -> list[Path]:
    """The files worth a look."""
    log.info("Simulating three seasons of a flu hub in %s", folder)
    workspace, simulated = create_demo_workspace(folder)
    log.info("%s", fetch(workspace))
    hub = workspace.hub("flusight")
    model = model_for(workspace, hub, simulated.last_round, None)
    forecaster = Forecaster(workspace, hub, model.ensemble)
    rounds = [r for r in hub.rounds.all() if r.reference_date <= simulated.last_round]
    for round_ in rounds[-_ROUNDS:]:
        day = round_.reference_date
        source = Source(forecaster, forecaster.snapshot(day), forecaster.bundle(day))
        written = write_forecast(source, model, folder, "replay")
        log.info("%s", written.provenance.summary())
    copy_metadata(workspace, hub, model, folder)
    page = write_review_page(workspace, hub, model, written, folder / "review.html")
    return [written.path, page]


def create_demo_workspace(
    folder: Path, locations: Sequence[str] = LOCATIONS
) -> tuple[Workspace, SimulatedHub]:
    """A workspace with its own simulated hub. Running it again resets the hub and the settings."""
    if folder.exists() and any(folder.iterdir()) and not (folder / SIMULATED_MARKER).exists():
        raise UsageError(f"{folder} holds other files. Give --out a new or empty folder.")
    write_text(folder / SIMULATED_MARKER, "Everything in this folder comes from simulated data.\n")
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
