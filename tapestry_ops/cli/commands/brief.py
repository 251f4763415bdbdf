from pathlib import Path
from typing import Annotated

import typer

from tapestry_ops.cli.options import HubChoice, parse_page
from tapestry_ops.cli.place_forecast import Folder, Location, ModelChoice, RoundChoice, open_forecast
lazy from tapestry_ops.report.brief import write_brief


def command(
    location: Location,
    out: Annotated[Path, typer.Option(parser=parse_page, metavar="FILE", help="The HTML file to write.")],
    day: RoundChoice = None,
    model: ModelChoice = None,
    hub: HubChoice = None,
    folder: Folder = None,
) -> None:
    """Write one printable page on one place's forecast, in plain words. Prints the file's path."""
    print(write_brief(*open_forecast(location, day, model, hub, folder), out))
