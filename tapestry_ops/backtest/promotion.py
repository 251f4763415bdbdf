"""Putting an ensemble behind one of the team's model names, and taking that back."""

from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Self

from tapestry_ops.backtest.gate import Gate, full_backtest
from tapestry_ops.backtest.summary import describe_differences
from tapestry_ops.backtest.tasks import Tasks
from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.weeks import EASTERN, WEEK, saturday_of, usual_deadline
from tapestry_ops.engine.forecaster import Forecaster
from tapestry_ops.ensemble.spec import Ensemble
from tapestry_ops.members.own.recipes import Program
from tapestry_ops.workspace.models import Model, ensemble_of, model_for, models_of
from tapestry_ops.workspace.promotions import Switch, read_switches, record, standing
from tapestry_ops.workspace.workspace import Hub, Workspace


@dataclass(frozen=True, eq=False)
class Assessment:
    candidate: Ensemble
    gate: Gate
    unready: str | None
    """Why the candidate could not forecast the first round as it was backtested. Nothing overrides this."""

    def __str__(self) -> str:
        gate = self.gate
        sides = [f"{side}: {label}" for side, label in zip(("New", "Current"), gate.backtests, strict=False)]
        verdict = f"Gate: {self.candidate.name} {'is refused' if gate.objections else 'passes'}."
        table = describe_differences(gate.differences, "New", "Current")
        return "\n".join(filter(None, [*sides, table, verdict, *gate.objections]))


@dataclass(frozen=True)
class Seat:
    """A model name in a hub, with the ensemble that it has for the first round that can still change."""

    workspace: Workspace
    hub: Hub
    model: Model
    first_round: date

    @classmethod
    def find(cls, workspace: Workspace, hub: Hub, name: str | None) -> Self:
        """The model of that name, or else the first that is not a shadow."""
        models = models_of(workspace, hub, date.max)
        first = next((model for model in models if not model.shadow), models[0])
        model = first if name is None else model_for(workspace, hub, date.max, None, name)
        return cls(workspace, hub, model, first_free_round(workspace, hub, model, datetime.now(UTC)))

    def assess(self, candidate: Ensemble) -> Assessment:
        if candidate.key == self.model.ensemble.key:
            raise TapestryError(
                f"{self.model.id} already has {self.model.ensemble.name}, with these very recipes and seeds. "
                "Give --model to promote it behind another name."
            )
        tasks = Tasks.load(self.workspace, self.hub)
        backtest = full_backtest(self.workspace, self.hub, candidate, tasks)
        try:
            gate = Gate.judge(backtest, full_backtest(self.workspace, self.hub, self.model.ensemble, tasks))
        except TapestryError as error:
            objection = f"There is nothing to compare it with. {error}"
            gate = Gate(backtests=[backtest.results.label], differences=[], objections=[objection])
        return Assessment(candidate, gate, self._unready(candidate, backtest.results.covariates))

    def promote(self, assessment: Assessment, override: str | None = None) -> None:
        if assessment.gate.objections and not override:
            raise TapestryError(
                f"{self.model.id} keeps {self.model.ensemble.name}. "
                'To switch anyway, give --override "REASON".'
            )
        if assessment.unready:
            raise TapestryError(assessment.unready)
        gate = assessment.gate.model_dump(mode="json")
        promoted = {"action": "promote", "ensemble": assessment.candidate, "override": override, "gate": gate}
        recipes = assessment.candidate.recipes.items()
        self._record(promoted | {"sources": {n: r.source for n, r in recipes if isinstance(r, Program)}})

    def earlier_ensemble(self) -> Ensemble:
        """What a rollback would bring back."""
        promoted = standing(read_switches(self.workspace), self.hub, self.model.name, date.max)
        if not promoted:
            raise TapestryError(
                f"{self.model.id} has {self.model.ensemble.name} from the settings, so there is no "
                "promotion to roll back. Give --model for another model, or edit tapestry.toml."
            )
        return ensemble_of(self.workspace, self.hub, self.model.name, promoted[:-1])

    def roll_back(self) -> None:
        self.earlier_ensemble()
        self._record({"action": "rollback"})

    def untrained(self, ensemble: Ensemble) -> str | None:
        forecaster = Forecaster(self.workspace, self.hub, ensemble)
        if not forecaster.seconds_to_train(self.first_round):
            return None
        return (
            f"{ensemble.name} has no fitted bundle for the round of {self.first_round}. "
            f"Run `tapestry-ops train {ensemble.name} --date {self.first_round} --hub {self.hub.name}`."
        )

    def _unready(self, candidate: Ensemble, tested: tuple[str, ...]) -> str | None:
        forecaster = Forecaster(self.workspace, self.hub, candidate)
        serving = forecaster.serving(self.first_round)
        used = serving.manifest.covariates if serving else forecaster.plan(self.first_round).covariates
        if differing := sorted(set(used) ^ set(tested)):
            return (
                f"The bundle and the backtest of {candidate.name} differ in whether they have "
                f"{' and '.join(differing)}. Run `tapestry-ops backtest {candidate.name}` again, "
                "or `train --refit`."
            )
        return self.untrained(candidate)

    def _record(self, what: dict[str, object]) -> None:
        where = {
            "hub": self.hub.name,
            "model": self.model.name,
            "first_round": self.first_round,
            "setting": self.hub.settings.models[self.model.name].ensemble,
            "replaces": self.model.ensemble.name,
        }
        record(self.workspace, Switch.model_validate(where | what))


def first_free_round(workspace: Workspace, hub: Hub, model: Model, now: datetime) -> date:
    """The next deadline's week, listed by the hub or not, but after every round that has its file."""
    week = saturday_of(now.astimezone(EASTERN).date())
    rounds = hub.rounds.all()
    coming = {round_.reference_date for round_ in rounds if now <= round_.deadline}
    coming.add(week if now <= usual_deadline(week) else week + WEEK)
    made = [
        day + WEEK
        for day in coming
        if day <= week + WEEK
        and (
            model.file_in(workspace.submissions(hub), day).exists()
            or hub.repository.holds(model.file_in(Path(), day)) is not None
        )
    ]
    switched = [s.first_round for s in read_switches(workspace) if (s.hub, s.model) == (hub.name, model.name)]
    return max([min(coming), *made, *switched])
