from pathlib import Path
from typing import Annotated

import typer

lazy from tapestry_ops.demo.run import run_demo


def command(
    out: Annotated[Path, typer.Option(help="A new folder for the demo's files.")] = Path("demo"),
) -> None:
    """Go from fetch to a valid file and its review page, offline, on a simulated hub."""
    for path in run_demo(out):
        print(path)
    typer.echo("The data are simulated, so this says nothing about accuracy.", err=True)
