"""A whole backtest: replay, score and write."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd

from tapestry_ops.backtest.artificial import artificial_scores
from tapestry_ops.backtest.diagnostics import nowcast_errors, score_parts
from tapestry_ops.backtest.differences import against_hub
from tapestry_ops.backtest.forecast_files import ForecastFiles
from tapestry_ops.backtest.other_targets import score_other_targets
from tapestry_ops.backtest.ranking import Field, score_rivals
from tapestry_ops.backtest.replay import Replay, Replayed
from tapestry_ops.backtest.results import Results, quantile_columns, write_results
from tapestry_ops.backtest.scores import Headline, Score, summarise
from tapestry_ops.backtest.stress import stress_scores
from tapestry_ops.backtest.tasks import Tasks, hub_baseline_id, hub_ensemble_id, spoilt_rounds
from tapestry_ops.backtest.verification import verify_stored
from tapestry_ops.core.choices import FLUSIGHT_ONLY, Output, Protocol
from tapestry_ops.core.errors import TapestryError, UsageError
from tapestry_ops.core.signals import KINDS
from tapestry_ops.core.weeks import season_name, season_of, season_start
from tapestry_ops.engine.forecaster import Forecaster
from tapestry_ops.ensemble.prediction import forecasting_code
from tapestry_ops.ensemble.spec import MIXING_VERSION, Ensemble
from tapestry_ops.workspace.models import hub_for, trial_model
from tapestry_ops.workspace.workspace import Hub, Workspace


@dataclass(frozen=True)
class Backtest:
    workspace: Workspace
    ensemble: Ensemble
    protocol: Protocol = "prospective"
    seasons: Collection[int] = ()
    """Default: all that can be scored."""
    seeds: Sequence[int] = ()
    """Default: the ensemble's `backtest_seeds`."""
    hub: str | None = None
    """Default: the first that the ensemble can serve."""

    @property
    def folder(self) -> Path:
        """A trial with fewer seeds or seasons never replaces a full backtest."""
        seeds = [] if self._seeds == self.ensemble.backtest_seeds else ["seeds", *map(str, self._seeds[:5])]
        hub = [self._hub.name] if self.ensemble.disease == "any" else []
        parts = [
            self.ensemble.name,
            *hub,
            self.protocol,
            *map(season_name, sorted(set(self.seasons))),
            *seeds,
        ]
        return self.workspace.backtests / "-".join(parts)

    def replay(self) -> Replay:
        tasks = Tasks.load(self.workspace, self._hub, self.seasons)
        return Replay(Forecaster(self.workspace, self._hub, self.ensemble, self._seeds, self.protocol), tasks)

    def scores(self) -> list[Score]:
        """By target and season, without files or diagnostics. `Headline.of` gives the three figures."""
        replay = self.replay()
        return summarise(replay.tasks.score(replay.run().quantiles))

    def run(
        self,
        out: Path | None = None,
        outputs: Sequence[Output] = KINDS,
        stress: bool = False,
        rank: bool = True,
    ) -> Results:
        """Write to `out`. The scores are also kept in `folder`, where `compare` and `promote` look."""
        out = out or self.folder
        if out.resolve().is_relative_to((self.workspace.root / "submissions").resolve()):
            raise UsageError(f"{out} is kept for submissions. Give another --out, or none.")
        out.mkdir(parents=True, exist_ok=True)
        replay, files = self.replay(), ForecastFiles(out, trial_model(self.workspace, self.ensemble).id)
        replayed = replay.run(outputs, write=files.write)
        if not replayed.rounds:
            raise TapestryError(f"No round can be forecast. {replayed.missing[max(replayed.missing)]}")
        files.remove_earlier()
        table = replay.tasks.score(replayed.quantiles)
        results = self._results(replay, replayed, table, outputs, rank)
        if self.protocol == "published":
            verification = verify_stored(self.ensemble, results, self.workspace.backtests)
            results = results.model_copy(update={"verification": verification})
        table = _with_quantiles(table, replay.tasks, replayed)
        if set(outputs) & set(FLUSIGHT_ONLY):
            other = score_other_targets(replay.forecaster.hub.repository, files.folder)
            results = results.model_copy(update={"other_targets": other})
        if stress:
            extra = {"stress": stress_scores(replay, replayed), "artificial": artificial_scores(replay)}
            results = results.model_copy(update=extra)
        for folder in {out.resolve(), self.folder.resolve()}:
            write_results(folder, results, table)
        if out.resolve() != self.folder.resolve():
            ForecastFiles(self.folder, "").remove_earlier()
        return results

    @property
    def _hub(self) -> Hub:
        return hub_for(self.workspace, self.ensemble, self.hub)

    @property
    def _seeds(self) -> tuple[int, ...]:
        return tuple(self.seeds or self.ensemble.backtest_seeds)

    def _results(
        self, replay: Replay, replayed: Replayed, table: pd.DataFrame, outputs: Sequence[Output], rank: bool
    ) -> Results:
        hub, tasks = replay.forecaster.hub, replay.tasks
        rivals, unread = score_rivals(self.workspace, hub, tasks) if rank else ({}, [])
        field = Field(table, rivals, hub_baseline_id(hub))
        by_season = field.scores()
        stand_ins: Counter[str] = Counter()
        for day, (source, _) in replayed.rounds.items():
            stand_ins[season_name(season_of(day))] += source.snapshot.stand_in_cells
        return Results(
            hub=hub.name,
            ensemble=self.ensemble.name,
            ensemble_hash=self.ensemble.key,
            model_version=MIXING_VERSION,
            version=version("tapestry-ops"),
            made=datetime.now(UTC),
            protocol=self.protocol,
            seeds=self._seeds,
            seasons=tasks.seasons,
            outputs=tuple(outputs),
            reference=hub_ensemble_id(hub),
            covariates=[*replay.bundles.values()][-1].manifest.covariates,
            absent_covariates=_absent_covariates(replayed),
            code=forecasting_code(),
            screening=self.workspace.settings.screening and self.protocol == "prospective",
            corrections=tuple(
                f"{c.entered:%Y-%m-%d} {c.action} {c.location} {c.week} {'/'.join(c.series)}"
                + f" {c.value:g}" * (c.action == "set")
                for c in replayed.rounds[max(replayed.rounds)][0].snapshot.corrections.entries
                if any(signal.name in c.series for signal in tasks.signals)
            ),
            unproven=tuple(name for name, r in self.ensemble.recipes.items() if not r.proves_inputs),
            rounds=len(replayed.rounds),
            missing_rounds=dict(sorted(replayed.missing.items())),
            tasks_without_truth=tasks.without_truth,
            stand_in_cells=stand_ins,
            notes=(
                *_absences(self.ensemble, replayed),
                *(f"{_span(days)}: {note}" for note, days in replayed.notes.items()),
                *spoilt_rounds(self.workspace, hub, tasks.seasons),
                *unread,
            ),
            headline=Headline.of(by_season),
            against_hub=against_hub(table),
            by_season=by_season,
            by_horizon=field.scores("horizon"),
            by_month=field.scores("month"),
            by_location=field.scores("location"),
            **dict(score_parts(replay, replayed)),
            nowcast=nowcast_errors(replay, replayed),
            rankings=field.rankings(),
        )


