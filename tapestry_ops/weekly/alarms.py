"""What is worth an alert. Alerts follow from the present state, so a crash or an offline node loses none."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from tapestry_ops.core.weeks import EASTERN
from tapestry_ops.weekly.alerts import Alert
from tapestry_ops.weekly.records import RoundState, eastern
from tapestry_ops.weekly.timetable import FALLBACK_LEAD, LAST_CALL

_TIME_TO_MERGE = timedelta(hours=16)


def alarms_for(state: RoundState, now: datetime) -> Iterator[Alert]:
    if state.error:
        yield trouble(state.title, state.error, now)
    if now <= state.deadline and state.file_sha256 and state.withheld != "shadow":
        key = f"{state.title} {state.file_sha256}"
        if state.needs_look:
            yield Alert(f"{key} look", "warning", f"Needs a look: {state.title}", _body(state))
        elif state.fallback or state.left_out:
            yield Alert(key, "warning", f"Degraded: {state.title}", _body(state))
        else:
            yield Alert(key, "success", f"Ready: {state.title}", _body(state))
    if alert := undelivered(state, now):
        yield alert


def undelivered(state: RoundState, now: datetime) -> Alert | None:
    """Until the hub holds the file: four hours and one hour before the deadline, and once after it."""
    left = state.deadline - now
    if state.withheld or state.stage == "done" or left > FALLBACK_LEAD:
        return None
    key = f"{state.title} {state.deadline}"
    if state.stage == "sent":
        body = f"{_body(state)} See that its checks have passed."
        return Alert(
            f"{key} unmerged {-left > _TIME_TO_MERGE}", "warning", f"Not yet in the hub: {state.title}", body
        )
    if left < timedelta(0):
        body = f"The round closed on {eastern(state.deadline)}. State: {state.describe()}."
        return Alert(f"{key} missed", "failure", f"Closed unsent: {state.title}", body)
    return Alert(
        f"{key} unsent {left <= LAST_CALL}", "failure", f"NOT SUBMITTED: {state.title}", _body(state)
    )


def trouble(subject: str, message: str, now: datetime) -> Alert:
    """Repeated daily while it lasts."""
    return Alert(
        f"{subject} {message} {now.astimezone(EASTERN).date()}", "failure", f"Failed: {subject}", message
    )


def _body(state: RoundState) -> str:
    step = (
        " Review it, then run `tapestry-ops submit`." if state.stage == "ready" and not state.withheld else ""
    )
    return f"Due {eastern(state.deadline)}. State: {state.describe()}.{step}"
