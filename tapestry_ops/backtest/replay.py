"""Replaying past rounds through the code that makes the weekly forecast."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date

from tapestry_ops.backtest.tasks import Tasks
from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.choices import Output
from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.forecast import Forecast
from tapestry_ops.core.signals import KINDS
from tapestry_ops.engine.files import Source
from tapestry_ops.engine.forecaster import Forecaster
from tapestry_ops.ensemble.bundle import Bundle
from tapestry_ops.hub.config import rules_in
from tapestry_ops.hub.repository import TASKS
from tapestry_ops.snapshot.snapshot import Snapshot

log = logging.getLogger(__name__)

Alteration = Callable[[Snapshot], Snapshot]
Writer = Callable[[Snapshot, Forecast], Forecast]
"""It returns what the file holds."""


@dataclass(frozen=True, eq=False)
class Replayed:
    quantiles: Floats
    """As submitted, on the grid of the tasks."""
    rounds: dict[date, tuple[Source, Forecast]] = field(default_factory=dict)
    """Without the forecasts' paths and rows, which are large."""
    missing: dict[date, str] = field(default_factory=dict)
    notes: dict[str, list[date]] = field(default_factory=dict)
    """Each with the rounds that it applies to."""


class Replay:
    """Making one fits whatever the tasks' rounds lack, with today's code, whichever bundles are serving."""

    def __init__(self, forecaster: Forecaster, tasks: Tasks):
        self.forecaster, self.tasks = forecaster, tasks
        self._snapshots: dict[date, Snapshot] = {}
        self._missing: dict[date, str] = {}
        self._listed_late: list[date] = []
        for day in tasks.dates:
            self._prepare(day)
        if not self._snapshots:
            raise TapestryError(f"No round can be forecast. {self._missing[tasks.dates[-1]]}")
        plans = list(dict.fromkeys(map(forecaster.plan, self._snapshots)))
        forecaster.fit(plans)
        self.bundles = {plan: forecaster.store.unrecorded(plan) for plan in plans}
        """Oldest first."""

    def run(
        self, outputs: Sequence[Output] = KINDS, alter: Alteration | None = None, write: Writer | None = None
    ) -> Replayed:
        """A round that could not have been submitted on its day is missing, with the reason."""
        result = Replayed(self.tasks.grid.empty(len(self.tasks.dates)), missing=dict(self._missing))
        for count, (day, snapshot) in enumerate(self._snapshots.items(), 1):
            snapshot, bundle = alter(snapshot) if alter else snapshot, self.bundles[self.forecaster.plan(day)]
            try:
                forecast = self.forecaster.forecast(snapshot, outputs, bundle, cached=True)
                forecast = write(snapshot, forecast) if write else forecast
            except TapestryError as error:
                result.missing[day] = str(error)
                continue
            result.quantiles[self.tasks.dates.index(day)] = self.tasks.grid.arrange(forecast.to_frame())
            recipes = {name: replace(recipe, paths=None) for name, recipe in forecast.recipes.items()}
            result.rounds[day] = (
                Source(self.forecaster, snapshot, bundle),
                replace(forecast, recipes=recipes, rows=None),
            )
            for note in (*self._notes(day, bundle), *(note.text for note in forecast.notes)):
                result.notes.setdefault(note, []).append(day)
            if write and count % 10 == 0:
                log.info("Replayed %d of %d rounds", count, len(self._snapshots))
        return result

    def _notes(self, day: date, bundle: Bundle) -> Iterator[str]:
        if bundle.manifest.trained_on_stand_ins:
            yield "trained on ED stand-ins"
        if day in self._listed_late:
            yield "the hub listed the round after its deadline"

    def _prepare(self, day: date) -> None:
        snapshot = self.forecaster.snapshot(day)
        _ = snapshot.corrections  # If they cannot be read, that is no fault of one round.
        try:
            self.forecaster.require_data(snapshot)
            self.forecaster.plan(day)
            self._snapshots[day] = (
                snapshot
                if day in rules_in(snapshot.rules).reference_dates
                else self._with_later_rules(snapshot)
            )
        except TapestryError as error:
            self._missing[day] = str(error)

    def _with_later_rules(self, snapshot: Snapshot) -> Snapshot:
        """For a round that the hub listed late. Only the layout of the file looks ahead."""
        repository = self.forecaster.hub.repository
        later = [version.time for version in repository.versions(TASKS) if version.time > snapshot.instant]
        for rules in repository.snapshots(later):
            if snapshot.reference_date in rules_in(rules).reference_dates:
                self._listed_late.append(snapshot.reference_date)
                return snapshot.altered(rules=rules)
        raise TapestryError(f"No version of the hub's {TASKS} from then on lists this round.")
