from datetime import datetime
from typing import Annotated

import typer

from tapestry_ops.cli.options import Day, EnsembleName, HubChoice, SeedCount
from tapestry_ops.core.weeks import EASTERN, saturday_of
lazy from tapestry_ops.engine.forecaster import Forecaster
lazy from tapestry_ops.workspace.models import find_ensemble, hub_for
lazy from tapestry_ops.workspace.workspace import Workspace


def command(
    ensemble: EnsembleName,
    day: Day = None,
    seeds: SeedCount = None,
    hub: HubChoice = None,
    refit: Annotated[
        bool,
        typer.Option("--refit", help="Replace the season's bundle, if the data or the code have changed."),
    ] = False,
) -> None:
    """Fit the bundle that serves a date (default: today), resuming after a kill. Prints its path."""
    workspace = Workspace.open()
    chosen = find_ensemble(workspace, ensemble)
    target, first_seeds = hub_for(workspace, chosen, hub), chosen.first_seeds(seeds)

    forecaster = Forecaster(workspace, target, chosen, first_seeds)
    bundle = forecaster.bundle(day := saturday_of(day or datetime.now(EASTERN).date()), refit)
    manifest = bundle.manifest
    members = sum(len(bundle.members(name)) for name in chosen.recipes)
    trial = "" if manifest.seeds == chosen.seeds else f", a trial with {len(manifest.seeds)} of its seeds"
    typer.echo(
        f"{chosen.name}: {members} members{trial}, fitted on {', '.join(manifest.seasons) or 'no season'} "
        f"as released by {manifest.known_by:%Y-%m-%d}",
        err=True,
    )
    for note in (*manifest.notes, *(f"without {name}: {why}" for name, why in manifest.left_out.items())):
        typer.echo(f"  {note}", err=True)
    if forecaster.plan(day).files != {member.file for member in manifest.members}:
        typer.echo("The data or the code have changed since. It serves until you give --refit.", err=True)
    print(bundle.path)
