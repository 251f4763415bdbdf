"""When `run` is due. All times are New York's, whatever the machine's are."""

from collections.abc import Collection, Iterator
from datetime import date, datetime, time, timedelta

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.weeks import EASTERN
from tapestry_ops.workspace.workspace import Workspace

FALLBACK_LEAD = timedelta(hours=4)
"""19:00: after the latest Wednesday release on record (17:47), and early enough for a person to step in."""
LAST_CALL = timedelta(hours=1)
TICK_MINUTES = 15

_DAILY = (time(9), time(15))
_DEADLINE_DAY = tuple(time(hour, minute) for hour in range(9, 23) for minute in range(0, 60, TICK_MINUTES))
_WEDNESDAY = 2


def next_attempt(after: datetime, deadline_days: Collection[date]) -> datetime:
    return next(slot for slot in _slots(after.astimezone(EASTERN).date(), deadline_days) if slot > after)


def deadline_days(workspace: Workspace, now: datetime) -> set[date]:
    """For a hub that cannot be read, the coming Wednesday is presumed to be one."""
    today, days = now.astimezone(EASTERN).date(), set[date]()
    for hub in workspace.hubs.values():
        try:
            days |= {r.deadline.date() for r in hub.rounds.all()}
        except (TapestryError, OSError):
            days.add(today + timedelta(days=(_WEDNESDAY - today.weekday()) % 7))
    return days


def _slots(today: date, deadline_days: Collection[date]) -> Iterator[datetime]:
    for day in (today, today + timedelta(days=1)):
        for clock in _DEADLINE_DAY if day in deadline_days else _DAILY:
            yield datetime.combine(day, clock, EASTERN)
