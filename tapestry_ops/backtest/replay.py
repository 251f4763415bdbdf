"""Replaying past rounds through the code that makes the weekly forecast."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path

from tapestry_ops.backtest.predictions import Predicted, cached_prediction
from tapestry_ops.backtest.tasks import Tasks
from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.signals import KINDS
from tapestry_ops.engine.forecaster import Forecaster
from tapestry_ops.ensemble.inputs import RoundInputs
from tapestry_ops.ensemble.manifest import Manifest
from tapestry_ops.ensemble.plan import Plan
from tapestry_ops.hub.config import HubConfig
from tapestry_ops.hub.repository import TASKS
from tapestry_ops.hub.rounds import Round
from tapestry_ops.outputs.table import NEED_PATHS, Table, submission_table
from tapestry_ops.workspace.settings import Output

log = logging.getLogger(__name__)

Alteration = Callable[[Forecaster, RoundInputs], RoundInputs]
Writer = Callable[[RoundInputs, Table], None]


@dataclass(frozen=True, eq=False)
class Replayed:
    quantiles: Floats
    """As submitted, on the grid of the tasks."""
    rounds: dict[date, Predicted] = field(default_factory=dict)
    missing: dict[date, str] = field(default_factory=dict)
    notes: dict[str, list[date]] = field(default_factory=dict)
    """Each with the rounds that it applies to."""


class Replay:
    """Making one fits whatever the tasks' rounds lack."""

    def __init__(self, forecaster: Forecaster, tasks: Tasks):
        self.forecaster, self.tasks = forecaster, tasks
        self._inputs: dict[date, RoundInputs] = {}
        self._missing: dict[date, str] = {}
        self._listed_late: list[date] = []
        self._listed: dict[Path, tuple[date, ...]] = {}
        for day in tasks.dates:
            self._prepare(forecaster.round_of_week(day))
        if not self._inputs:
            raise TapestryError(f"No round can be forecast. {self._missing[tasks.dates[-1]]}")
        forecaster.train([inputs.round for inputs in self._inputs.values()])
        plans = dict.fromkeys(forecaster.plan(inputs.round) for inputs in self._inputs.values())
        self.manifests: dict[str, Manifest] = {plan.id: _manifest(forecaster, plan) for plan in plans}
        """By id, oldest first."""

    def run(
        self, outputs: Sequence[Output] = KINDS, alter: Alteration | None = None, write: Writer | None = None
    ) -> Replayed:
        """A round that could not have been submitted on its day is missing, with the reason."""
        grid = self.tasks.grid.empty(len(self.tasks.dates))
        result = Replayed(grid, missing=dict(self._missing))
        for count, (day, inputs) in enumerate(self._inputs.items(), 1):
            if alter:
                inputs = replace(alter(self.forecaster, inputs), rules=inputs.rules)
            try:
                inputs.require_recent()
            except TapestryError as error:
                result.missing[day] = str(error)
                continue
            manifest = self.manifests[self.forecaster.plan(inputs.round).id]
            fresh = self.forecaster.forecast(inputs).prediction if set(outputs) & set(NEED_PATHS) else None
            predicted = cached_prediction(self.forecaster, inputs, manifest, fresh)
            try:
                table = submission_table(inputs, fresh or predicted.prediction, outputs)
                if write:
                    write(inputs, table)
            except TapestryError as error:
                result.missing[day] = str(error)
                continue
            grid[self.tasks.dates.index(day)] = self.tasks.grid.arrange(table.rows)
            result.rounds[day] = predicted
            for note in (*self._notes(day, manifest), *table.notes):
                result.notes.setdefault(note, []).append(day)
            if write and count % 10 == 0:
                log.info("Replayed %d of %d rounds", count, len(self._inputs))
        return result

    def _notes(self, day: date, manifest: Manifest) -> Iterator[str]:
        yield from manifest.notes
        if manifest.trained_on_stand_ins:
            yield "trained on ED stand-ins"
        if day in self._listed_late:
            yield "the hub listed the round after its deadline"

    def _prepare(self, round_: Round) -> None:
        forecaster, day = self.forecaster, round_.reference_date
        inputs = forecaster.inputs(round_)
        try:
            inputs.require_recent()
            forecaster.plan(round_)
            self._inputs[day] = inputs if self._lists(inputs.rules, day) else self._with_later_rules(inputs)
        except TapestryError as error:
            self._missing[day] = str(error)

    def _lists(self, rules: Path, day: date) -> bool:
        if rules not in self._listed:
            self._listed[rules] = HubConfig.load(rules).reference_dates
        return day in self._listed[rules]

    def _with_later_rules(self, inputs: RoundInputs) -> RoundInputs:
        """For a round that the hub listed late. Only the layout of the file looks ahead."""
        repository, round_ = self.forecaster.hub.repository, inputs.round
        later = [version.time for version in repository.versions(TASKS) if version.time > round_.deadline]
        for rules in repository.snapshots(later):
            if self._lists(rules, round_.reference_date):
                self._listed_late.append(round_.reference_date)
                return replace(inputs, rules=rules)
        raise TapestryError(f"No version of the hub's {TASKS} from then on lists this round.")


def _manifest(forecaster: Forecaster, plan: Plan) -> Manifest:
    """Without loading the members, which cached predictions don't need."""
    readable = (found for found in forecaster.store.manifests(plan.ensemble) if found.id == plan.id)
    return next(readable, None) or forecaster.store.open(plan).manifest
