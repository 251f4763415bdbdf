from pathlib import Path
from typing import Annotated

import typer

from tapestry_ops.cli.options import EnsembleName, HubChoice, SeedCount
from tapestry_ops.core.choices import Protocol
lazy from tapestry_ops.api.workspace import open_workspace


def command(
    ensemble: EnsembleName,
    protocol: Annotated[
        Protocol, typer.Option(help="prospective uses only what was known; published repeats the research.")
    ] = "prospective",
    season: Annotated[
        list[str] | None, typer.Option(help="Like 2025-26; repeat for more. Default: all that can be scored.")
    ] = None,
    seeds: SeedCount = None,
    stress: Annotated[
        bool, typer.Option("--stress", help="Also replay damaged inputs and artificial reporting errors.")
    ] = False,
    outputs: Annotated[
        list[str] | None,
        typer.Option(help="Like admissions,ed,rate-change. Default: those of the model with this ensemble."),
    ] = None,
    rank: Annotated[bool, typer.Option(help="Rank among the hub's models, which downloads them.")] = True,
    out: Annotated[Path | None, typer.Option(help="Default: a folder under backtests/.")] = None,
    hub: HubChoice = None,
) -> None:
    """Replay past seasons and score them against the hub's ensemble. It resumes after a kill."""
    done = open_workspace().backtest(
        ensemble,
        season or (),
        seeds,
        protocol=protocol,
        hub=hub,
        outputs=outputs or (),
        out=out,
        stress=stress,
        rank=rank,
    )
    print(done)
    typer.echo(f"Open {done.page}. The files are beside it.", err=True)
    if (found := done.results.verification) and found.verdict not in ("verified", "partly verified"):
        raise typer.Exit(1)
