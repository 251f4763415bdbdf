from enum import StrEnum
from typing import Annotated

import typer


class Fitting(StrEnum):
    now = "now"
    late = "late"
    never = "never"


FitOption = Annotated[
    Fitting,
    typer.Option(
        help="When to fit a missing bundle here. `late` leaves it to a GPU node until time is short."
    ),
]


def command(
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Fetch and forecast into trials/. Fit, send and alert nothing.")
    ] = False,
    fit: FitOption = Fitting.now,
) -> None:
    """Make one attempt at every open round: fetch, then wait or forecast, and report. Safe to repeat."""
    from tapestry_ops.workspace.workspace import Workspace

    workspace = Workspace.open()

    from tapestry_ops.weekly.run import run

    report = run(workspace, dry_run, fit.value)
    print(report)
    if report.has_failed:
        raise typer.Exit(1)
