"""Options that several commands share."""

from datetime import date
from pathlib import Path
from typing import Annotated

import typer

from tapestry_ops.core.errors import UsageError


def parse_day(text: str) -> date:
    try:
        return date.fromisoformat(text.strip())
    except ValueError:
        raise UsageError(f"{text!r} is not a date. Write it as year-month-day, like 2026-01-07.") from None


def parse_page(text: str) -> Path:
    if Path(text).suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"A page would be written to {text}. Give a name that ends in .html.")
    return Path(text)


Page = Annotated[
    Path | None, typer.Option(parser=parse_page, metavar="FILE", help="Write the page to this HTML file.")
]
Day = Annotated[
    date | None,
    typer.Option(
        "--date",
        parser=parse_day,
        metavar="DATE",
        help="Any day of the round's week. Default: the next round.",
    ),
]
Seeds = Annotated[
    int | None, typer.Option(help="Use only the first N seeds, for a quick trial.", metavar="N")
]
HubName = Annotated[str | None, typer.Option("--hub", help="One hub of the workspace, such as flusight.")]
EnsembleName = Annotated[
    str, typer.Argument(metavar="ENSEMBLE", help="A name such as system2, or a TOML file.")
]
