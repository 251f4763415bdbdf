"""The `tapestry-ops` entry point: it gathers the commands and turns errors into one message."""

import atexit
import gc
import importlib
import logging
import os
import pkgutil
import sys

import typer

from tapestry_ops.cli import commands
from tapestry_ops.core.errors import TapestryError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


@app.callback()
def _describe() -> None:
    """Weekly flu, COVID and RSV forecasts for the CDC's hubs."""


for _module in pkgutil.iter_modules(commands.__path__):
    app.command(_module.name.rstrip("_"))(
        importlib.import_module(f"{commands.__name__}.{_module.name}").command
    )


def main() -> None:
    # Our arrays are small, so we spread whole members over the cores. A library's own threads would only
    # wait for each other, which on a busy machine makes a forecast several times slower.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    # Libraries' objects live until the end. Searching them for garbage took a fifth of a short command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("tapestry_ops").setLevel(logging.INFO)
    try:
        app(prog_name="tapestry-ops")
    except TapestryError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    except OSError as error:
        print(f"error: {error}. Check that path and the free disk space, then try again.", file=sys.stderr)
        sys.exit(1)
