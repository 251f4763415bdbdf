"""Where things stand, from the records alone. It contacts no host, and loads no array library."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.signals import signals_of
from tapestry_ops.core.weeks import WEEK
from tapestry_ops.data.release import ReleaseInfo
from tapestry_ops.hub.rounds import Round
from tapestry_ops.weekly.alarms import undelivered
from tapestry_ops.weekly.records import (
    LastRun,
    RoundState,
    SchedulerState,
    eastern,
    round_state_path,
    state_path,
)
from tapestry_ops.weekly.seasons import no_round_open, winter_alarm
from tapestry_ops.weekly.timetable import TICK_MINUTES, deadline_days, next_attempt
from tapestry_ops.workspace.workspace import Hub, Workspace

_SILENT_AFTER = timedelta(minutes=2 * TICK_MINUTES + 5)


def status(workspace: Workspace, now: datetime) -> Iterator[str]:
    workspace = replace(workspace, settings=workspace.settings.model_copy(update={"offline": True}))
    releases = workspace.archive.releases()
    for hub in workspace.hubs.values():
        yield hub.name
        for signal in signals_of(hub.disease):
            yield f"  {signal.kind}: {_age([r for r in releases if r.series == signal.name], now)}"
        try:
            yield from _rounds(workspace, hub, now)
        except TapestryError as error:
            yield f"  ERROR: {error}" if releases else "  not fetched yet. Run `tapestry-ops run`."
    last = LastRun.read(state_path(workspace, "last-run.json"))
    yield f"last run: {f'{eastern(last.finished)}, {_span(now - last.finished)} ago' if last else 'never'}"
    yield from (f"  ERROR: {problem}" for problem in (last.problems if last else ()))
    yield f"next run: {_next_run(workspace, now)}"


def _age(releases: list[ReleaseInfo], now: datetime) -> str:
    if not releases:
        return "no data"
    newest = max(releases, key=lambda release: (release.last_week, release.published))
    return f"to {newest.last_week}, from {newest.source}, released {_span(now - newest.published)} ago"


def _rounds(workspace: Workspace, hub: Hub, now: datetime) -> Iterator[str]:
    rounds = hub.rounds.all()
    coming = sorted((r for r in rounds if now <= r.deadline), key=lambda r: r.deadline)
    for round_ in (r for r in rounds if r.opens <= now < r.deadline + WEEK):
        states = _states(workspace, hub, round_)
        if now <= round_.deadline:
            left = _span(round_.deadline - now)
            yield f"  round {round_.reference_date}, due {eastern(round_.deadline)}, in {left}"
        elif any(states.values()):
            yield f"  round {round_.reference_date}, closed"
        else:
            continue
        for model_id, state in states.items():
            yield f"    {model_id}: {state.describe() if state else 'no run yet'}"
            if state and (alert := undelivered(state.model_copy(update={"deadline": round_.deadline}), now)):
                yield f"    {alert.title}"
    if alarm := winter_alarm(coming, now):
        yield f"  ALARM: {alarm}"
    elif not any(round_.opens <= now for round_ in coming):
        yield f"  {no_round_open(coming)}"


def _states(workspace: Workspace, hub: Hub, round_: Round) -> dict[str, RoundState | None]:
    ids = [f"{workspace.settings.team}-{name}" for name in hub.settings.models]
    return {
        id_: RoundState.read(round_state_path(workspace, hub.name, id_, round_.reference_date)) for id_ in ids
    }


def _next_run(workspace: Workspace, now: datetime) -> str:
    state = SchedulerState.read(state_path(workspace, "scheduler.json"))
    if state is None:
        return "none, as no scheduler has run here. Start `tapestry-ops schedule`."
    if now - state.seen > _SILENT_AFTER:
        return f"NONE. The scheduler was last seen on {eastern(state.seen)}. Start it again."
    return eastern(next_attempt(now, deadline_days(workspace, now)))


def _span(length: timedelta) -> str:
    hours, minutes = divmod(max(int(length.total_seconds()) // 60, 0), 60)
    if hours >= 48:
        return f"{hours // 24} days"
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"
