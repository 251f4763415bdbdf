from datetime import UTC, datetime
from typing import Annotated

import typer

lazy from tapestry_ops.weekly.status import status
lazy from tapestry_ops.weekly.status_text import lines
lazy from tapestry_ops.workspace.workspace import Workspace


def command(
    as_json: Annotated[
        bool, typer.Option("--json", help="Print JSON for a monitor. `ok` is false if a person is needed.")
    ] = False,
) -> None:
    """Show each open round's state, the data's age and the next run."""
    found = status(Workspace.open(), datetime.now(UTC))
    print(found.model_dump_json(indent=2) if as_json else "\n".join(lines(found)))
