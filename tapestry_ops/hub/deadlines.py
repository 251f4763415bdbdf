"""When a hub closes: its usual day and hour, and the extensions that its configuration's history shows.

A hub extends a deadline by editing one setting that all its rounds share, and edits it back days later. So
which round an edit was meant for has to be read from when it was made, and how long it stayed in force.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import NamedTuple, Self

from tapestry_ops.core.weeks import EASTERN, WEEK, deadline_on, usual_deadline
from tapestry_ops.hub.config import HubConfig

_DAYS = ("saturday", "friday", "thursday", "wednesday", "tuesday", "monday", "sunday")


@dataclass(frozen=True)
class Closing:
    """A day of the round's Sunday-to-Saturday week, and an hour in New York. The default is the CDC's."""

    days_before: int = 3
    clock: time = time(23)

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"([a-z]{3,})[ ,]+([01]?\d|2[0-3]):([0-5]\d)", text.strip().lower())
        days = [number for number, name in enumerate(_DAYS) if match and name.startswith(match[1])]
        if not match or not days:
            raise ValueError('Give a day and a 24-hour Eastern time, like "Wednesday 20:00"')
        return cls(days[0], time(int(match[2]), int(match[3])))

    def day(self, reference_date: date) -> date:
        return reference_date - timedelta(days=self.days_before)

    def on(self, day: date) -> datetime:
        return datetime.combine(day, self.clock, EASTERN)


class Rules(NamedTuple):
    """One version of the hub's configuration, and when it took force."""

    since: datetime
    config: HubConfig


def plain_day(reference_date: date, history: Sequence[Rules]) -> date:
    """Wednesday, unless the version in force that day closes the round sooner."""
    usual = usual_deadline(reference_date)
    listing = [rules for rules in history if reference_date in rules.config.reference_dates]
    in_force = next((rules for rules in reversed(listing) if rules.since <= usual), listing[0])
    return min(usual.date(), in_force.config.window(reference_date)[1])


class LaterDay(NamedTuple):
    day: date
    is_own: bool
    """Whether the edit can only have been meant for this round. Otherwise it may be left from the last."""


def later_day(reference_date: date, history: Sequence[Rules], tip_counts: bool) -> LaterDay | None:
    """The latest day, after the usual one, that was the deadline by a version in force on that very day.

    An edit made over a week after the usual deadline was not meant for this round. With `tip_counts`, the
    newest version is taken to stay in force.
    """
    usual, found = usual_deadline(reference_date), []
    before, edited = None, usual
    for rules, successor in zip(history, [*history[1:], None], strict=True):
        if rules.since > usual + WEEK or reference_date not in rules.config.reference_dates:
            continue
        opens, day = rules.config.window(reference_date)
        if day != before:
            edited = rules.since if before else rules.since - 2 * WEEK  # A first listing is no edit.
        before = day
        lasted = day <= successor.since.astimezone(EASTERN).date() if successor else tip_counts
        if day > usual.date() and rules.since <= deadline_on(day) and lasted:
            in_its_week = edited.astimezone(EASTERN).date() >= opens
            found.append(LaterDay(day, in_its_week and edited > deadline_on(day - WEEK)))
    return max(found, default=None)
