"""Options that several commands share."""

from datetime import date
from typing import Annotated

import typer

from tapestry_ops.core.errors import UsageError


def _parse_day(text: str) -> date:
    try:
        return date.fromisoformat(text.strip())
    except ValueError:
        raise UsageError(f"{text!r} is not a date. Write it as year-month-day, like 2026-01-07.") from None


Day = Annotated[
    date | None,
    typer.Option(
        "--date",
        parser=_parse_day,
        metavar="DATE",
        help="Any day of the round's week. Default: the next round.",
    ),
]
Seeds = Annotated[
    int | None, typer.Option(help="Use only the first N seeds, for a quick trial.", metavar="N")
]
HubName = Annotated[
    str | None, typer.Option("--hub", help="One hub of the workspace: flusight, covid or rsv.")
]
EnsembleName = Annotated[
    str, typer.Argument(metavar="ENSEMBLE", help="A name such as system2, or a TOML file.")
]
