from typing import Annotated

import typer

lazy from tapestry_ops.data.retractions import retract
lazy from tapestry_ops.workspace.workspace import Workspace


def command(
    releases: Annotated[
        list[str],
        typer.Argument(metavar="RELEASE...", help="An id from `releases`, or the name of an imported file."),
    ],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why, for the record.")],
    undo: Annotated[bool, typer.Option("--undo", help="Put a retracted release back in use.")] = False,
    everywhere: Annotated[
        bool,
        typer.Option("--everywhere", help="Take a feed's release out of earlier rounds and of training too."),
    ] = False,
) -> None:
    """Take a release out of use, without deleting it."""
    changes = retract(Workspace.open().archive, releases, reason, undo, everywhere)
    for release, _ in changes:
        what = f"{release.series} to {release.last_week}, from {release.source} ({release.label})"
        print(f"{'Restored' if undo else 'Retracted'} {release.id}: {what}")
    if not changes:
        print(f"Nothing changed: it is {'in use' if undo else 'retracted'} already.")
    elif not undo:
        if any(retraction.since for _, retraction in changes):
            print("Earlier rounds and training still see it, unless you add --everywhere.")
        print("Forecast again, and train again if a bundle was fitted on it. --undo puts it back.")
