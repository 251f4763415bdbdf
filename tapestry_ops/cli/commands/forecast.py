from pathlib import Path
from typing import Annotated

import typer

from tapestry_ops.cli.options import Day, HubName, Seeds


def command(
    day: Day = None,
    ensemble: Annotated[str | None, typer.Option(help="Default: the first model's in the settings.")] = None,
    seeds: Seeds = None,
    out: Annotated[Path | None, typer.Option(help="The folder that gets model-output/.")] = None,
    hub: HubName = None,
    allow_stale: Annotated[
        bool, typer.Option("--allow-stale", help="Forecast a live round although its newest week is not out.")
    ] = False,
) -> None:
    """Forecast one round, training the ensemble first if need be. Prints the file's path."""
    from tapestry_ops.workspace.models import find_ensemble, hub_for
    from tapestry_ops.workspace.workspace import Workspace

    workspace = Workspace.open()
    chosen = find_ensemble(workspace, ensemble) if ensemble else None
    if hub or chosen is None:
        target = workspace.hub(hub or next(iter(workspace.hubs)))
    else:
        target = hub_for(workspace, chosen)

    from tapestry_ops.workspace.forecast import forecast

    _, written = forecast(workspace, target, day, chosen, seeds, out, allow_stale)
    typer.echo(written.provenance.summary(), err=True)
    print(written.path)
