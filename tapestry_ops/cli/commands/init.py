from pathlib import Path
from typing import Annotated

import typer


def command(
    team: Annotated[str, typer.Option(metavar="ABBR", help="Your team's abbreviation in the hubs.")],
    hub: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATH_OR_URL",
            help="A hub's clone or git address, or flusight, covid, rsv or metrocast. Repeat for several.",
            show_default="flusight",
        ),
    ] = None,
) -> None:
    """Make the current folder a workspace."""
    from tapestry_ops.hub.git import is_remote
    from tapestry_ops.workspace.create import create_workspace
    from tapestry_ops.workspace.metadata import metadata_file, placeholders
    from tapestry_ops.workspace.settings_file import FILE_NAME

    workspace = create_workspace(Path.cwd(), team, hub or ())
    print(f"Wrote {FILE_NAME}")
    for each in workspace.hubs.values():
        for model, settings in each.settings.models.items():
            print(f"{each.name}: {workspace.settings.team}-{model}, made by the ensemble {settings.ensemble}")
            path = None if is_remote(each.settings.source) else metadata_file(workspace, each, model)
            if path and path.is_relative_to(workspace.root) and placeholders(path):
                print(f"  Before you submit, fill in {path.relative_to(workspace.root)}")
    print("Next: tapestry-ops fetch")
