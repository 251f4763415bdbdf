from pathlib import Path
from typing import Annotated

import typer

from tapestry_ops.core.errors import TapestryError


def command(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...",
            help="CSV or Parquet, with the columns as_of, target, target_end_date, location and observation.",
        ),
    ],
) -> None:
    """Add releases from files to the archive. If one file cannot be read, nothing is added."""
    from tapestry_ops.data.imports import read_releases
    from tapestry_ops.workspace.workspace import Workspace

    archive = Workspace.open().archive
    report = archive.add([release for path in files for release in read_releases(path)])
    print(f"Releases: {report}")
    for release in report.quarantined:
        print(f"  quarantined: {release}")
    if report.quarantined and not (report.added or report.already_held):
        raise TapestryError("Every release was quarantined. Correct what is named above, and import again.")
