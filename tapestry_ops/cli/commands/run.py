from typing import Annotated

import typer

from tapestry_ops.cli.options import FitOption
lazy from tapestry_ops.weekly.run import run
lazy from tapestry_ops.workspace.workspace import Workspace


def command(
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Fetch and forecast into trials/. Fit, send and alert nothing.")
    ] = False,
    fit: FitOption = "now",
) -> None:
    """Make one attempt at every open round: fetch, then wait or forecast, and report. Safe to repeat."""
    workspace = Workspace.open()

    report = run(workspace, dry_run, fit)
    print(report)
    if report.has_failed:
        raise typer.Exit(1)
