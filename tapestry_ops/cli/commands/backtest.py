from datetime import date
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from tapestry_ops.cli.options import EnsembleName, HubName, Seeds


class Protocol(StrEnum):
    prospective = "prospective"
    published = "published"


def command(
    ensemble: EnsembleName,
    protocol: Annotated[
        Protocol, typer.Option(help="prospective uses only what was known; published repeats the research.")
    ] = Protocol.prospective,
    season: Annotated[
        list[str] | None, typer.Option(help="Like 2025-26; repeat for more. Default: all that can be scored.")
    ] = None,
    seeds: Seeds = None,
    stress: Annotated[
        bool, typer.Option("--stress", help="Also replay damaged inputs and artificial reporting errors.")
    ] = False,
    outputs: Annotated[
        list[str] | None,
        typer.Option(help="Like admissions,ed,rate-change. Default: those of the model with this ensemble."),
    ] = None,
    rank: Annotated[bool, typer.Option(help="Rank among the hub's models, which downloads them.")] = True,
    out: Annotated[Path | None, typer.Option(help="Default: a folder under backtests/.")] = None,
    hub: HubName = None,
) -> None:
    """Replay past seasons and score them against the hub's ensemble. It resumes after a kill."""
    from tapestry_ops.core.weeks import parse_season
    from tapestry_ops.workspace.models import find_ensemble, hub_for, model_for, parse_outputs
    from tapestry_ops.workspace.workspace import Workspace

    workspace = Workspace.open()
    chosen = find_ensemble(workspace, ensemble)
    target, first_seeds = hub_for(workspace, chosen, hub), chosen.first_seeds(seeds, backtest=True)
    seasons = [parse_season(name) for name in season or ()]
    wanted = (
        parse_outputs(outputs, target) if outputs else model_for(workspace, target, date.max, chosen).outputs
    )

    from tapestry_ops.backtest.run import Backtest
    from tapestry_ops.backtest.summary import describe
    from tapestry_ops.report.backtest_page import write_backtest_page

    backtest = Backtest(workspace, chosen, protocol.value, seasons, first_seeds, target.name)
    out = out or backtest.folder
    results = backtest.run(out, wanted, stress, rank)
    print(describe(results))
    typer.echo(f"Open {write_backtest_page(workspace, target, out)}. The files are beside it.", err=True)
    if results.verification and results.verification.verdict not in ("verified", "partly verified"):
        raise typer.Exit(1)
