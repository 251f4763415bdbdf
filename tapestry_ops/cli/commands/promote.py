from typing import Annotated

import typer

from tapestry_ops.cli.options import HubChoice
from tapestry_ops.core.errors import UsageError
lazy from tapestry_ops.backtest.promotion import Seat
lazy from tapestry_ops.workspace.models import find_ensemble, hub_for
lazy from tapestry_ops.workspace.workspace import Workspace


def command(
    ensemble: Annotated[
        str | None, typer.Argument(metavar="ENSEMBLE", help="A name such as system2, or a TOML file.")
    ] = None,
    model: Annotated[str | None, typer.Option(help="Default: the hub's first that is not a shadow.")] = None,
    override: Annotated[
        str | None, typer.Option(metavar="REASON", help="Switch although the gate refuses. It is recorded.")
    ] = None,
    rollback: Annotated[bool, typer.Option("--rollback", help="Undo the model's last promotion.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Give the verdict and change nothing.")] = False,
    hub: HubChoice = None,
) -> None:
    """Put an ensemble behind a model name from the next round on, if its backtest is no worse."""
    if ensemble is None and not rollback:
        raise UsageError("Name the ensemble to promote, or give --rollback.")
    if override is not None and (rollback or not override.strip()):
        raise UsageError('--override goes with a promotion, and takes the reason: --override "REASON".')
    workspace = Workspace.open()
    chosen = find_ensemble(workspace, ensemble) if ensemble is not None else None
    if (chosen is None or chosen.disease == "any") and hub is None and len(workspace.hubs) > 1:
        raise UsageError(f"Say which hub's model to change: --hub {' or '.join(workspace.hubs)}.")
    target = hub_for(workspace, chosen, hub)

    seat = Seat.find(workspace, target, model)
    current = seat.model.ensemble.name
    if rollback or chosen is None:
        if chosen and chosen.name != current:
            raise UsageError(f"{seat.model.id} has {current}, not {chosen.name}. Check --model.")
        chosen = seat.earlier_ensemble()
        todo = seat.untrained(chosen)
        if not dry_run:
            seat.roll_back()
    else:
        assessment = seat.assess(chosen)
        print(assessment)
        todo = assessment.unready
        if not dry_run:
            seat.promote(assessment, override)
        elif assessment.gate.objections and not override:
            raise typer.Exit(1)
    verb = "would get" if dry_run else "gets"
    print(
        f"{seat.model.id} {verb} {chosen.name} in place of {current}, from the round of {seat.first_round}."
    )
    if todo:
        print(todo)
