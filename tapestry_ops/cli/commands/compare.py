from typing import Annotated

import typer

from tapestry_ops.cli.options import HubChoice
from tapestry_ops.core.choices import Protocol
lazy from tapestry_ops.backtest.comparison import compare
lazy from tapestry_ops.workspace.models import find_ensemble
lazy from tapestry_ops.workspace.workspace import Workspace


def command(
    first: Annotated[str, typer.Argument(metavar="A", help="An ensemble's name or TOML file.")],
    second: Annotated[str, typer.Argument(metavar="B", help="Another.")],
    protocol: Annotated[Protocol, typer.Option(help="Which backtests to compare.")] = "prospective",
    hub: HubChoice = None,
) -> None:
    """Compare two ensembles' backtests on identical tasks, with an interval for each difference."""
    workspace = Workspace.open()
    ensembles = find_ensemble(workspace, first), find_ensemble(workspace, second)

    print(compare(workspace, *ensembles, protocol, hub))
