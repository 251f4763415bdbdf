"""One ensemble on one hub's data. `run`, `forecast`, `backtest` and Python all call `Forecaster.forecast`."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime
from functools import cache, cached_property, partial
from pathlib import Path

from tapestry_ops.core.choices import Output, Protocol
from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.forecast import Forecast, Note
from tapestry_ops.core.locations import UNITED_STATES
from tapestry_ops.core.signals import KINDS, signals_of
from tapestry_ops.engine.checks import refuse_absurd, too_old
from tapestry_ops.ensemble.bundle import Bundle, BundleStore
from tapestry_ops.ensemble.fitting import Compute, run_jobs
from tapestry_ops.ensemble.plan import Plan
from tapestry_ops.ensemble.prediction import Predictor
from tapestry_ops.ensemble.spec import Ensemble
from tapestry_ops.prepare.corrections import Corrections
from tapestry_ops.snapshot.evidence import Cutoff, Evidence
from tapestry_ops.snapshot.snapshot import Snapshot
from tapestry_ops.workspace.fluview import ensure_fluview
from tapestry_ops.workspace.models import hub_for
from tapestry_ops.workspace.settings import Settings
from tapestry_ops.workspace.workspace import Hub, Workspace


class Forecaster:
    """It reads the archive and the corrections once, so make a new one after a fetch.

    A round is named by its reference date throughout.
    """

    def __init__(
        self,
        workspace: Workspace,
        hub: Hub,
        ensemble: Ensemble,
        seeds: Sequence[int] | None = None,
        protocol: Protocol = "prospective",
    ):
        self.hub = hub_for(workspace, ensemble, hub.name)
        self.workspace, self.ensemble, self.protocol = workspace, ensemble, protocol
        self.seeds = tuple(seeds or ensemble.seeds)
        self.store = BundleStore(workspace.bundles)
        self._plans: dict[Cutoff, Plan] = {}
        self._predictor: Predictor | None = None

    def forecast(
        self,
        snapshot: Snapshot,
        outputs: Sequence[Output] = KINDS,
        bundle: Bundle | None = None,
        cached: bool = False,
    ) -> Forecast:
        """Forecast a round, check the result and lay it out as the hub's rows.

        The bundle is the season's, fitted first if need be, unless one is given. With `cached`, members do
        not run again on data that they have seen, unless an output needs their paths.
        """
        from tapestry_ops.outputs.table import NEED_PATHS, lay_out

        self.require_data(snapshot)
        predictor = self.predictor(bundle or self.bundle(snapshot.reference_date))
        forecast = predictor.forecast(snapshot, not cached or bool(set(outputs) & set(NEED_PATHS)), cached)
        refuse_absurd(forecast, snapshot)
        notes = [Note("model", text) for text in predictor.bundle.manifest.notes]
        return lay_out(replace(forecast, notes=(*notes, *forecast.notes)), snapshot, outputs)

    def can_use(self, snapshot: Snapshot) -> bool:
        """A network that sees no recent week would forecast next to nothing, with confidence."""
        return snapshot.is_recent or all(recipe.takes_old_data for recipe in self.ensemble.recipes.values())

    def require_data(self, snapshot: Snapshot) -> None:
        if not self.can_use(snapshot):
            raise too_old(snapshot)

    def snapshot(self, day: date, now: datetime | None = None) -> Snapshot:
        return Snapshot.of_round(self.evidence, day, now)

    @cached_property
    def evidence(self) -> Evidence:
        hub, ensemble, workspace = self.hub, self.ensemble, self.workspace
        if ensemble.needs_fluview:
            with suppress(TapestryError):  # A fitted bundle does without it, and a fit says what it lacks.
                ensure_fluview(workspace)
        return Evidence(
            workspace.archive,
            hub.repository,
            hub.disease,
            signals_of(hub.disease) if hub.is_cdc else hub.series,
            UNITED_STATES.select(ensemble.locations) if hub.is_cdc else hub.geography,
            {r.reference_date: r.data_cutoff(datetime.now(UTC)) for r in hub.rounds.all()},
            ensemble.first_season,
            cache(partial(_corrections, workspace.corrections)),
            self.protocol,
            workspace.settings.screening,
            ensemble.chain_ladder,
            ensemble.fill_late,
            {} if hub.is_cdc else hub.repository.profile.locations,
        )

    def predictor(self, bundle: Bundle) -> Predictor:
        """The last one is kept, with the members that it has read."""
        if self._predictor is None or self._predictor.bundle.manifest != bundle.manifest:
            self._predictor = Predictor(self.ensemble, bundle, self.workspace.computed)
        return self._predictor

    def plan(self, day: date) -> Plan:
        """What a fit for the round would be today."""
        if (cutoff := self.evidence.cutoff(day)) not in self._plans:
            if self.ensemble.needs_fluview:
                ensure_fluview(self.workspace)
            snapshot = Snapshot.of_fit(self.evidence, cutoff)
            self._plans[cutoff] = Plan.make(self.ensemble, self.hub.name, snapshot, self.seeds)
        return self._plans[cutoff]

    def bundles(self, day: date) -> list[Bundle]:
        """Those that saw nothing after the round's deadline, the latest season's first."""
        season, deadline = self.evidence.season_serving(day), self.evidence.deadline(day)
        found = self.store.bundles(self.ensemble, self.hub.name, self.seeds)
        return [b for b in found if b.manifest.season <= season and b.manifest.known_by <= deadline]

    def serving(self, day: date) -> Bundle | None:
        """The season's bundle, whatever has been imported or upgraded since it was fitted."""
        season = self.evidence.season_serving(day)
        return next((b for b in self.bundles(day) if b.manifest.season == season and b.is_whole), None)

    def bundle(self, day: date, refit: bool = False) -> Bundle:
        """The season's bundle. It is fitted if there is none, or if `refit` asks for today's plan."""
        if not refit and (serving := self.serving(day)):
            return serving
        plan, season = self.plan(day), self.evidence.season_serving(day)
        if self.store.missing([plan]):  # A member that is fitted again may differ in its last digits.
            self.store.path_of(plan).unlink(missing_ok=True)
        self.fit([plan])
        others = self.store.bundles(self.ensemble, self.hub.name, self.seeds) if refit else []
        return self.store.record(plan, [other for other in others if other.manifest.season == season])

    def fit(self, plans: Sequence[Plan]) -> None:
        """Fit whatever members the plans lack. Safe to kill and to repeat."""
        run_jobs(self.store.missing(plans), _compute(self.workspace.settings))

    def seconds_to_train(self, day: date) -> float:
        """A rough estimate for CPUs, and 0 once every member is fitted."""
        costs = [] if self.serving(day) else [job.cost() for job in self.store.missing([self.plan(day)])]
        return max([sum(costs) / self.workspace.settings.workers, *costs])


def _compute(settings: Settings) -> Compute:
    if (slurm := settings.slurm) is None:
        return Compute(settings.device, settings.workers)
    chosen = {
        "partition": slurm.partition,
        "gpus_per_node": slurm.gpus,
        "additional_parameters": slurm.parameters,
    }
    parameters = {"time": slurm.minutes} | {k: v for k, v in chosen.items() if v}
    return Compute(settings.device, slurm=parameters, wait_minutes=slurm.patience)


def _corrections(path: Path) -> Corrections:
    if not path.exists():  # As a rule there is none, and `submit` then needs no pandas.
        return Corrections()
    from tapestry_ops.prepare.corrections_file import read_corrections

    return read_corrections(path)
