"""Where a score comes from: each recipe, each seed and the nowcaster."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from pydantic import BaseModel

from tapestry_ops.backtest.replay import Replay, Replayed
from tapestry_ops.backtest.results import NowcastError, Variant
from tapestry_ops.backtest.scores import Headline, summarise
from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.cache import content_key
from tapestry_ops.core.forecast import NOWCAST_WEEKS, Forecast
from tapestry_ops.core.quantiles import values_at
from tapestry_ops.core.weeks import WEEK, season_name, season_of
from tapestry_ops.ensemble.mixing import mix
from tapestry_ops.ensemble.spec import Ensemble
from tapestry_ops.snapshot.snapshot import Snapshot

Mixer = Callable[[Snapshot, Forecast], Floats]


class Parts(BaseModel):
    by_recipe: list[Variant]
    without_recipe: list[Variant]
    by_seed: list[Variant]


def score_parts(replay: Replay, replayed: Replayed) -> Parts:
    """On the tasks that the whole forecast, before the hub's caps."""
    ensemble, seeds, tasks = replay.forecaster.ensemble, replay.forecaster.seeds, replay.tasks
    names = list(ensemble.serving(tasks.grid.geography))
    averaged = ensemble.model_copy(update={"combine": "average"})
    places = tasks.grid.geography.codes

    def variant(name: str, mixer: Mixer) -> Variant:
        grid = replayed.quantiles.copy()
        for day, (source, forecast) in replayed.rounds.items():
            # Adding the whole's zeros leaves out what it left out.
            mixed = mixer(source.snapshot, forecast)[[forecast.locations.index(code) for code in places]]
            grid[tasks.dates.index(day)] *= 0
            grid[tasks.dates.index(day)] += values_at(mixed, np.array(tasks.grid.levels))
        seasons = summarise(tasks.score(grid))
        return Variant(name=name, headline=Headline.of(seasons), seasons=seasons)

    def compute() -> Parts:
        others = {name: [other for other in names if other != name] for name in names}
        return Parts(
            by_recipe=[variant(name, _mixer(averaged, [name])) for name in names],
            without_recipe=[variant(name, _mixer(ensemble, rest)) for name, rest in others.items() if rest],
            by_seed=[
                variant(str(seed), _mixer(ensemble, names, slice(i, i + 1))) for i, seed in enumerate(seeds)
            ],
        )

    keys = [source.key for source, _ in replayed.rounds.values()]
    key = content_key("parts", keys, tasks.dates, tasks.truth, tasks.hub, replayed.quantiles)
    return replay.forecaster.workspace.computed.model(key, Parts, compute)


def _mixer(ensemble: Ensemble, names: Sequence[str], seed: slice = slice(None)) -> Mixer:
    def mixer(snapshot: Snapshot, forecast: Forecast) -> Floats:
        recipes = {
            name: replace(recipe, quantiles=recipe.quantiles[seed]) if len(recipe.quantiles) > 1 else recipe
            for name, recipe in forecast.recipes.items()
            if name in names
        }
        return mix(ensemble, recipes, forecast.weights, snapshot) if recipes else forecast.quantiles * np.nan

    return mixer


def nowcast_errors(replay: Replay, replayed: Replayed) -> list[NowcastError]:
    """Only true reports count: stand-ins and final-value fills have no error to correct."""
    evidence, names = replay.forecaster.evidence, [signal.name for signal in replay.tasks.signals]
    places = replay.tasks.grid.geography.parts
    errors: dict[int, list[Floats]] = defaultdict(list)
    for day, (source, forecast) in replayed.rounds.items():
        if (made := forecast.nowcast) is None:
            continue
        span = day - NOWCAST_WEEKS * WEEK, day - WEEK, places
        reported, final = (
            evidence.as_of(names, instant, *span).values for instant in (source.snapshot.instant, None)
        )
        nowcast = np.moveaxis(made[[forecast.locations.index(code) for code in places]], -1, 0)
        # A recipe with a short lookback has fewer weeks to show.
        weeks = slice(-len(nowcast), None)
        errors[season_of(day)].append(np.abs(np.array([reported[weeks], nowcast]) - final[weeks]))
    found = []
    for column, signal in enumerate(replay.tasks.signals):
        for season, rounds in errors.items():
            for age, (raw, corrected) in enumerate(np.transpose(rounds, (4, 2, 1, 0, 3))[column, ::-1]):
                if (cells := ~np.isnan(raw + corrected)).any():
                    found.append(
                        NowcastError(
                            target=signal.name,
                            season=season_name(season),
                            age=age,
                            cells=cells.sum(),
                            reported=raw[cells].mean(),
                            nowcast=corrected[cells].mean(),
                        )
                    )
    return found
