"""A recipe's training material on one set of weeks: shared by the pack, then drawn per member."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.panel import Panel
from tapestry_ops.model.batches import Batches, draw_batches
from tapestry_ops.model.data import TrainingData
from tapestry_ops.model.features import Inputs, build_inputs
from tapestry_ops.model.labels import Labels, loss_scale
from tapestry_ops.model.scaling import Scaling
from tapestry_ops.model.settings import LossSettings, Recipe
from tapestry_ops.nowcast.episodes import Episodes, windows
from tapestry_ops.nowcast.histories import Histories, Reporting

_ILI_BATCH = 16


@dataclass(frozen=True, eq=False)
class Fold:
    recipe: Recipe
    data: TrainingData

    @cached_property
    def scale(self) -> Floats:
        return loss_scale(self.data.training.signals)

    @cached_property
    def reporting(self) -> Reporting:
        training = self.data.training
        final = with_labels(training.episodes(self.recipe.inputs.lookback), training.signals)
        return Reporting(final, training, self.data.donors, self.recipe.errors, self.recipe.nowcaster)

    @cached_property
    def labels(self) -> Labels:
        return Labels.cut(
            self.data.training.signals, self.reporting.final.origins, self.scale, self.recipe.loss
        )

    @cached_property
    def ili(self) -> tuple[Episodes, Labels]:
        panel = self.data.ili_as_signals()
        signals = panel.select(self.data.training.signals.series)
        episodes = with_labels(Episodes.cut(panel, panel.weeks, self.recipe.inputs.lookback), signals)
        return episodes, Labels.cut(
            signals, episodes.origins, self.scale, LossSettings(log=self.recipe.loss.log)
        )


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
        recipe = self.fold.recipe
        inputs = self.inputs(self.histories.draw(self.rng))
        return draw_batches(inputs, self.fold.labels, recipe, recipe.training, self.rng)

    def ili_epochs(self) -> Callable[[], Batches]:
        recipe, (episodes, labels) = self.fold.recipe, self.fold.ili
        inputs, settings = self.inputs(episodes), recipe.training.model_copy(update={"batch": _ILI_BATCH})
        return lambda: draw_batches(inputs, labels, recipe, settings, self.rng)


def with_labels(episodes: Episodes, labels: Panel) -> Episodes:
    """The episodes that have something to see and something to predict."""
    useful = ~np.isnan(windows(labels, episodes.origins, range(1, 5))).all(axis=(1, 2, 3))
    useful &= ~np.isnan(episodes.values).all(axis=(1, 2, 3))
    if not useful.any():
        raise TapestryError(
            "The archive holds too few weeks to train on. Add earlier seasons with `tapestry-ops import`."
        )
    return episodes.where(useful)
