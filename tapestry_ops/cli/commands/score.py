from pathlib import Path
from typing import Annotated

import typer

from tapestry_ops.cli.options import Page
from tapestry_ops.core.choices import Breakdown
from tapestry_ops.core.errors import UsageError
lazy from tapestry_ops.core.spreadsheets import write_csv
lazy from tapestry_ops.core.weeks import parse_season
lazy from tapestry_ops.hub.config import hub_holding
lazy from tapestry_ops.report.score_page import write_score_page
lazy from tapestry_ops.scoring.hub_folder import HubFolder, hub_of_files
lazy from tapestry_ops.scoring.season import score_hub
lazy from tapestry_ops.scoring.text import describe
lazy from tapestry_ops.workspace.workspace import Workspace


def command(
    paths: Annotated[
        list[Path] | None, typer.Argument(metavar="[PATH]...", help="Forecast files, or folders of them.")
    ] = None,
    model: Annotated[list[str] | None, typer.Option(help="A model in the hub; repeat for more.")] = None,
    hub: Annotated[
        str | None, typer.Option(help="A hub of the workspace, or the folder of any hub's clone.")
    ] = None,
    season: Annotated[
        list[str] | None, typer.Option(help="Like 2025-26, or all. Default: the files', or else the newest.")
    ] = None,
    by: Annotated[Breakdown | None, typer.Option(help="Split the scores.")] = None,
    csv: Annotated[
        Path | None, typer.Option(help="Also write the table to this file.", dir_okay=False)
    ] = None,
    page: Page = None,
    against: Annotated[str | None, typer.Option(help="The model that has 1. Default: the ensemble.")] = None,
    rank: Annotated[
        bool, typer.Option(help="Rank among all the hub's models, which downloads them, or only those named.")
    ] = True,
) -> None:
    """Score and rank the hub's models, ours among them, or any forecast files."""
    if csv and csv.is_file() and not b"model,target,season,".startswith(csv.read_bytes()[:20]):
        raise UsageError(f"--csv would overwrite {csv}, which is not a table of scores. Give another name.")
    seasons = None if "all" in (season or ()) else [parse_season(name) for name in season or ()]
    workspace, folder = _find_hub(hub, paths or [])
    scored = score_hub(folder, workspace, paths or [], model or [], seasons, against, rank)
    standings = scored.standings(by)
    print(describe(scored, standings, by))
    if csv:
        write_csv(standings.drop(columns="of"), csv)
    if page := page or (workspace.root / "scores" / f"{folder.name}.html" if workspace else None):
        typer.echo(f"Open {write_score_page(workspace, scored, page)}.", err=True)


def _find_hub(name: str | None, paths: list[Path]) -> tuple[Workspace | None, HubFolder]:
    """The one named; or else the clone that holds the files or the current folder; or the workspace's."""
    workspace = Workspace.around()
    if not (workspace and name in workspace.hubs):
        places = [Path(name).expanduser()] if name else paths if workspace else [*paths, Path.cwd()]
        for clone in filter(None, (hub_holding(place.resolve()) for place in places if place.exists())):
            return workspace, HubFolder(clone.name, clone)
    if workspace is None:
        raise UsageError("There is no hub here. Go to your workspace, or give --hub the folder of a clone.")
    hubs = [workspace.hub(name)] if name else list(workspace.hubs.values())
    return workspace, hub_of_files([HubFolder.of(hub) for hub in hubs], paths)
