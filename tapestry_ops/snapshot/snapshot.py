"""A snapshot: a member's only way to data. Nothing is read or screened until it is used, and then once."""

import pickle
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.cache import content_key
from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.geography import Geography
from tapestry_ops.core.panel import Panel
from tapestry_ops.core.signals import BUILT_IN, ILI, POSITIVITY, SIGNALS, Disease, signals_of
from tapestry_ops.core.weeks import WEEK
from tapestry_ops.prepare.chain_ladder import AGES, ROUNDS, expected_revisions, revise
from tapestry_ops.prepare.corrections import Corrections
from tapestry_ops.prepare.late_weeks import extend, released_part
from tapestry_ops.prepare.precedents import Precedents
from tapestry_ops.prepare.screening import Screened, fill_absent, screen
from tapestry_ops.snapshot.evidence import Cutoff, Evidence
from tapestry_ops.snapshot.recent import Recent

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Snapshot(Recent):
    """Everything known at one instant. `View` and `Recent` have the raw series; this prepares them."""

    _alterations: str = ""

    @classmethod
    def of_round(
        cls,
        evidence: Evidence,
        reference_date: date,
        now: datetime | None = None,
        disease: Disease | None = None,
    ) -> "Snapshot":
        """At the round's deadline, or at `now` if that is earlier."""
        deadline = evidence.deadline(reference_date)
        key = disease or evidence.disease, reference_date, min(deadline, now or deadline)
        snapshot: Snapshot = evidence.snapshots.setdefault(key, cls(evidence, *key))
        return snapshot

    @classmethod
    def of_fit(cls, evidence: Evidence, cutoff: Cutoff) -> Self:
        return cls(evidence, evidence.disease, cutoff.last_week + WEEK, cutoff.instant, cutoff)

    def earlier(self, reference_date: date) -> "Snapshot":
        """The snapshot of an earlier round's deadline."""
        if reference_date > self.reference_date:
            raise ValueError(f"{reference_date} is after {self.reference_date}.")
        return self.of_round(self._evidence, reference_date, self.instant, self.disease)

    def weeks_ago(self, weeks: int) -> "Snapshot":
        """That round as it was or, if no release is from its week, today's data cut off there."""
        then = self.earlier(self.reference_date - weeks * WEEK)
        is_archived = then.newest_week == then.last_week
        return (
            then if is_archived else Snapshot(self._evidence, self.disease, then.reference_date, self.instant)
        )

    def replays[T](self, rounds: int, replay: Callable[["Snapshot"], T]) -> dict[int, T]:
        """By weeks ago, what `replay` makes of each of the last rounds. One that fails is left out."""
        found = {}
        for ago in range(1, rounds + 1):
            with suppress(TapestryError):
                if (then := self.weeks_ago(ago)).is_recent:
                    found[ago] = replay(then)
        return found

    def of_disease(self, disease: Disease) -> "Snapshot":
        """The same instant, with another disease's signals."""
        if self.cutoff:
            return replace(self, disease=disease)
        return self.of_round(self._evidence, self.reference_date, self.instant, disease)

    def of_states(self, states: Geography) -> "Snapshot":
        """The same instant, with the CDC's signals for these states in place of a local hub's."""
        evidence, key = self._evidence, (self.disease, self.reference_date, self.instant)
        wider = replace(evidence, signals=signals_of(evidence.disease), geography=states, asked={})
        wider = evidence.snapshots.setdefault(states, wider)
        snapshot: Snapshot = wider.snapshots.setdefault(key, Snapshot(wider, *key))
        return snapshot

    def altered(self, **given: object) -> Self:
        """A copy in which these take the place of `reported`, `screened`, `corrections` and the like."""
        copy = replace(self, _alterations=content_key(self._alterations, pickle.dumps(given)))
        vars(copy).update({"rules": self.rules, "geography": self.geography} | given)
        return copy

    @cached_property
    def corrections(self) -> Corrections:
        if self.protocol == "published":
            return Corrections()
        written, deadline = self._evidence.corrections(), self.deadline(self.reference_date)
        return written.in_force(now) if (now := datetime.now(UTC)) <= deadline else written.before(deadline)

    def table(self) -> "pd.DataFrame":
        """All but FluView, as `target, target_end_date, location, observation`: releases, and nothing else.

        Where a stress test has altered `reported`, its cells take the place of theirs.
        """
        import pandas as pd

        evidence, columns = self._evidence, ["target", "target_end_date", "location"]
        held = dict.fromkeys(r.series for r in evidence.releases if r.series not in (ILI, POSITIVITY))
        frames = [evidence.history(name).to_frame(self.instant) for name in held]
        table = pd.concat(frames, ignore_index=True)
        if self.instant > self.deadline(self.reference_date):  # Today's data, cut back to an earlier round.
            table = table[table.target_end_date <= pd.Timestamp(self.last_week)].reset_index(drop=True)
        if not self._alterations:
            return table
        panel = self.reported
        usual = self.known(panel.series, panel.first_week).values
        week, place, series = at = np.nonzero(~np.isclose(panel.values, usual, equal_nan=True))
        labels = (
            np.array(panel.series)[series],
            np.array(panel.weeks, "M8[ns]")[week],
            np.array(panel.locations)[place],
        )
        changed = pd.DataFrame(dict(zip(columns, labels, strict=True)) | {"observation": panel.values[at]})
        table = pd.concat([table, changed]).drop_duplicates(columns, keep="last").dropna()
        return table.sort_values(columns, ignore_index=True)

    @cached_property
    def screened(self) -> Screened:
        """`reported` with corrections, and estimates for gaps and suspects; the findings, and the doubt."""
        if self.protocol == "published":
            return Screened(self.reported, (), np.ones(self.reported.values.shape[1:]), signals=self.signals)
        released, corrections = released_part(self.reported, self.signals), self.corrections
        shared = corrections, self.geography, self.signals, self._evidence.fill_late
        if self._evidence.screening:
            screened = screen(released, self.coverage, *shared)
        else:
            screened = fill_absent(released, *shared)
        return extend(screened, self.reported, corrections, self.geography)

    @cached_property
    def panel(self) -> Panel:
        """What to forecast from: the screened weeks, revised if the ensemble has `chain_ladder`."""
        if not self._evidence.chain_ladder:
            return self.screened.panel
        rounds = [
            self.released(self.deadline(day), self.reported.series, day - (AGES + 1) * WEEK, day - WEEK)
            for day in (self.reference_date - ago * WEEK for ago in range(ROUNDS, -1, -1))
        ]
        return revise(self.screened.panel, self.reported, expected_revisions(rounds, self.signals))

    @property
    def observed(self) -> Floats:
        """The values of `panel`, without its estimates for weeks that have no report."""
        return np.where(np.isnan(self.reported.values), np.nan, self.panel.values)

    @cached_property
    def precedents(self) -> Precedents:
        return Precedents(self.released, self.known, self.reference_date, self.instant)

    @cached_property
    def digest(self) -> str:
        """Changes with anything that could change what the snapshot gives. It reads only the catalogue."""
        evidence = self._evidence
        dated = {name for name, series in BUILT_IN.items() if series.dated}
        releases = [
            release.id
            for release in evidence.releases
            if release.published <= self.instant
            or release.series not in dated
            or self.protocol == "published"
        ]
        early = {r.series for r in evidence.releases if r.published <= self.instant - 2 * WEEK}
        stand_ins = [self._stand_in(name) for name in SIGNALS if name not in early]
        rounds = [(day, due) for day, due in evidence.deadlines.items() if day < self.reference_date]
        return content_key(
            (self.signals, self.reference_date, self.locations, self.rules.name, self._alterations),
            (
                self.protocol,
                evidence.screening,
                evidence.chain_ladder,
                evidence.fill_late,
                evidence.first_season,
            ),
            (releases, stand_ins, rounds, self.corrections),
            (evidence.retracted_by(self.instant), evidence.archive.series),
        )