def _absent_covariates(replayed: Replayed) -> tuple[str, ...]:
    """Those that a bundle was fitted without, or that have no value in a season."""
    sources = {day: source for day, (source, _) in replayed.rounds.items()}
    absent = {name for source in sources.values() for name in source.bundle.manifest.absent_covariates}
    for season, last in {season_of(day): source for day, source in sources.items()}.items():
        names, first = last.bundle.manifest.covariates, season_start(season)
        absent |= {name for name in names if np.isnan(last.snapshot.known([name], first).values).all()}
    return tuple(sorted(absent))


def _absences(ensemble: Ensemble, replayed: Replayed) -> Iterator[str]:
    for name, recipe in ensemble.recipes.items():
        served = [
            made for source, made in replayed.rounds.values() if recipe.serves(source.snapshot.geography)
        ]
        if count := sum(name not in made.weights for made in served):
            yield f"The recipe {name} was left out of {count} of {len(replayed.rounds)} rounds"


def _span(days: Sequence[date]) -> str:
    return f"{len(days)} rounds from {days[0]} to {days[-1]}" if len(days) > 1 else str(days[0])


def _with_quantiles(table: pd.DataFrame, tasks: Tasks, replayed: Replayed) -> pd.DataFrame:
    own = pd.DataFrame(replayed.quantiles[tasks.offered], columns=quantile_columns(tasks.grid.levels))
    return pd.concat(
        [
            table,
            own,
            pd.DataFrame(tasks.hub[tasks.offered], columns=quantile_columns(tasks.grid.levels, "hub_")),
        ],
        axis=1,
    )
