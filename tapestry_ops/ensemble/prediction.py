"""A bundle's forecast from one round's inputs."""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.panel import Panel
from tapestry_ops.core.quantiles import average, mixture, round_half_up, stretch_tails, widen_for_doubt
from tapestry_ops.core.signals import SIGNALS, Signal
from tapestry_ops.ensemble.bundle import Bundle
from tapestry_ops.ensemble.spec import Ensemble
from tapestry_ops.members.neural.member import Member
from tapestry_ops.members.neural.reporting.episodes import Episodes

NOWCAST_WEEKS = 8
_ED_STRETCH = 0.5
"""Of an ensemble's `tail_stretch`. The networks are nearer the truth about ED's tails."""


@dataclass(frozen=True, eq=False)
class RecipeForecast:
    """What one recipe's members say. The first axis is the member."""

    quantiles: Floats
    """`[member, location, signal, horizon, level]`"""
    paths: Floats | None
    """`[member, location, signal, horizon, draw]`, from a sampled head."""
    nowcasts: Floats
    """`[member, location, signal, week]`: the newest `NOWCAST_WEEKS`, corrected."""


@dataclass(frozen=True, eq=False)
class Prediction:
    locations: tuple[str, ...]
    signals: tuple[Signal, ...]
    quantiles: Floats
    """`[location, signal, horizon, level]`, with counts rounded."""
    recipes: dict[str, RecipeForecast]

    @property
    def nowcast(self) -> Floats:
        """`[location, signal, week]`: the members' mean correction of the newest `NOWCAST_WEEKS`."""
        return average(np.concatenate([recipe.nowcasts for recipe in self.recipes.values()]))


def predict(
    ensemble: Ensemble, bundle: Bundle, inputs: Panel, populations: Mapping[str, float], widening: Floats
) -> Prediction:
    """`inputs` ends at the newest context week. `widening[location, signal]` comes from screening."""
    recipes = {
        name: forecast_recipe(members, inputs, populations) for name, members in bundle.members.items()
    }
    signals = tuple(SIGNALS[name] for name in inputs.series if name in SIGNALS)
    return Prediction(
        inputs.locations, signals, combine(ensemble, list(recipes.values()), signals, widening), recipes
    )


def forecast_recipe(
    members: Sequence[Member], inputs: Panel, populations: Mapping[str, float]
) -> RecipeForecast:
    settings = members[0].recipe.inputs
    series = [*(name for name in inputs.series if name in SIGNALS), *settings.covariates]
    episode = Episodes.cut(inputs.select(series), [inputs.last_week], settings.lookback)
    sizes = np.array([populations[code] for code in inputs.locations], dtype=np.float32)
    with ThreadPoolExecutor(min(os.cpu_count() or 1, len(members))) as pool:
        forecasts = list(pool.map(lambda member: member.forecast(episode, sizes), members))
    paths = [forecast.paths for forecast in forecasts if forecast.paths is not None]
    return RecipeForecast(
        np.concatenate([forecast.quantiles for forecast in forecasts]),
        np.concatenate(paths) if paths else None,
        np.concatenate([forecast.nowcast.values[..., -NOWCAST_WEEKS:] for forecast in forecasts]),
    )


def combine(
    ensemble: Ensemble, recipes: Sequence[RecipeForecast], signals: Sequence[Signal], widening: Floats
) -> Floats:
    members = np.concatenate([recipe.quantiles for recipe in recipes])
    quantiles = mixture(members) if ensemble.combine == "mixture" else average(members)
    is_count = np.array([signal.is_count for signal in signals])[:, None, None]
    if ensemble.tail_stretch:
        units = np.array([signal.unit for signal in signals])[:, None, None]
        amount = ensemble.tail_stretch * np.where(is_count, 1, _ED_STRETCH)
        quantiles = stretch_tails(quantiles / units, amount) * units
    quantiles = widen_for_doubt(quantiles, widening[..., None])
    return np.where(is_count, round_half_up(quantiles), np.minimum(quantiles, 1))
