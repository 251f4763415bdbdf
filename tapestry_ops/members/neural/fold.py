"""A recipe's training material on one set of weeks: shared by the pack, then drawn per member."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property

import numpy as np

from tapestry_ops.core.arrays import Floats, any_observed
from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.locations import US
from tapestry_ops.core.panel import Panel
from tapestry_ops.core.signals import ILI
from tapestry_ops.members.neural.batches import Batches, draw_batches
from tapestry_ops.members.neural.data import OLD_EPISODES_PER_EPOCH, TrainingData
from tapestry_ops.members.neural.features import Inputs, build_inputs
from tapestry_ops.members.neural.labels import Labels, loss_scale, targets
from tapestry_ops.members.neural.old_seasons import disguise, in_season, old_seasons
from tapestry_ops.members.neural.reporting.episodes import Episodes, ceilings, windows
from tapestry_ops.members.neural.reporting.faults import roughen
from tapestry_ops.members.neural.reporting.histories import Histories, Reporting
from tapestry_ops.members.neural.scaling import Scaling
from tapestry_ops.members.neural.settings import LossSettings, NetworkRecipe

_ILI_BATCH = 16
_PIVOT = 0.3
"""The level that `steepen` leaves alone, as a share of the location's 95th percentile."""


@dataclass(frozen=True, eq=False)
class Fold:
    recipe: NetworkRecipe
    data: TrainingData

    @cached_property
    def scale(self) -> Floats:
        return loss_scale(self.data.training.signals)

    @cached_property
    def truth(self) -> Panel:
        return targets(self.data.training.signals, self.recipe.loss)

    @cached_property
    def reporting(self) -> Reporting:
        training = self.data.training
        final = with_labels(training.episodes(self.recipe.inputs.lookback), self.truth)
        return Reporting(final, training, self.data.donors, self.recipe.errors, self.recipe.nowcaster)

    @cached_property
    def labels(self) -> Labels:
        return Labels.cut(self.truth, self.reporting.final.origins, self.scale, self.recipe.loss)

    @cached_property
    def ili(self) -> tuple[Episodes, Labels]:
        assert self.data.fluview is not None
        panel = disguise(self.data.fluview.select([ILI]), self.data.training.signals)
        panel.values[:, np.array(panel.locations) == US] = np.nan
        return self._examples(panel, panel.weeks, self.recipe.loss.of_future_weeks())

    @cached_property
    def old(self) -> tuple[Episodes, Labels]:
        assert self.data.fluview is not None
        panel = old_seasons(self.data.fluview, self.data.training.signals)
        return self._examples(panel, in_season(panel.weeks), self.recipe.loss)

    def _examples(self, signals: Panel, origins: list[date], loss: LossSettings) -> tuple[Episodes, Labels]:
        """From a history that has no covariates."""
        episodes = with_labels(Episodes.cut(signals, origins, self.recipe.inputs.lookback), signals)
        shape = (*episodes.values.shape[:2], len(self.recipe.inputs.covariates), episodes.lookback)
        episodes = replace(episodes, covariates=np.full(shape, np.nan, dtype=np.float32))
        return episodes, Labels.cut(targets(signals, loss), episodes.origins, self.scale, loss)


class Learner:
    """One seed's side of a fit. All its randomness comes from `rng`, so its pack-mates cannot affect it."""

    def __init__(self, fold: Fold, seed: int):
        self.fold, self.seed = fold, seed
        self.start_rng, self.rng, self.validation_rng = np.random.default_rng(seed).spawn(3)
        self.histories = Histories(fold.reporting, fold.recipe.histories, self.rng)
        self.scaling = Scaling.fit(
            self.histories.typical, fold.data.populations, fold.recipe.inputs.count_root
        )

    def inputs(self, episodes: Episodes) -> Inputs:
        return build_inputs(episodes, self.scaling, self.fold.data.populations, self.fold.recipe.inputs)

    def epoch(self) -> Batches:
        recipe, rng = self.fold.recipe, self.rng
        episodes, labels = self.histories.draw(rng), self.fold.labels
        if recipe.training.old_seasons:
            old, old_labels = self.fold.old
            rows = rng.permutation(len(old.origins))[:OLD_EPISODES_PER_EPOCH]
            episodes = episodes.with_some_of(old, rows)
            labels = labels.with_some_of(old_labels, rows, recipe.training.old_seasons)
        if recipe.histories.steepness:
            episodes, labels = steepen(episodes, labels, self.fold.scale, recipe.histories.steepness, rng)
        inputs = self.inputs(roughen(episodes, recipe.histories, rng))
        return draw_batches(inputs, labels, recipe, recipe.training, rng)

    def ili_epochs(self) -> Callable[[], Batches]:
        recipe, (episodes, labels) = self.fold.recipe, self.fold.ili
        inputs, settings = self.inputs(episodes), recipe.training.model_copy(update={"batch": _ILI_BATCH})
        return lambda: draw_batches(inputs, labels, recipe, settings, self.rng)


def steepen(
    episodes: Episodes, labels: Labels, scale: Floats, sd: float, rng: np.random.Generator
) -> tuple[Episodes, Labels]:
    """Steeper and gentler epidemics than any on record: each episode's log growth times a random factor."""
    power = np.exp(sd * rng.standard_normal((len(episodes.origins), 1, 1, 1), dtype=np.float32))
    pivot = _PIVOT * scale[..., None]
    seen, coming = (
        np.minimum(pivot * (values / pivot) ** power, ceilings(episodes.signals))
        for values in (episodes.values, labels.values)
    )
    return episodes.with_values(seen), replace(labels, values=coming)


def with_labels(episodes: Episodes, labels: Panel) -> Episodes:
    """The episodes that have something to see and something to predict."""
    useful = any_observed(windows(labels, episodes.origins, range(1, 5)), axis=(1, 2, 3))
    useful &= any_observed(episodes.values, axis=(1, 2, 3))
    if not useful.any():
        raise TapestryError(
            "The archive holds too few weeks to train on. Add earlier seasons with `tapestry-ops import`."
        )
    return episodes.where(useful)
