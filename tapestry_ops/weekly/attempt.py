"""One pass over every hub: fetch, then forecast and send whatever is due. No failure stops the rest."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime

from tapestry_ops.core.weeks import EASTERN, WEEK, saturday_of, usual_deadline
from tapestry_ops.engine.files import Written
from tapestry_ops.engine.forecaster import Forecaster
from tapestry_ops.ensemble.spec import Ensemble
from tapestry_ops.hub.git import is_remote
from tapestry_ops.hub.rounds import Round
from tapestry_ops.weekly.entry import Entry
from tapestry_ops.weekly.faults import explain
from tapestry_ops.weekly.fits import PendingFit
from tapestry_ops.weekly.ladder import Ladder, NotYet
from tapestry_ops.weekly.records import RoundState
from tapestry_ops.weekly.seasons import no_round_open, winter_alarm
from tapestry_ops.weekly.send import keep_up_to_date, send
from tapestry_ops.weekly.timetable import FALLBACK_LEAD
from tapestry_ops.workspace.fetch import fetch
from tapestry_ops.workspace.workspace import Hub, Workspace

log = logging.getLogger(__name__)

_AUTUMN = (10, 11)


@dataclass
class Attempt:
    workspace: Workspace
    dry_run: bool = False
    states: list[RoundState] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problems: list[tuple[str, str]] = field(default_factory=list)
    """What failed outside any one entry, and why."""
    fits: dict[str, PendingFit] = field(default_factory=dict)
    """By the hub and the plan."""
    _unfetched: dict[str, str] = field(default_factory=dict)
    _made: list[tuple[Entry, Written | None]] = field(default_factory=list)
    _forecasters: dict[tuple[str, str, str], Forecaster] = field(default_factory=dict)

    def go(self) -> None:
        self._fetch(list(self.workspace.hubs.values()))
        for hub in self.workspace.hubs.values():
            with self.guarded(hub.name):
                self._serve(hub)
        for entry, written in self._made:  # Last of all, so that no page delays a submission.
            if written:
                entry.draw(written)
            self.notes += [f"review: {entry.page}"] if entry.page.exists() else []

    @contextmanager
    def guarded(self, subject: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if (problem := (subject, explain(error))) not in self.problems:
                self.problems.append(problem)

    def _fetch(self, hubs: Sequence[Hub]) -> None:
        try:
            report = fetch(self.workspace, hubs)
        except Exception as error:
            if len(hubs) == 1:
                self._unfetched[hubs[0].name] = explain(error)
                log.warning("%s: %s", hubs[0].name, self._unfetched[hubs[0].name])
            else:
                for hub in hubs:
                    self._fetch([hub])
            return
        for outcome in report.outcomes:
            if outcome.source in report.unserved:
                self._unfetched[outcome.source] = str(outcome.error)
            if outcome.error or outcome.archived.added or outcome.archived.quarantined:
                log.info("%s", outcome)

    def _serve(self, hub: Hub) -> None:
        now, rounds = datetime.now(UTC), hub.rounds.all()
        coming = sorted((r for r in rounds if now <= r.deadline), key=lambda r: r.deadline)
        opened = [round_ for round_ in coming if round_.opens <= now]
        if opened and hub.name in self._unfetched:  # Off season, an outage is nobody's concern.
            self.problems.append((hub.name, self._unfetched[hub.name]))
        if alarm := winter_alarm(coming, now):
            self.problems.append((hub.name, alarm))
        elif not opened:
            self.notes.append(f"{hub.name}: {no_round_open(coming)}")
        for round_ in opened:
            for entry in self._entries(hub, round_):
                self._record(entry, self._advance(entry))
        for round_ in (r for r in rounds if r.deadline < now < r.deadline + WEEK and not self.dry_run):
            for entry in self._entries(hub, round_):
                if (old := RoundState.read(entry.state_file)) and old.stage != "done":
                    self._record(entry, entry.state())
        ahead = coming[: len(opened) + 1] or _unannounced(now)
        for round_ in ahead:
            for entry in self._entries(hub, round_):
                self._plan_fit(entry, ahead[0].next_deadline(now), now)

    def _entries(self, hub: Hub, round_: Round) -> list[Entry]:
        entries = []
        for name in hub.settings.models:
            with self.guarded(f"{hub.name} {name}"):
                entries.append(Entry.of(self.workspace, hub, name, round_, self.dry_run))
        return entries

    def _forecaster(self, hub: Hub, ensemble: Ensemble) -> Forecaster:
        key = hub.name, ensemble.name, ensemble.digest
        return self._forecasters.setdefault(key, Forecaster(self.workspace, hub, ensemble))

    def _advance(self, entry: Entry) -> RoundState:
        ladder = Ladder(entry, self._forecaster(entry.hub, entry.model.ensemble), datetime.now(UTC))
        outcome: Written | NotYet | None = NotYet("failed", "")
        try:
            outcome = ladder.climb()
        except Exception as error:
            ladder.errors.append(explain(error))
        if not isinstance(outcome, NotYet):
            self._made.append((entry, outcome))
        try:
            self._send(entry, ladder, is_made=not isinstance(outcome, NotYet))
        except Exception as error:
            ladder.errors.append(f"It was not sent. {explain(error)}")
        why_not = outcome if isinstance(outcome, NotYet) else NotYet("failed", "")
        return entry.state(why_not.stage, why_not.reason, " ".join(ladder.errors) or None)

    def _send(self, entry: Entry, ladder: Ladder, is_made: bool) -> None:
        """As far as the settings let `run` send by itself."""
        settings = self.workspace.settings
        left_to_another_node = settings.offline and is_remote(entry.hub.settings.fork or "")
        if self.dry_run or not settings.send.automatic or left_to_another_node:
            return
        state = entry.state()
        is_near = ladder.now >= state.deadline - FALLBACK_LEAD
        sent_from_elsewhere = entry.sha256_in_hub() is not None and not entry.receipts()
        if state.withheld or sent_from_elsewhere:
            return
        if state.stage == "sent":
            keep_up_to_date(entry)
        elif (
            state.stage in ("ready", "pushed")
            and (is_near or (is_made and not state.needs_look))
            and (not state.fallback or (settings.send.fallbacks and is_near))
        ):
            send(entry, ladder.forecaster)

    def _record(self, entry: Entry, state: RoundState) -> None:
        self.states.append(state)
        if not self.dry_run:
            with self.guarded(entry.hub.name):
                state.write(entry.state_file)

    def _plan_fit(self, entry: Entry, deadline: datetime, now: datetime) -> None:
        forecaster = self._forecaster(entry.hub, entry.model.ensemble)
        with self.guarded(f"{entry.hub.name} {entry.model.name}"):
            day = entry.round.reference_date
            if forecaster.evidence.cutoff(day).instant <= now and forecaster.seconds_to_train(day):
                pending = PendingFit(forecaster, day, deadline, entry.model.shadow)
                self.fits.setdefault(f"{entry.hub.name} {forecaster.plan(day).id}", pending)


def _unannounced(now: datetime) -> list[Round]:
    """In autumn a hub may list its first round only days before, so the fit does not wait for that."""
    day = saturday_of(now.astimezone(EASTERN).date()) + WEEK
    return [Round(day, usual_deadline(day - WEEK), usual_deadline(day))] if now.month in _AUTUMN else []
