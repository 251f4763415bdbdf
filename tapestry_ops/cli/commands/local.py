from datetime import date
from pathlib import Path
from typing import Annotated

import typer

from tapestry_ops.cli.options import date_option
lazy from tapestry_ops.api.localities import local
lazy from tapestry_ops.localities.forecast import PAGE, TABLE

_WEEK = "Any day of the first week to forecast. Default: the week after the file's newest."


def command(
    file: Annotated[
        Path, typer.Argument(help="A CSV of date, location, value, and maybe state, population.")
    ],
    day: Annotated[date | None, date_option(_WEEK)] = None,
    disease: Annotated[str, typer.Option(help="flu, covid or rsv: whose seasons the values follow.")] = "flu",
    out: Annotated[Path | None, typer.Option(help="Default: NAME-forecast, here.", file_okay=False)] = None,
) -> None:
    """Forecast your own weekly counts, rates or percentages, for any places. Prints the two files' paths."""
    out = out or Path(f"{file.stem}-forecast")
    for note in local(file, day, disease, out).notes:
        typer.echo(f"note: {note}", err=True)
    print(out / TABLE, out / PAGE, sep="\n")
