from typing import Annotated

import typer

from tapestry_ops.cli.options import Day, HubChoice
from tapestry_ops.core.errors import TapestryError
lazy from tapestry_ops.weekly.submit import submit, submit_metadata
lazy from tapestry_ops.workspace.workspace import Workspace


def command(
    day: Day = None,
    hub: HubChoice = None,
    model: Annotated[str | None, typer.Option(help="One model of the settings, such as System2.")] = None,
    metadata: Annotated[
        bool, typer.Option("--metadata", help="Send the models' new or changed metadata, and no forecast.")
    ] = False,
) -> None:
    """Push the open rounds' forecasts to your fork, and open or update their pull requests."""
    workspace = Workspace.open()
    hubs = [workspace.hub(hub)] if hub else list(workspace.hubs.values())

    if metadata:
        lines, problems = submit_metadata(workspace, hubs, model)
    else:
        states, problems = submit(workspace, hubs, day, model)
        lines = [f"{state.title}: {state.describe()}" for state in states]
    for line in lines:
        print(line)
    if problems:
        raise TapestryError("\n".join(problems))
