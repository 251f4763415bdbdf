"""The scheduler. It wakes every quarter of an hour, and starts `run` if one has fallen due since the last.

So it catches up after a restart or a sleep, and follows an extension as soon as a run has fetched it. Each
run is a process of its own: a crash cannot take the scheduler with it, and a long fit delays no other run.
"""

import logging
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from apscheduler.schedulers.base import BaseScheduler
from apscheduler.triggers.cron import CronTrigger

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.weeks import EASTERN
from tapestry_ops.weekly.alarms import trouble
from tapestry_ops.weekly.alerts import beat, deliver
from tapestry_ops.weekly.faults import explain
from tapestry_ops.weekly.records import LastRun, SchedulerState, eastern, state_path
from tapestry_ops.weekly.timetable import TICK_MINUTES, deadline_days, next_attempt
from tapestry_ops.workspace.workspace import Workspace

log = logging.getLogger(__name__)

_RUNS_AT_ONCE = 6


@dataclass
class Scheduler:
    workspace: Workspace
    """As it was last readable, so that a mistake in the settings can still be reported."""
    fit: str = "now"

    def add_to(self, scheduler: BaseScheduler) -> None:
        scheduler.add_job(
            self.tick,
            CronTrigger(minute=f"*/{TICK_MINUTES}", timezone=EASTERN),
            next_run_time=datetime.now(EASTERN),
            misfire_grace_time=None,
            coalesce=True,
            max_instances=_RUNS_AT_ONCE,
        )

    def tick(self) -> None:
        now = datetime.now(UTC)
        try:
            self.workspace = Workspace.open(self.workspace.root)
            is_due = self._claim(now)
            self._beat()
            if is_due:
                self._run(now)
        except Exception as error:
            log.error("%s", message := explain(error))
            deliver(self.workspace, [trouble("schedule", message, now)])

    def _claim(self, now: datetime) -> bool:
        """Whether a run is due. One that was started and never finished is due again."""
        path, last_run = state_path(self.workspace, "scheduler.json"), self._last_run()
        days, state = deadline_days(self.workspace, now), SchedulerState.read(path)
        last = state.last_attempt if state and last_run and state.last_attempt <= min(last_run, now) else None
        if last is None or next_attempt(last, days) <= now:
            last = now
            log.info("Running. The next run is on %s.", eastern(next_attempt(now, days)))
        with suppress(OSError):  # `run` reports a full disk, and may yet be able to send.
            SchedulerState(seen=now, last_attempt=last).write(path)
        return last == now

    def _beat(self) -> None:
        settings = self.workspace.settings
        try:
            if settings.heartbeat and not settings.offline:
                beat(settings.heartbeat)
        except TapestryError as error:
            log.warning("%s", error)

    def _run(self, started: datetime) -> None:
        command = [sys.executable, "-P", "-m", "tapestry_ops", "run", "--fit", self.fit]
        status = subprocess.run(command, cwd=self.workspace.root, stdin=subprocess.DEVNULL).returncode
        finished = self._last_run()
        if status not in (0, 1) or finished is None or finished < started:
            raise TapestryError(f"`run` ended with status {status} before it could report. See the log.")

    def _last_run(self) -> datetime | None:
        record = LastRun.read(state_path(self.workspace, "last-run.json"))
        return record.finished if record else None
