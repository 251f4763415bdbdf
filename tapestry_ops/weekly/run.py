"""The weekly run: one attempt, which is safe to repeat, to kill and to start twice.

Fitting comes after every forecast that can be made, and outside the lock. While one run fits for hours, the
next can still fetch, fall back and send.
"""

import logging
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime

from tapestry_ops.core.choices import FitPolicy
from tapestry_ops.weekly.alarms import alarms_for, trouble, undelivered
from tapestry_ops.weekly.alerts import deliver
from tapestry_ops.weekly.attempt import Attempt
from tapestry_ops.weekly.faults import explain
from tapestry_ops.weekly.locks import fitting_lock, submissions_lock
from tapestry_ops.weekly.records import LastRun, RoundState, state_path
from tapestry_ops.workspace.workspace import Workspace

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunReport:
    states: list[RoundState]
    notes: list[str]
    problems: list[str]

    @property
    def has_failed(self) -> bool:
        return bool(self.problems) or any(state.error for state in self.states)

    def __str__(self) -> str:
        now = datetime.now(UTC)
        states = [f"{state.title}: {state.describe()}" for state in self.states]
        warnings = [alert.title for state in self.states if (alert := undelivered(state, now))]
        return "\n".join([*states, *self.notes, *warnings, *(f"ERROR: {text}" for text in self.problems)])


def run(workspace: Workspace, dry_run: bool = False, fit: FitPolicy = "now") -> RunReport:
    """A dry run fetches, and forecasts into trials/. It fits, sends, alerts and records nothing."""
    attempt = _attempt(Attempt(workspace, dry_run))
    if dry_run:
        attempt.notes += [f"would fit {pending}" for pending in attempt.fits.values()]
    elif attempt.fits and fit != "never":
        with fitting_lock(workspace) as is_free:
            if is_free:
                attempt = _fit_and_forecast(attempt, only_if_late=fit == "late")
            else:
                log.info("Another run is fitting.")
    return _report(attempt)


def _attempt(attempt: Attempt) -> Attempt:
    with ExitStack() as held:
        with attempt.guarded("run"):
            held.enter_context(submissions_lock(attempt.workspace))
            attempt.go()
        _announce(attempt)
    return attempt


def _fit_and_forecast(attempt: Attempt, only_if_late: bool) -> Attempt:
    failures: list[tuple[str, str]] = []
    for pending in sorted(attempt.fits.values(), key=lambda pending: (pending.is_shadow, pending.day)):
        try:
            if pending.should_start(only_if_late):
                pending.fit()
                # Hours may have passed, in which someone may have held the round.
                attempt = _attempt(Attempt(Workspace.open(attempt.workspace.root), problems=[*failures]))
        except Exception as error:
            failures.append((f"fitting {pending}", explain(error)))
            attempt.problems.append(failures[-1])
    if attempt.problems:
        _announce(attempt)
    return attempt


def _announce(attempt: Attempt) -> None:
    if attempt.dry_run:
        return
    workspace, now = attempt.workspace, datetime.now(UTC)
    with attempt.guarded("run"):
        record = LastRun(finished=now, problems=tuple(_report(attempt).problems))
        record.write(state_path(workspace, "last-run.json"))
    alerts = [alert for state in attempt.states for alert in alarms_for(state, now)]
    deliver(workspace, [*alerts, *(trouble(subject, text, now) for subject, text in attempt.problems)])


def _report(attempt: Attempt) -> RunReport:
    return RunReport(
        attempt.states, attempt.notes, [f"{subject}: {text}" for subject, text in attempt.problems]
    )
