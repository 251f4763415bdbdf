"""Where things stand, from the records alone. It contacts no host, and loads no array library."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, timedelta
from typing import Literal

from pydantic import BaseModel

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
from tapestry_ops.weekly.timetable import TICK_MINUTES, WORKFLOW, deadline_days, next_attempt
from tapestry_ops.workspace.workspace import Hub, Workspace

_SILENT_AFTER = timedelta(minutes=2 * TICK_MINUTES + 5)
_MISSED_FOR = timedelta(days=1)
"""How long a missed round stays an alarm. After that nothing can be done, and it would hide the next."""


class SignalStatus(BaseModel):
    kind: str
    last_week: date | None = None
    source: str | None = None
    published: datetime | None = None


class ModelStatus(BaseModel):
    model_id: str
    state: RoundState | None
    review_page: str | None
    warning: str | None


class RoundStatus(BaseModel):
    reference_date: date
    deadline: datetime
    earlier_deadlines: dict[str, datetime]
    is_open: bool
    models: list[ModelStatus]


class HubStatus(BaseModel):
    name: str
    signals: list[SignalStatus]
    rounds: list[RoundStatus] = []
    note: str | None = None
    alarm: str | None = None


class Status(BaseModel):
    format: Literal[1] = 1
    now: datetime
    ok: bool
    alarms: list[str]
    """All that needs a person now."""
    hubs: list[HubStatus]
    last_run: LastRun | None
    scheduler: Literal["running", "stopped", "github", "none"]
    scheduler_seen: datetime | None
    next_run: datetime | None


def status(workspace: Workspace, now: datetime) -> Status:
    workspace = replace(workspace, settings=workspace.settings.model_copy(update={"offline": True}))
    releases, alarms = workspace.archive.releases(), list[str]()
    hubs = [_hub(workspace, hub, releases, now, alarms) for hub in workspace.hubs.values()]
    last = LastRun.read(state_path(workspace, "last-run.json"))
    alarms += last.problems if last else ()
    state = SchedulerState.read(state_path(workspace, "scheduler.json"))
    scheduler: Literal["running", "stopped", "github", "none"] = "none"
    if state and now - state.seen <= _SILENT_AFTER:
        scheduler = "running"
    elif (workspace.root / WORKFLOW).exists():
        scheduler = "github"
    elif state:
        scheduler = "stopped"
        alarms.append(f"The scheduler was last seen on {eastern(state.seen)}. Start it again.")
    return Status(
        now=now,
        ok=not alarms,
        alarms=list(dict.fromkeys(alarms)),
        hubs=hubs,
        last_run=last,
        scheduler=scheduler,
        scheduler_seen=state and state.seen,
        next_run=next_attempt(now, deadline_days(workspace, now)) if scheduler == "running" else None,
    )


def _hub(
    workspace: Workspace, hub: Hub, releases: list[ReleaseInfo], now: datetime, alarms: list[str]
) -> HubStatus:
    found = HubStatus(name=hub.name, signals=list(_signals(hub, releases)))
    try:
        rounds = hub.rounds.all()
    except TapestryError as error:
        found.alarm = str(error) if releases else "It is not fetched yet. Run `tapestry-ops run`."
    else:
        for round_ in (r for r in rounds if r.opens <= now < r.deadline + WEEK):
            models = [_model(workspace, hub, name, round_, now, alarms) for name in hub.settings.models]
            if now <= round_.deadline or any(model.state for model in models):
                found.rounds.append(
                    RoundStatus(
                        reference_date=round_.reference_date,
                        deadline=round_.deadline,
                        earlier_deadlines=dict(round_.earlier),
                        is_open=now <= round_.deadline,
                        models=models,
                    )
                )
        coming = sorted((r for r in rounds if now <= r.deadline), key=lambda r: r.deadline)
        found.alarm = winter_alarm(coming, now)
        if not found.alarm and not any(round_.opens <= now for round_ in coming):
            found.note = no_round_open(coming)
    alarms += [f"{hub.name}: {found.alarm}"] if found.alarm else []
    return found


def _signals(hub: Hub, releases: list[ReleaseInfo]) -> Iterator[SignalStatus]:
    kinds: dict[str, str] = {signal.name: signal.kind for signal in signals_of(hub.disease)}
    with suppress(TapestryError):
        kinds = kinds if hub.is_cdc else {series.name: series.name for series in hub.series}
    for name, kind in kinds.items():
        own = [release for release in releases if release.series == name]
        if newest := max(own, key=lambda release: (release.last_week, release.published), default=None):
            yield SignalStatus(
                kind=kind, last_week=newest.last_week, source=newest.source, published=newest.published
            )
        else:
            yield SignalStatus(kind=kind)


def _model(
    workspace: Workspace, hub: Hub, name: str, round_: Round, now: datetime, alarms: list[str]
) -> ModelStatus:
    """A model that no run has reached is as unsent as any."""
    model_id, day = workspace.model_id(name), round_.reference_date
    state = RoundState.read(round_state_path(workspace, hub.name, model_id, day))
    untouched = RoundState(
        hub=hub.name, model_id=model_id, reference_date=day, deadline=now, checked=now, stage="waiting"
    )
    withheld = "shadow" if hub.settings.models[name].shadow else "held" if day in hub.settings.hold else None
    current = (state or untouched).model_copy(
        update={"deadline": round_.next_deadline(now, bool(state and state.to_follow)), "withheld": withheld}
    )
    alert = undelivered(current, now) if state or now <= round_.deadline else None
    if alert and alert.level == "failure" and now < round_.deadline + _MISSED_FOR:
        alarms.append(f"{alert.title}. {alert.body}")
    if current.error and now <= round_.deadline:
        alarms.append(f"{current.title}: {current.error}")
    page = workspace.submissions(hub) / "review" / f"{day}-{model_id}.html"
    return ModelStatus(
        model_id=model_id,
        state=state,
        review_page=page.relative_to(workspace.root).as_posix() if page.exists() else None,
        warning=alert.title if alert else None,
    )
