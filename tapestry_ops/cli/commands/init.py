from pathlib import Path
from typing import Annotated

import typer

from tapestry_ops.core.errors import UsageError
lazy from tapestry_ops.hub.git import is_remote
lazy from tapestry_ops.weekly.actions import write_workflow
lazy from tapestry_ops.workspace.create import create_workspace
lazy from tapestry_ops.workspace.metadata import metadata_file, placeholders
lazy from tapestry_ops.workspace.settings_file import FILE_NAME
lazy from tapestry_ops.workspace.workspace import Workspace


def command(
    team: Annotated[
        str | None, typer.Option(metavar="ABBR", help="Your team's abbreviation in the hubs.")
    ] = None,
    hub: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATH_OR_URL",
            help="A hub's clone or git address, or flusight, covid, rsv or metrocast. Repeat for several.",
            show_default="flusight",
        ),
    ] = None,
    github_actions: Annotated[
        bool,
        typer.Option(
            "--github-actions",
            help="Also write a workflow that does the weekly run. Given alone, add it to this workspace.",
        ),
    ] = False,
) -> None:
    """Make the current folder a workspace."""
    if (
        github_actions
        and not hub
        and Path(FILE_NAME).exists()
        and team in (None, Workspace.open().settings.team)
    ):
        _add_workflow(Workspace.open())
        return
    if team is None:
        raise UsageError("A new workspace needs your team's abbreviation. Give --team ABBR.")
    workspace = _create(team, hub or [])
    if github_actions:
        _add_workflow(workspace)
    print("Next: tapestry-ops fetch")


def _create(team: str, hubs: list[str]) -> Workspace:
    workspace = create_workspace(Path.cwd(), team, hubs)
    print(f"Wrote {FILE_NAME}")
    for each in workspace.hubs.values():
        for model, settings in each.settings.models.items():
            print(f"{each.name}: {workspace.model_id(model)}, made by the ensemble {settings.ensemble}")
            path = None if is_remote(each.settings.source) else metadata_file(workspace, each, model)
            if path and path.is_relative_to(workspace.root) and placeholders(path):
                print(f"  Before you submit, fill in {path.relative_to(workspace.root)}")
    return workspace


def _add_workflow(workspace: Workspace) -> None:
    print(f"Wrote {', '.join(map(str, write_workflow(workspace)))}")
    for hub in workspace.hubs.values():
        if not is_remote(hub.settings.source):
            print(f"  GitHub cannot read a hub on this machine. Set hubs.{hub.name}.source to its URL.")
    print("  Push this folder to a private repository, and give that the secret HUB_TOKEN (docs/actions.md).")
