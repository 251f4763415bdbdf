"""The status, in lines for a person to read."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from tapestry_ops.weekly.records import eastern
from tapestry_ops.weekly.status import HubStatus, RoundStatus, Status


def lines(status: Status) -> Iterator[str]:
    now, last = status.now, status.last_run
    for hub in status.hubs:
        yield hub.name
        yield from (f"  {line}" for line in _hub(hub, now))
    yield f"last run: {f'{eastern(last.finished)}, {_span(now - last.finished)} ago' if last else 'never'}"
    yield from (f"  ERROR: {problem}" for problem in (last.problems if last else ()))
    yield f"next run: {_next_run(status)}"


def _hub(hub: HubStatus, now: datetime) -> Iterator[str]:
    for signal in hub.signals:
        if signal.published:
            age = _span(now - signal.published)
            yield f"{signal.kind}: to {signal.last_week}, from {signal.source}, released {age} ago"
        else:
            yield f"{signal.kind}: no data"
    for round_ in hub.rounds:
        yield from _round(round_, now)
    if hub.alarm:
        yield f"ALARM: {hub.alarm}"
    if hub.note:
        yield hub.note


def _round(round_: RoundStatus, now: datetime) -> Iterator[str]:
    due = f"due {eastern(round_.deadline)}, in {_span(round_.deadline - now)}"
    yield f"round {round_.reference_date}, {due if round_.is_open else 'closed'}"
    for kind, when in round_.earlier_deadlines.items():
        yield f"  {kind}: {'due' if now <= when else 'closed on'} {eastern(when)}"
    for model in round_.models:
        yield f"  {model.model_id}: {model.state.describe() if model.state else 'no run yet'}"
        if model.warning:
            yield f"  {model.warning}"


def _next_run(status: Status) -> str:
    if status.next_run:
        return eastern(status.next_run)
    if status.scheduler == "github":
        return "by the workflow on GitHub"
    if status.scheduler_seen:
        return f"NONE. The scheduler was last seen on {eastern(status.scheduler_seen)}. Start it again."
    return "none, as no scheduler has run here. Start `tapestry-ops schedule`."


def _span(length: timedelta) -> str:
    hours, minutes = divmod(max(int(length.total_seconds()) // 60, 0), 60)
    if hours >= 48:
        return f"{hours // 24} days"
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"
