"""The hidden weeks on which a member's epoch count is chosen."""

from tapestry_ops.members.neural.batches import Batches, draw_batches
from tapestry_ops.members.neural.data import TrainingData
from tapestry_ops.members.neural.fold import Fold, Learner, with_labels
from tapestry_ops.members.neural.labels import Labels, targets
from tapestry_ops.members.neural.reporting.episodes import Episodes
from tapestry_ops.members.neural.reporting.histories import Reporting
from tapestry_ops.members.neural.reporting.vintages import blank
from tapestry_ops.members.neural.settings import NetworkRecipe

_DRAWS = 2
"""Fixed, and each cell's own: over 20,000 in all, where the research's cells share 256."""


class Validation:
    def __init__(self, recipe: NetworkRecipe, data: TrainingData):
        hidden = data.validation_weeks()
        self.inner = Fold(recipe, data.keep(~hidden))
        truth = blank(targets(data.training.signals, recipe.loss), ~hidden)
        final = with_labels(data.training.episodes(recipe.inputs.lookback), truth)
        self._reporting = Reporting(
            final, data.training, self.inner.data.donors, recipe.errors, recipe.nowcaster
        )
        self._labels = Labels.cut(truth, final.origins, self.inner.scale, recipe.loss.of_future_weeks())

    def episodes(self, learner: Learner) -> Episodes:
        if undrawn := self._reporting.undrawn(self.inner.recipe.histories.kind):
            return undrawn
        reported = self._reporting.errors.draw(learner.validation_rng)
        histories = learner.histories
        return histories.nowcasters.whole.correct(reported) if histories.is_corrected else reported

    def batch(self, learner: Learner) -> Batches:
        """Every cell of the hidden weeks, as a single step."""
        recipe, episodes = self.inner.recipe, self.episodes(learner)
        whole = {"batch": len(episodes.origins), "cells": 0, "draws": _DRAWS, "shared_noise": False}
        settings = recipe.training.model_copy(update=whole)
        step = draw_batches(learner.inputs(episodes), self._labels, recipe, settings, learner.validation_rng)
        features, *by_cell, total_weight = step
        is_hidden = step.native_weight[0] > 0
        return Batches(features, *(part[:, is_hidden] for part in by_cell), total_weight)  # type: ignore[call-arg]
