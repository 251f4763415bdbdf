"""Rounds and their deadlines.

A hub extends a deadline by editing one setting that all its rounds share, and later edits it back. So which
round an edit was meant for has to be read from when the edit was in force.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time
from functools import lru_cache
from pathlib import Path
from types import MappingProxyType

from tapestry_ops.core.errors import TapestryError, UsageError
from tapestry_ops.core.weeks import EASTERN, WEEK, deadline_on, saturday_of, usual_deadline
from tapestry_ops.hub.config import HubConfig
from tapestry_ops.hub.repository import TASKS, HubRepository

Extensions = Mapping[date, date]
"""The last day to submit, by reference date. It overrules what the hub's history shows."""

_NONE: Extensions = MappingProxyType({})
_PRESUMED = {("flu", date(2024, 4, 13)): date(2024, 4, 11)}
"""Extensions that left no trace in the configuration: that week's data came on the Thursday."""


@dataclass(frozen=True)
class Round:
    reference_date: date
    opens: datetime
    deadline: datetime


@dataclass(frozen=True)
class _Rules:
    """One version of the hub's configuration, and when it took force."""

    since: datetime
    config: HubConfig


def all_rounds(repository: HubRepository, extensions: Extensions = _NONE) -> list[Round]:
    """The rounds that the hub lists, and those of earlier seasons that it once listed, in order."""
    history = _rules_history(repository)
    _, last_seen = repository.tip()
    rounds = []
    for reference_date, config in sorted(_listings(history).items()):
        first_day, _ = config.window(reference_date)
        opens = datetime.combine(first_day, time(), EASTERN)
        last_day = (
            extensions.get(reference_date)
            or _PRESUMED.get((repository.disease, reference_date))
            or _extended_day(reference_date, history, tip_counts=opens <= last_seen + WEEK)
            or _plain_day(reference_date, history)
        )
        rounds.append(Round(reference_date, opens, deadline_on(last_day)))
    return rounds


def find_round(repository: HubRepository, day: date, extensions: Extensions = _NONE) -> Round:
    """The round of the Sunday-to-Saturday week that holds `day`."""
    wanted = saturday_of(day)
    rounds = {round_.reference_date: round_ for round_ in all_rounds(repository, extensions)}
    if wanted in rounds:
        return rounds[wanted]
    before = max((listed for listed in rounds if listed < wanted), default=None)
    after = min((listed for listed in rounds if listed > wanted), default=None)
    nearest = " or ".join(str(listed) for listed in (before, after) if listed)
    advice = [f"Try the nearest: {nearest}."] if nearest else []
    advice += [] if after else ["If a new season has been announced, fetch the hub again."]
    raise UsageError(" ".join([f"The hub has no round in the week ending {wanted}.", *advice]))


def open_rounds(repository: HubRepository, now: datetime, extensions: Extensions = _NONE) -> list[Round]:
    """The rounds that take submissions now. An extension can keep one open beside the next."""
    return [round_ for round_ in all_rounds(repository, extensions) if round_.opens <= now <= round_.deadline]


def next_round(repository: HubRepository, now: datetime, extensions: Extensions = _NONE) -> Round | None:
    """The round whose deadline comes next, whether or not it has opened."""
    coming = [round_ for round_ in all_rounds(repository, extensions) if now <= round_.deadline]
    return min(coming, key=lambda round_: round_.deadline, default=None)


def _rules_history(repository: HubRepository) -> list[_Rules]:
    """Every version that can be read. One that cannot leaves its predecessor in force."""
    times = sorted({version.time for version in repository.versions(TASKS)})
    history = []
    for since, folder in zip(times, repository.snapshots(times), strict=True):
        with suppress(TapestryError):
            history.append(_Rules(since, _load_snapshot(folder)))
    if not history:
        HubConfig.load(repository.path)
        raise TapestryError(f"{repository.path} has no readable {TASKS} in any commit. Commit the file.")
    return history


@lru_cache(maxsize=256)
def _load_snapshot(folder: Path) -> HubConfig:
    """A snapshot is named by its content, so it can be remembered."""
    return HubConfig.load(folder)


def _listings(history: Sequence[_Rules]) -> dict[date, HubConfig]:
    """The newest version that lists each round. One dropped from among those still listed was cancelled."""
    listings: dict[date, HubConfig] = {}
    for rules in reversed(history):
        earliest = min(listings, default=date.max)
        listings |= {day: rules.config for day in rules.config.reference_dates if day < earliest}
    return listings


def _extended_day(reference_date: date, history: Sequence[_Rules], tip_counts: bool) -> date | None:
    """The latest day, after the usual one, that was the deadline by a version in force on that very day.

    An edit made over a week after the usual deadline was not meant for this round. The newest version is
    taken to stay in force, but only for rounds that open within a week of the hub's newest commit.
    """
    usual = usual_deadline(reference_date)
    days = []
    for rules, successor in zip(history, [*history[1:], None], strict=True):
        if rules.since > usual + WEEK or reference_date not in rules.config.reference_dates:
            continue
        _, day = rules.config.window(reference_date)
        lasted = day <= successor.since.astimezone(EASTERN).date() if successor else tip_counts
        if day > usual.date() and rules.since <= deadline_on(day) and lasted:
            days.append(day)
    return max(days, default=None)


def _plain_day(reference_date: date, history: Sequence[_Rules]) -> date:
    """Wednesday, unless the version in force that day closes the round sooner."""
    usual = usual_deadline(reference_date)
    listing = [rules for rules in history if reference_date in rules.config.reference_dates]
    in_force = next((rules for rules in reversed(listing) if rules.since <= usual), listing[0])
    return min(usual.date(), in_force.config.window(reference_date)[1])
