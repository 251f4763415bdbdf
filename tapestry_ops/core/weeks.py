"""Weeks, seasons and deadlines. A week is named by its Saturday, and a season by the year it starts in."""

import re
from datetime import date, datetime, time, timedelta
from functools import cache
from zoneinfo import ZoneInfo

from epiweeks import Week

from tapestry_ops.core.errors import UsageError

EASTERN = ZoneInfo("America/New_York")
WEEK = timedelta(days=7)
HORIZONS = (0, 1, 2, 3)


def saturday_of(day: date) -> date:
    """The end of the Sunday-to-Saturday week that holds `day`: for a Wednesday, its reference date."""
    return day + timedelta(days=(5 - day.weekday()) % 7)


def weeks_between(first: date, last: date) -> list[date]:
    """Every Saturday from `first` to `last`, both included."""
    return [first + i * WEEK for i in range((last - first).days // 7 + 1)]


def deadline_on(day: date) -> datetime:
    """23:00 Eastern: when submissions close, and when a release dated only by its day counts as known."""
    return datetime.combine(day, time(23), EASTERN)


def usual_deadline(reference_date: date) -> datetime:
    return deadline_on(reference_date - timedelta(days=3))


@cache
def season_start(season: int) -> date:
    """The Saturday of MMWR week 31."""
    start: date = Week(season, 31).enddate()
    return start


def season_of(week: date) -> int:
    return week.year if week >= season_start(week.year) else week.year - 1


def season_position(week: date) -> int:
    """Weeks since the season's first, which is 0."""
    return (week - season_start(season_of(week))).days // 7


def season_name(season: int) -> str:
    return f"{season}-{(season + 1) % 100:02d}"


def parse_season(name: str) -> int:
    match = re.fullmatch(r"(\d{4})[-/\u2013](\d{2}|\d{4})", name.strip())
    if not match or not str(int(match[1]) + 1).endswith(match[2]):
        raise UsageError(f"{name!r} is not a season. Write it like 2025-26.")
    return int(match[1])
