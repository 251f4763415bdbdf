import json
from typing import Annotated

import typer

lazy from tapestry_ops.core.weeks import EASTERN
lazy from tapestry_ops.data.listing import list_releases
lazy from tapestry_ops.workspace.workspace import Workspace


def command(
    as_json: Annotated[
        bool, typer.Option("--json", help="Print a list, with each release's record.")
    ] = False,
) -> None:
    """List every release in the archive, oldest first: in use, retracted or quarantined."""
    listed = list_releases(Workspace.open().archive.catalogue())
    if as_json:
        print(json.dumps([release.model_dump(mode="json") for release in listed], indent=1))
        return
    rows = [("id", "published (Eastern)", "series", "source", "to week", "from", "status")]
    for each in listed:
        published = f"{each.published.astimezone(EASTERN):%Y-%m-%d %H:%M}"
        status = f"{each.status}: {each.reason}" if each.reason else each.status
        rows.append(
            (each.id, published, each.series, each.source, str(each.last_week or ""), each.label, status)
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows)
    print("\n".join(lines) if listed else "The archive is empty. Run `tapestry-ops fetch`.")
