"""The best forecast that an entry can have now.

The data's rungs are both signals (from either feed), one alone, and older weeks. The model's are its own
bundle, the last good one, and a baseline. A forecast on a lower rung of either is marked as a fallback.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.engine.files import Source, Written, write_forecast
from tapestry_ops.engine.forecaster import Forecaster
from tapestry_ops.engine.split import Split
from tapestry_ops.ensemble.spec import load_ensemble
from tapestry_ops.members.own.recipes import Program
from tapestry_ops.prepare.corrections import Corrections
from tapestry_ops.snapshot.snapshot import Snapshot
from tapestry_ops.weekly.entry import Entry
from tapestry_ops.weekly.extended import split_of, stands_as_sent
from tapestry_ops.weekly.faults import explain
from tapestry_ops.weekly.fits import ends_in_time
from tapestry_ops.weekly.records import Stage, eastern
from tapestry_ops.weekly.timetable import FALLBACK_LEAD

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class NotYet:
    stage: Stage
    reason: str


class Ladder:
    def __init__(self, entry: Entry, forecaster: Forecaster, now: datetime) -> None:
        self.entry, self.forecaster, self.now = entry, forecaster, now
        self.day, self.deadline = entry.round.reference_date, entry.round.next_deadline(now)
        self.is_near = now >= self.deadline - FALLBACK_LEAD
        self.errors: list[str] = []
        """Why higher rungs gave way."""
        self._old = entry.provenance()
        self._split = Split()

    def climb(self) -> Written | NotYet | None:
        """Write the entry's file, unless something better is worth waiting for. None if it is up to date."""
        if stands_as_sent(self.entry):
            return NotYet("waiting", "it stays as sent, unless `extensions` confirms the hub's extension")
        snapshot, ignored = self._snapshot()
        if self._is_unchanged(snapshot) and self._has_recovered(snapshot):
            self._old = None
        if self._is_unchanged(snapshot) and self.entry.page.exists():
            return None
        if shortfall(snapshot, self._split) and not self.is_near:
            until = eastern(self.deadline - FALLBACK_LEAD)
            return NotYet("waiting", f"{missing(snapshot)}; it falls back on {until}")
        if snapshot.is_recent and not self.is_near and self._is_fit_in_time():
            return NotYet("fitting", f"{self.forecaster.ensemble.name} has no bundle for this round yet")
        return self._first_rung(
            snapshot,
            ignored,
            lambda source: (
                None if self._gave(source) and self.entry.page.exists() else self.entry.write(source)
            ),
        )

    def would_give(self) -> str:
        """The SHA-256 of the file that the present data, corrections, rules and bundles give."""

        def derive(source: Source) -> str:
            if self._old and self._gave(source):
                return self._old.file_sha256
            with TemporaryDirectory(prefix="tapestry-") as folder:
                return write_forecast(source, self.entry.model, Path(folder), "trial").provenance.file_sha256

        snapshot, ignored = self._snapshot()
        if self._old and self._is_unchanged(snapshot):
            return self._old.file_sha256
        try:
            return self._first_rung(snapshot, ignored, derive)
        except TapestryError as error:
            raise TapestryError(" ".join([*self.errors, str(error)])) from None

    def _snapshot(self) -> tuple[Snapshot, str | None]:
        snapshot = self.forecaster.snapshot(self.day, self.now)
        self._split = split_of(self.entry, snapshot, self.now)
        try:
            _ = snapshot.corrections
        except TapestryError as error:
            if not self.is_near or self._keeps_its_file():
                raise
            self._note(error)
            return snapshot.altered(
                corrections=Corrections()
            ), "without the corrections file, which cannot be read"
        return snapshot, None

    def _is_unchanged(self, snapshot: Snapshot) -> bool:
        """The usual case between releases, which is told without reading any data."""
        bundle = self.forecaster.serving(self.day)
        return bundle is not None and self._gave(Source(self.forecaster, snapshot, bundle, None, self._split))

    def _has_recovered(self, snapshot: Snapshot) -> bool:
        """Whether a team's program that the file lacks would run now, as after installing a library."""
        for name, recipe in self.entry.model.ensemble.recipes.items():
            if isinstance(recipe, Program) and self._old and name not in self._old.weights:
                with suppress(Exception):
                    return bool(recipe.predict((), snapshot))
        return False

    def _gave(self, source: Source) -> bool:
        old, wanted = self._old, (source.key, self.entry.model.outputs, source.fallback)
        return old is not None and (old.inputs_sha256, old.outputs, old.fallback) == wanted

    def _keeps_its_file(self) -> bool:
        """The ensemble's own forecast is better than a fallback on newer inputs, unless it can't be sent."""
        old, ensemble = self._old, self.entry.model.ensemble
        if not (old and old.bundle and old.bundle.ensemble_hash == ensemble.digest) or old.fallback:
            return False
        return not self.is_near or bool(self.entry.receipts() or self.entry.sha256_in_hub())

    def _is_fit_in_time(self) -> bool:
        try:
            seconds = self.forecaster.seconds_to_train(self.day)
        except Exception as error:
            self._note(error)
            return False
        return seconds > 0 and ends_in_time(seconds, self.now, self.deadline)

    def _first_rung[T](self, snapshot: Snapshot, ignored: str | None, use: Callable[[Source], T]) -> T:
        for source in self._rungs(snapshot, [ignored, shortfall(snapshot, self._split)]):
            try:
                return use(source)
            except Exception as error:
                self._note(error)
        raise TapestryError("No new forecast could be made.")

    def _rungs(self, snapshot: Snapshot, reasons: list[str | None]) -> Iterator[Source]:
        def joined(last: str | None) -> str | None:
            return "; ".join(filter(None, [*reasons, last])) or None

        forecaster, day = self.forecaster, self.day
        if forecaster.can_use(snapshot):
            try:
                if forecaster.seconds_to_train(day) == 0:
                    forecaster.bundle(day)  # Only writes the manifest, if a killed fit left none.
            except Exception as error:
                self._note(error)
            for bundle in forecaster.bundles(day):
                is_own = bundle.manifest.season == forecaster.evidence.season_serving(day)
                older = f"the last good bundle, fitted on data of {bundle.manifest.cutoff:%Y-%m-%d}"
                yield Source(forecaster, snapshot, bundle, joined(None if is_own else older), self._split)
        if not self._keeps_its_file():
            flat = Forecaster(forecaster.workspace, forecaster.hub, load_ensemble("baseline"))
            bundle = flat.store.unrecorded(flat.plan(day))
            yield Source(flat, snapshot, bundle, joined("a simple baseline"), self._split)

    def _note(self, error: Exception) -> None:
        if (text := explain(error)) not in self.errors:
            self.errors.append(text)


def missing(snapshot: Snapshot) -> str:
    return f"the week ending {snapshot.last_week} is not out for {' or '.join(snapshot.late)}"


def shortfall(snapshot: Snapshot, split: Split) -> str | None:
    """Which rung of the data a forecast from the snapshot is on, unless it is the top one."""
    if all(split.concerns(name, snapshot.signals) for name in snapshot.late):
        return None
    if snapshot.newest_week != snapshot.last_week:
        return f"older data, which end on {snapshot.newest_week}"
    alone = "ED" if snapshot.late[0] == snapshot.signals[0].name else "admissions"
    return f"{alone} alone, as {missing(snapshot)}"
