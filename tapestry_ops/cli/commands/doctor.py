from typing import Annotated

import typer

lazy from tapestry_ops.weekly.doctor import Doctor
lazy from tapestry_ops.workspace.workspace import Workspace


def command(
    send_alert: Annotated[
        bool, typer.Option("--send-alert", help="Also send a test alert and a heartbeat.")
    ] = False,
) -> None:
    """Check this node: disk, feeds, hubs, bundles, GPU, git access and alerts. Exits with 1 if any fails."""
    workspace, statuses = Workspace.open(), set()

    for name, (status, message) in Doctor(workspace, send_alert).examine():
        typer.echo(f"{status.upper():8}{name}: {message}")
        statuses.add(status)
    if "fail" in statuses:
        raise typer.Exit(1)
