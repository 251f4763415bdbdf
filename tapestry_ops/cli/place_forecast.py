"""What `explain` and `brief` share: their options, and finding the forecast that they are about."""

from datetime import UTC, date, datetime
from pathlib import Path
from typing import Annotated

import typer

from tapestry_ops.cli.options import date_option
from tapestry_ops.core.errors import TapestryError, UsageError
lazy from tapestry_ops.report.filed import Filed
lazy from tapestry_ops.report.lookup import find_forecast
lazy from tapestry_ops.weekly.by_hand import choose_round, forecast
lazy from tapestry_ops.workspace.models import find_ensemble, model_for
lazy from tapestry_ops.workspace.workspace import Hub, Workspace

Location = Annotated[str, typer.Argument(help="A name, an abbreviation or a code, such as Ohio, OH or 39.")]
RoundChoice = Annotated[
    date | None, date_option("Any day of the round's week. Default: the newest forecast.")
]
ModelChoice = Annotated[
    str | None, typer.Option(help="A model's name, or a trial's ensemble. Default: the first.")
]
Folder = Annotated[
    Path | None,
    typer.Option("--from", help="The --out of a forecast that was written outside the workspace."),
]


def open_forecast(
    location: str, day: date | None, model: str | None, hub_name: str | None, folder: Path | None
) -> tuple[Filed, str]:
    """The forecast, and the location's code. The hub is the first that has both, unless it is named."""
    workspace = Workspace.open()
    hubs = [workspace.hub(hub_name)] if hub_name else list(workspace.hubs.values())
    hubs = [hub for hub in hubs if hub.geography.find(location)] or hubs
    code = hubs[0].geography.code_of(location)
    for hub in hubs[:1] if day and not model else hubs:
        if filed := find_forecast(workspace, hub, day, model, folder):
            return filed, hub.geography.code_of(location)
    if day is None or folder or datetime.now(UTC) <= hubs[0].rounds.find(day).deadline:
        which = (f" by {model}" if model else "") + (f" for the week of {day}" if day else "")
        raise TapestryError(
            f"There is no forecast{which} in {folder or workspace.root}. Run `tapestry-ops forecast` first."
        )
    return _replay(workspace, hubs[0], day, model), code


def _replay(workspace: Workspace, hub: Hub, day: date, name: str | None) -> Filed:
    """Only a closed round is forecast unasked: a live one would become a submission."""
    round_ = choose_round(workspace, hub, day)
    try:
        trial = find_ensemble(workspace, name) if name and not workspace.model_named(hub, name) else None
    except UsageError:
        known = ", ".join(hub.settings.models)
        raise UsageError(f"There is no model or ensemble named {name}. The models are {known}.") from None
    model = model_for(workspace, hub, round_.reference_date, trial, None if trial else name)
    typer.echo(f"{model.id} has no forecast for {round_.reference_date} yet, so it is replayed.", err=True)
    written = forecast(workspace, hub, round_, model)
    return Filed(workspace, hub, written.path, written.provenance)
