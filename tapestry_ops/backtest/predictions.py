"""A round's prediction, with each recipe's part of it kept in the cache.

Once the members are fitted, running them is most of a backtest's cost. Ensembles that share a recipe share
its predictions too.
"""

from dataclasses import dataclass
from functools import partial

from tapestry_ops.backtest.cache import Cache, content_key
from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.signals import signals_of
from tapestry_ops.engine.forecaster import Forecaster
from tapestry_ops.ensemble.inputs import RoundInputs
from tapestry_ops.ensemble.manifest import Manifest
from tapestry_ops.ensemble.plan import RecipePlan
from tapestry_ops.ensemble.prediction import Prediction, RecipeForecast, combine, forecast_recipe


@dataclass(frozen=True, eq=False)
class Predicted:
    inputs: RoundInputs
    prediction: Prediction
    """Without paths."""
    key: str
    """Names the prediction's content."""


def cached_prediction(
    forecaster: Forecaster, inputs: RoundInputs, manifest: Manifest, fresh: Prediction | None = None
) -> Predicted:
    """What `forecaster.forecast(inputs)` predicts, apart from the paths. `fresh` is that, if at hand."""
    cache, ensemble, screened = Cache.of(forecaster.workspace), forecaster.ensemble, inputs.screened
    keys = {plan.name: _key(plan, manifest, inputs) for plan in forecaster.plan(inputs.round).recipes}
    recipes = {}
    for name, key in keys.items():
        quantiles, nowcasts = cache.arrays(key, partial(_run, forecaster, name, inputs, fresh))
        recipes[name] = RecipeForecast(quantiles, None, nowcasts)
    signals, key = signals_of(ensemble.disease), content_key(ensemble.digest, keys, screened.widening)
    (mixed,) = cache.arrays(
        key, lambda: [combine(ensemble, list(recipes.values()), signals, screened.widening)]
    )
    return Predicted(inputs, Prediction(screened.panel.locations, signals, mixed, recipes), key)


def _run(forecaster: Forecaster, recipe: str, inputs: RoundInputs, fresh: Prediction | None) -> list[Floats]:
    if fresh:
        forecast = fresh.recipes[recipe]
    else:
        members = forecaster.bundle(inputs.round).members[recipe]
        forecast = forecast_recipe(members, inputs.panel, inputs.populations)
    return [forecast.quantiles, forecast.nowcasts]


def _key(plan: RecipePlan, manifest: Manifest, inputs: RoundInputs) -> str:
    panel = inputs.panel
    seen = panel.select([*plan.data.training.signals.series, *plan.recipe.inputs.covariates])
    return content_key(
        [(member.file, member.sha256) for member in manifest.members if member.recipe == plan.name],
        panel.first_week,
        [(code, inputs.populations[code]) for code in panel.locations],
        seen.values,
    )
