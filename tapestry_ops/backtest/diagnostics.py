"""Where a score comes from: each recipe, each seed and the nowcaster."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date

import numpy as np
from pydantic import BaseModel

from tapestry_ops.backtest.cache import Cache, content_key
from tapestry_ops.backtest.predictions import Predicted
from tapestry_ops.backtest.replay import Replay, Replayed
from tapestry_ops.backtest.results import NowcastError, Variant
from tapestry_ops.backtest.scores import Headline, summarise
from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.locations import STATES, STATES_AND_US
from tapestry_ops.core.weeks import WEEK, season_name, season_of
from tapestry_ops.ensemble.prediction import NOWCAST_WEEKS, combine
from tapestry_ops.ensemble.spec import Ensemble


class Parts(BaseModel):
    by_recipe: list[Variant]
    without_recipe: list[Variant]
    by_seed: list[Variant]


def score_parts(replay: Replay, replayed: Replayed) -> Parts:
    """On the tasks that the whole forecast, before the hub's caps."""
    ensemble, seeds, tasks = replay.forecaster.ensemble, replay.forecaster.seeds, replay.tasks
    names, averaged = list(ensemble.recipes), ensemble.model_copy(update={"combine": "average"})

    def variant(name: str, mix: Callable[[Predicted], Floats]) -> Variant:
        grid = replayed.quantiles.copy()
        for day, predicted in replayed.rounds.items():
            # Adding the whole's zeros leaves out what it left out.
            grid[tasks.dates.index(day)] *= 0
            grid[tasks.dates.index(day)] += mix(predicted)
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

    keys = [predicted.key for predicted in replayed.rounds.values()]
    key = content_key("parts", keys, tasks.dates, tasks.truth, tasks.hub, replayed.quantiles)
    return Cache.of(replay.forecaster.workspace).model(key, Parts, compute)


def _mixer(
    ensemble: Ensemble, names: Sequence[str], members: slice = slice(None)
) -> Callable[[Predicted], Floats]:
    ensemble = ensemble.model_copy(update={"recipes": {name: ensemble.recipes[name] for name in names}})

    def mix(predicted: Predicted) -> Floats:
        prediction = predicted.prediction
        chosen = [prediction.recipes[name] for name in names]
        recipes = [replace(recipe, quantiles=recipe.quantiles[members]) for recipe in chosen]
        mixed = combine(ensemble, recipes, prediction.signals, predicted.inputs.screened.widening)
        return mixed[[prediction.locations.index(code) for code in STATES_AND_US]]

    return mix


def nowcast_errors(replay: Replay, replayed: Replayed) -> list[NowcastError]:
    """Only true reports count: stand-ins and final-value fills have no error to correct."""
    history = replay.forecaster.evidence.history
    errors: dict[int, list[Floats]] = defaultdict(list)
    for day, predicted in replayed.rounds.items():
        prediction, span = predicted.prediction, _nowcast_span(day)
        names = [signal.name for signal in prediction.signals]
        reported, final = (
            history.as_of(instant, *span, STATES).select(names).values
            for instant in (predicted.inputs.round.deadline, None)
        )
        nowcast = np.moveaxis(prediction.nowcast[[prediction.locations.index(c) for c in STATES]], -1, 0)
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


def _nowcast_span(reference_date: date) -> tuple[date, date]:
    return reference_date - NOWCAST_WEEKS * WEEK, reference_date - WEEK
