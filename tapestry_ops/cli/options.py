"""Options that several commands share."""

from datetime import date
from pathlib import Path
from typing import Annotated

import typer

from tapestry_ops.core.choices import FitPolicy
from tapestry_ops.core.errors import UsageError


def _parse_day(text: str) -> date:
    try:
        return date.fromisoformat(text.strip())
    except ValueError:
        raise UsageError(f"{text!r} is not a date. Write it as year-month-day, like 2026-01-07.") from None


def date_option(meaning: str) -> object:
    return typer.Option("--date", parser=_parse_day, metavar="DATE", help=meaning)


def parse_page(text: str) -> Path:
    if Path(text).suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"A page would be written to {text}. Give a name that ends in .html.")
    return Path(text)


Page = Annotated[
    Path | None, typer.Option(parser=parse_page, metavar="FILE", help="Write its page to this HTML file.")
]
Day = Annotated[date | None, date_option("Any day of the round's week. Default: the next round.")]
SeedCount = Annotated[
    int | None, typer.Option(help="Use only the first N seeds, for a quick trial.", metavar="N")
]
HubChoice = Annotated[str | None, typer.Option("--hub", help="One hub of the workspace, such as flusight.")]
EnsembleName = Annotated[
    str, typer.Argument(metavar="ENSEMBLE", help="A name such as system2, or a TOML file.")
]
FitOption = Annotated[
    FitPolicy,
    typer.Option(
        help="When to fit a missing bundle here. `late` leaves it to a GPU node until time is short."
    ),
]
