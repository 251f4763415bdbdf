import typer

from tapestry_ops.cli.options import Day, EnsembleName, Seeds


def command(ensemble: EnsembleName, day: Day = None, seeds: Seeds = None) -> None:
    """Fit the bundle that serves a date (default: today), resuming after a kill. Prints its path."""
    from tapestry_ops.workspace.models import find_ensemble, hub_for
    from tapestry_ops.workspace.workspace import Workspace

    workspace = Workspace.open()
    chosen = find_ensemble(workspace, ensemble)
    hub, first_seeds = hub_for(workspace, chosen), chosen.first_seeds(seeds)

    from tapestry_ops.engine.forecaster import Forecaster

    forecaster = Forecaster(workspace, hub, chosen, first_seeds)
    round_ = forecaster.round_of_week(day)
    manifest = forecaster.bundle(round_).manifest
    trial = "" if manifest.seeds == chosen.seeds else f", a trial with {len(manifest.seeds)} of its seeds"
    typer.echo(
        f"{chosen.name}: {len(manifest.members)} members{trial}, fitted on {', '.join(manifest.seasons)} "
        f"as released by {manifest.cutoff:%Y-%m-%d}",
        err=True,
    )
    for note in manifest.notes:
        typer.echo(f"  {note}", err=True)
    print(forecaster.store.manifest_path(forecaster.plan(round_)))
