from pathlib import Path
from typing import Annotated

import typer

from tapestry_ops.cli.options import Day, HubChoice, Page, SeedCount
lazy from tapestry_ops.report.review_page import write_review_page
lazy from tapestry_ops.weekly.by_hand import choose_round, forecast
lazy from tapestry_ops.workspace.models import find_ensemble, hub_for, model_for
lazy from tapestry_ops.workspace.workspace import Workspace


def command(
    day: Day = None,
    ensemble: Annotated[str | None, typer.Option(help="Default: the first model's in the settings.")] = None,
    model: Annotated[str | None, typer.Option(help="One model of the settings, such as System1.")] = None,
    seeds: SeedCount = None,
    out: Annotated[Path | None, typer.Option(help="The folder that gets model-output/.")] = None,
    hub: HubChoice = None,
    allow_stale: Annotated[
        bool, typer.Option("--allow-stale", help="Forecast a live round although its newest week is not out.")
    ] = False,
    page: Page = None,
) -> None:
    """Forecast one round, training the ensemble first if need be. Prints the file's path."""
    workspace = Workspace.open()
    chosen = find_ensemble(workspace, ensemble) if ensemble else None
    target = hub_for(workspace, chosen, hub, model)

    round_ = choose_round(workspace, target, day)
    found = model_for(workspace, target, round_.reference_date, chosen, model)
    written = forecast(workspace, target, round_, found, seeds, out, allow_stale)
    typer.echo(written.provenance.summary(), err=True)
    print(written.path)
    if page:
        print(write_review_page(workspace, target, found, written, page))
