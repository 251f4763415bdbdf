"""One ensemble on one hub's data. `forecast`, `run` and `backtest` all go through this."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property

import numpy as np

from tapestry_ops.core.errors import UsageError
from tapestry_ops.core.weeks import EASTERN, WEEK, deadline_on, saturday_of
from tapestry_ops.ensemble.bundle import Bundle, BundleStore
from tapestry_ops.ensemble.evidence import Evidence, Fit, Protocol, RoundData
from tapestry_ops.ensemble.fitting import Compute
from tapestry_ops.ensemble.inputs import RoundInputs
from tapestry_ops.ensemble.manifest import Manifest
from tapestry_ops.ensemble.plan import Plan
from tapestry_ops.ensemble.prediction import Prediction, predict
from tapestry_ops.ensemble.spec import Ensemble
from tapestry_ops.hub.populations import read_populations
from tapestry_ops.hub.rounds import Round
from tapestry_ops.prepare.corrections import Corrections, read_corrections
from tapestry_ops.prepare.late_weeks import extend, released_part
from tapestry_ops.prepare.screening import Screened, fill_absent, screen
from tapestry_ops.workspace.fetch import ensure_fluview
from tapestry_ops.workspace.settings import Settings
from tapestry_ops.workspace.workspace import Hub, Workspace


@dataclass(frozen=True, eq=False)
class RoundForecast:
    inputs: RoundInputs
    prediction: Prediction
    manifest: Manifest


class Forecaster:
    """It reads the archive once, so make a new one after a fetch."""

    def __init__(
        self,
        workspace: Workspace,
        hub: Hub,
        ensemble: Ensemble,
        seeds: Sequence[int] | None = None,
        protocol: Protocol = "prospective",
    ):
        if ensemble.disease != hub.disease:
            raise UsageError(
                f"{ensemble.name} forecasts {ensemble.disease}, and the hub {hub.name} takes {hub.disease}. "
                "Choose another ensemble or hub."
            )
        self.workspace, self.hub, self.ensemble, self.protocol = workspace, hub, ensemble, protocol
        self.seeds = tuple(seeds or ensemble.seeds)
        self.store = BundleStore(workspace.bundles)
        self._plans: dict[Fit, Plan] = {}
        self._opened: Bundle | None = None

    @cached_property
    def evidence(self) -> Evidence:
        rounds = self.hub.rounds.all()
        return Evidence(self.workspace.archive, self.ensemble, {r.reference_date: r.deadline for r in rounds})

    def round_of_week(self, day: date | None) -> Round:
        """For training, which may well come before the hub lists the season's rounds. Default: this week."""
        reference_date = saturday_of(day or datetime.now(EASTERN).date())
        return Round(
            reference_date, deadline_on(reference_date - WEEK), self.evidence.deadline(reference_date)
        )

    def plan(self, round_: Round) -> Plan:
        fit = self.evidence.fit_for(round_.reference_date, self.protocol)
        if fit not in self._plans:
            if self.ensemble.needs_fluview:
                ensure_fluview(self.workspace)
            populations = read_populations(self.hub.repository.snapshot(fit.cutoff))
            self._plans[fit] = Plan.make(self.evidence, fit, self.seeds, populations)
        return self._plans[fit]

    def seconds_to_train(self, round_: Round) -> float:
        """A rough estimate for CPUs, and 0 once every member is fitted."""
        costs = [job.cost() for job in self.store.missing([self.plan(round_)])]
        return max([sum(costs) / self.workspace.settings.workers, *costs])

    def train(self, rounds: Sequence[Round]) -> None:
        """Fit whatever these rounds' bundles lack."""
        plans = dict.fromkeys(self.plan(round_) for round_ in rounds)
        self.store.fit(list(plans), _compute(self.workspace.settings))

    def bundle(self, round_: Round) -> Bundle:
        """The round's bundle, which is trained first if need be."""
        plan = self.plan(round_)
        if self._opened is None or self._opened.manifest.id != plan.id:
            self.train([round_])
            self._opened = self.store.open(plan)
        return self._opened

    def inputs(
        self,
        round_: Round,
        now: datetime | None = None,
        data: RoundData | None = None,
        corrections: Corrections | None = None,
    ) -> RoundInputs:
        """The round's screened inputs. `data` and `corrections` stand in for the workspace's own."""
        instant = min(round_.deadline, now or round_.deadline)
        data = data or self.evidence.round_data(round_.reference_date, self.protocol, now)
        if self.protocol == "published":
            corrections, screened = (
                Corrections(),
                Screened(data.panel, (), np.ones((len(data.panel.locations), 2))),
            )
        else:
            if corrections is None:
                corrections = read_corrections(self.workspace.corrections).before(round_.deadline)
            released = released_part(data.panel)
            screened = (
                screen(released, data.coverage, corrections)
                if self.workspace.settings.screening
                else fill_absent(released, corrections)
            )
            screened = extend(screened, data.panel, corrections)
        rules = self.hub.repository.snapshot(instant)
        return RoundInputs(round_, data, screened, corrections, rules, read_populations(rules))

    def forecast(self, inputs: RoundInputs, bundle: Bundle | None = None) -> RoundForecast:
        inputs.require_recent()
        bundle, screened = bundle or self.bundle(inputs.round), inputs.screened
        prediction = predict(self.ensemble, bundle, inputs.panel, inputs.populations, screened.widening)
        return RoundForecast(inputs, prediction, bundle.manifest)


def _compute(settings: Settings) -> Compute:
    if (slurm := settings.slurm) is None:
        return Compute(settings.device, settings.workers)
    chosen = {
        "partition": slurm.partition,
        "gpus_per_node": slurm.gpus,
        "additional_parameters": slurm.parameters,
    }
    parameters = {"time": slurm.minutes} | {k: v for k, v in chosen.items() if v}
    return Compute(settings.device, slurm=parameters, wait_minutes=slurm.wait_minutes or slurm.minutes + 120)
