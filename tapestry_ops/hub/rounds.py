"""A hub's rounds, and when each opens and closes."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time
from typing import Literal, NamedTuple

from tapestry_ops.core.errors import TapestryError, UsageError
from tapestry_ops.core.signals import KINDS, Kind
from tapestry_ops.core.weeks import EASTERN, WEEK, saturday_of, usual_deadline
from tapestry_ops.hub.config import HubConfig, rules_in
from tapestry_ops.hub.deadlines import Closing, Rules, later_day, plain_day
from tapestry_ops.hub.repository import TASKS, HubRepository

_PRESUMED = {("flu", date(2024, 4, 13)): date(2024, 4, 11)}
"""Extensions that left no trace in the configuration: that week's data came on the Thursday."""


class Extension(NamedTuple):
    usual: datetime
    """When the round would have closed."""
    source: Literal["settings", "hub", "left over"]
    """The hub's configuration cannot say which targets it means, and may be left from the round before."""


@dataclass(frozen=True)
class Round:
    reference_date: date
    opens: datetime
    deadline: datetime
    """When the last of its targets closes."""
    earlier: tuple[tuple[Kind, datetime], ...] = ()
    """The kinds of target that close before the others, and when."""
    extension: Extension | None = None

    def deadline_of(self, kind: Kind) -> datetime:
        return dict(self.earlier).get(kind, self.deadline)

    def data_cutoff(self, now: datetime) -> datetime:
        """Once it has closed, its first deadline: a replay makes all targets from the same data."""
        return self.deadline if now <= self.deadline else min(map(self.deadline_of, KINDS))

    def next_deadline(self, now: datetime, is_split: bool = False) -> datetime:
        """The first that has not passed, or else the last. With `is_split`, the usual one counts too."""
        usual = [self.extension.usual] if is_split and self.extension else []
        return min(
            (when for when in (*usual, *dict(self.earlier).values()) if now <= when), default=self.deadline
        )


@dataclass(frozen=True)
class Rounds:
    """The rounds that a hub lists, and those of earlier seasons that it once listed."""

    repository: HubRepository
    extensions: Mapping[date, date | Mapping[Kind, date]] = field(default_factory=dict)
    """The last day to submit, for all targets or for some, by reference date. It overrules the hub."""
    closing: Closing | None = None
    """When every round closes, for a hub whose configuration does not say so truly."""

    def all(self, now: datetime | None = None) -> list[Round]:
        """In order, with the deadlines to work to at `now`, which is the present unless given.

        An extension that may be left over from the round before can be taken back at any moment. So it
        counts only once the usual deadline has passed with it still in force.
        """
        history, (_, last_seen) = _rules_history(self.repository), self.repository.tip()
        now, rounds = now or datetime.now(UTC), []
        for reference_date, config in sorted(_listings(history).items()):
            opens = datetime.combine(config.window(reference_date)[0], time(), EASTERN)
            usual = last = (
                self.closing.day(reference_date) if self.closing else plain_day(reference_date, history)
            )
            is_own = True
            if self.closing is None:
                found = later_day(reference_date, history, tip_counts=opens <= last_seen + WEEK)
                if found and (found.is_own or now > usual_deadline(reference_date)):
                    last, is_own = found
                last = _PRESUMED.get((self.repository.disease or "", reference_date), last)
            rounds.append(self._round(reference_date, opens, usual, last, is_own))
        return rounds

    def find(self, day: date) -> Round:
        """The round of the Sunday-to-Saturday week that holds `day`."""
        wanted = saturday_of(day)
        rounds = {round_.reference_date: round_ for round_ in self.all()}
        if wanted in rounds:
            return rounds[wanted]
        before = max((listed for listed in rounds if listed < wanted), default=None)
        after = min((listed for listed in rounds if listed > wanted), default=None)
        nearest = " or ".join(str(listed) for listed in (before, after) if listed)
        advice = [f"Try the nearest: {nearest}."] if nearest else []
        advice += [] if after else ["If a new season has been announced, fetch the hub again."]
        raise UsageError(" ".join([f"The hub has no round in the week ending {wanted}.", *advice]))

    def open_at(self, now: datetime) -> list[Round]:
        """The rounds that take submissions. An extension can keep one open beside the next."""
        return [round_ for round_ in self.all(now) if round_.opens <= now <= round_.deadline]

    def next_after(self, now: datetime) -> Round | None:
        """The round whose deadline comes next, whether or not it has opened."""
        coming = [round_ for round_ in self.all(now) if now <= round_.deadline]
        return min(coming, key=lambda round_: round_.deadline, default=None)

    def _round(self, reference_date: date, opens: datetime, usual: date, last: date, is_own: bool) -> Round:
        stated, closing = self.extensions.get(reference_date, last), self.closing or Closing()
        days = {kind: stated if isinstance(stated, date) else stated.get(kind, usual) for kind in KINDS}
        last = max(days.values())
        earlier = tuple((kind, closing.on(day)) for kind, day in days.items() if day < last)
        extended = Extension(
            closing.on(usual),
            "settings" if reference_date in self.extensions else "hub" if is_own else "left over",
        )
        return Round(reference_date, opens, closing.on(last), earlier, extended if last > usual else None)


def _rules_history(repository: HubRepository) -> list[Rules]:
    """Every version that can be read. One that cannot leaves its predecessor in force."""
    times = sorted({version.time for version in repository.versions(TASKS)})
    history = []
    for since, folder in zip(times, repository.snapshots(times), strict=True):
        with suppress(TapestryError):
            history.append(Rules(since, rules_in(folder)))
    if not history:
        HubConfig.load(repository.path)
        raise TapestryError(f"{repository.path} has no readable {TASKS} in any commit. Commit the file.")
    return history


def _listings(history: Sequence[Rules]) -> dict[date, HubConfig]:
    """The newest version that lists each round. One dropped from among those still listed was cancelled."""
    listings: dict[date, HubConfig] = {}
    for rules in reversed(history):
        earliest = min(listings, default=date.max)
        listings |= {day: rules.config for day in rules.config.reference_dates if day < earliest}
    return listings
