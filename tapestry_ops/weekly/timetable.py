"""When `run` is due. All times are New York's, whatever the machine's are."""

from collections.abc import Collection, Iterator
from datetime import date, datetime, time, timedelta
from pathlib import Path

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.signals import KINDS
from tapestry_ops.core.weeks import EASTERN, WEEK, saturday_of
from tapestry_ops.hub.deadlines import Closing
from tapestry_ops.workspace.workspace import Workspace

FALLBACK_LEAD = timedelta(hours=4)
"""19:00: after the latest Wednesday release on record (17:47), and early enough for a person to step in."""
LAST_CALL = timedelta(hours=1)
TICK_MINUTES = 15
WORKFLOW = Path(".github/workflows/forecasts.yml")
"""In a workspace that GitHub Actions runs."""

_DAILY = (time(9), time(15))
_DEADLINE_DAY = tuple(time(hour, minute) for hour in range(9, 23) for minute in range(0, 60, TICK_MINUTES))


def next_attempt(after: datetime, deadline_days: Collection[date]) -> datetime:
    return next(slot for slot in _slots(after.astimezone(EASTERN).date(), deadline_days) if slot > after)


def deadline_days(workspace: Workspace, now: datetime) -> set[date]:
    """For a hub that cannot be read, its usual day is presumed to be one."""
    today, days = now.astimezone(EASTERN).date(), set[date]()
    for hub in workspace.hubs.values():
        try:
            for round_ in hub.rounds.all():
                days |= {round_.deadline_of(kind).date() for kind in KINDS}
                days |= {round_.extension.usual.date()} if round_.extension else set()
        except (TapestryError, OSError):
            days |= {(hub.settings.closing or Closing()).day(saturday_of(today) + w * WEEK) for w in (0, 1)}
    return days


def _slots(today: date, deadline_days: Collection[date]) -> Iterator[datetime]:
    for day in (today, today + timedelta(days=1)):
        for clock in _DEADLINE_DAY if day in deadline_days else _DAILY:
            yield datetime.combine(day, clock, EASTERN)
