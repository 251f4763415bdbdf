from typing import Annotated

import typer
lazy from apscheduler.schedulers.blocking import BlockingScheduler

from tapestry_ops.cli.options import FitOption
lazy from tapestry_ops.core.weeks import EASTERN
lazy from tapestry_ops.weekly.schedule import Scheduler
lazy from tapestry_ops.workspace.workspace import Workspace


def command(
    once: Annotated[
        bool, typer.Option("--once", help="Run if a run is due, and stop. For cron or a recurring Slurm job.")
    ] = False,
    fit: FitOption = "now",
) -> None:
    """Call `run` twice a day, and every 15 minutes on a deadline day, until stopped."""
    scheduler = Scheduler(Workspace.open(), fit)
    if once:
        scheduler.tick()
        return
    clock = BlockingScheduler(timezone=EASTERN)
    scheduler.add_to(clock)
    typer.echo("The scheduler has started. `tapestry-ops status` shows its next run.", err=True)
    clock.start()
