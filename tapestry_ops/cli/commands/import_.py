from pathlib import Path
from typing import Annotated

import typer

from tapestry_ops.core.errors import TapestryError
lazy from tapestry_ops.data.imports import read_releases
lazy from tapestry_ops.workspace.workspace import Workspace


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
    workspace = Workspace.open()
    places = workspace.geographies
    releases = [release for path in files for release in read_releases(path, places)]
    report = workspace.archive.add(releases, series=places)
    print("\n".join([f"Releases: {report}", *report.details]))
    for series in places:
        if series.revised and any(release.undated and release.series == series.name for release in releases):
            print(
                f"{series.name} has no as_of, so it counts from now on, and past seasons serve for training. "
                "A backtest will not see it in the season replayed, unless you give as_of, or set lag_days "
                "in its [series] table."
            )
    if report.quarantined:
        raise TapestryError(
            "The quarantined releases were refused. Correct them and import again. If it is the archive's "
            "releases that are wrong, `tapestry-ops retract` those first."
        )
    if report.retractions:
        raise TapestryError(
            "Retracted releases stay out of use. Restore one with `tapestry-ops retract --undo`."
        )
