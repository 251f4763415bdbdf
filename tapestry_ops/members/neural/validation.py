"""The hidden weeks on which a member's epoch count and spread are chosen."""

import numpy as np

from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.quantiles import quantiles_of, widen, wis
from tapestry_ops.members.neural.batches import Batches, draw_batches
from tapestry_ops.members.neural.data import TrainingData
from tapestry_ops.members.neural.fold import Fold, Learner, with_labels
from tapestry_ops.members.neural.labels import Labels
from tapestry_ops.members.neural.member import run_network
from tapestry_ops.members.neural.network import FUTURE, LATENT
from tapestry_ops.members.neural.reporting.episodes import Episodes
from tapestry_ops.members.neural.reporting.errors import ErrorSource
from tapestry_ops.members.neural.reporting.vintages import blank
from tapestry_ops.members.neural.settings import NetworkRecipe

_CELLS, _DRAWS = 64, 4
"""Per episode and per cell. Both samples are fixed, so their error nearly cancels between epochs."""
_SPREADS = np.geomspace(0.5, 4, 61)


class Validation:
    def __init__(self, recipe: NetworkRecipe, data: TrainingData):
        hidden = data.validation_weeks()
        self.inner = Fold(recipe, data.keep(~hidden))
        truth = blank(data.training.signals, ~hidden)
        final = with_labels(data.training.episodes(recipe.inputs.lookback), truth)
        self._errors = ErrorSource(final, data.training, self.inner.data.donors, recipe.errors)
        self._labels = Labels.cut(truth, final.origins, self.inner.scale, recipe.loss.of_future_weeks())

    def episodes(self, learner: Learner) -> Episodes:
        reported = self._errors.draw(learner.validation_rng)
        histories = learner.histories
        return histories.nowcasters.whole.correct(reported) if histories.is_corrected else reported

    def batch(self, learner: Learner, episodes: Episodes) -> Batches:
        """Every validation episode, as a single step."""
        recipe = self.inner.recipe
        whole = {"batch": len(episodes.origins), "cells": _CELLS, "draws": _DRAWS, "shared_noise": False}
        settings = recipe.training.model_copy(update=whole)
        return draw_batches(learner.inputs(episodes), self._labels, recipe, settings, learner.validation_rng)

    def best_spread(self, learner: Learner, episodes: Episodes, weights: Floats) -> Floats:
        """`[signal, horizon]`: the factor on the spread that gives the lowest weighted WIS."""
        recipe, populations = self.inner.recipe, self.inner.data.populations
        noise = learner.validation_rng.standard_normal((256, LATENT), dtype=np.float32)
        output = run_network(recipe, weights, learner.scaling, episodes, populations, noise)
        quantiles = quantiles_of(output) if recipe.network.head == "sampled" else output
        truth, weight = self._labels.values[..., FUTURE], self._labels.native_weight[..., FUTURE]
        scores = [(weight * wis(widen(quantiles, np.array(s)), truth)).sum(axis=(0, 1)) for s in _SPREADS]
        return np.where(weight.any(axis=(0, 1)), _SPREADS[np.argmin(scores, axis=0)], 1.0)
