"""Fitting a recipe's seeds as one pack: select an epoch count on hidden weeks, then refit on all weeks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

import numpy as np
import torch

from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.signals import KINDS
from tapestry_ops.core.weeks import HORIZONS
from tapestry_ops.members.neural.batches import Batches, stack
from tapestry_ops.members.neural.data import TrainingData
from tapestry_ops.members.neural.fold import Fold, Learner
from tapestry_ops.members.neural.member import FittedNetwork
from tapestry_ops.members.neural.network import Network
from tapestry_ops.members.neural.pack import Pack
from tapestry_ops.members.neural.reporting.episodes import OWN
from tapestry_ops.members.neural.reporting.errors import MIN_DONORS
from tapestry_ops.members.neural.reporting.nowcaster import MIN_PAIRS
from tapestry_ops.members.neural.settings import NetworkRecipe
from tapestry_ops.members.neural.validation import Validation
from tapestry_ops.members.recipe import Progress
from tapestry_ops.prepare.voluntary import replace_voluntary


def fit_pack(
    recipe: NetworkRecipe, data: TrainingData, seeds: Sequence[int], device: str, progress: Progress
) -> Iterator[FittedNetwork]:
    """Yield each member as soon as it is finished."""
    if recipe.training.replace_voluntary:
        data = replace(data, training=replace(data.training, final=replace_voluntary(data.training.final)))
    epochs = dict.fromkeys(seeds, recipe.training.epochs)
    if recipe.training.patience:
        epochs = _select(Validation(recipe, data), seeds, device, progress)
    fold = Fold(recipe, data)
    learners = [Learner(fold, seed) for seed in seeds]
    pack = _start(learners, device, progress)
    for epoch in count(1):
        pack.train(stack([learner.epoch() for learner in learners], device))
        progress(f"fitting, epoch {epoch} of {max(epochs.values())}")
        going = [row for row, learner in enumerate(learners) if epochs[learner.seed] > epoch]
        for row, learner in enumerate(learners):
            if row not in going:
                yield _member(learner, pack.fitted[row].numpy(force=True).copy(), epoch)
        if not going:
            return
        if len(going) < len(learners):
            pack.keep(going)
            learners = [learners[row] for row in going]


def _select(validation: Validation, seeds: Sequence[int], device: str, progress: Progress) -> dict[int, int]:
    """Each seed's best epoch."""
    settings = validation.inner.recipe.training
    learners = [Learner(validation.inner, seed) for seed in seeds]
    batch = stack([validation.batch(learner) for learner in learners], device).step(0)
    pack = _start(learners, device, progress)
    best = dict.fromkeys(seeds, (np.inf, 1))
    for epoch in range(1, settings.epochs + 1):
        pack.train(stack([learner.epoch() for learner in learners], device))
        for learner, loss in zip(learners, pack.losses(batch), strict=True):
            if loss < best[learner.seed][0]:
                best[learner.seed] = loss, epoch
        going = [
            row for row, learner in enumerate(learners) if epoch - best[learner.seed][1] < settings.patience
        ]
        progress(f"selecting, epoch {epoch}, {len(going)} of {len(seeds)} still improving")
        if not going:
            break
        if len(going) < len(learners):
            pack.keep(going)
            learners, batch = [learners[row] for row in going], Batches(*(part[going] for part in batch))
    return {seed: epoch for seed, (_, epoch) in best.items()}


def _start(learners: Sequence[Learner], device: str, progress: Progress) -> Pack:
    """Fresh networks, pretrained on ILI if the recipe says so, under a fresh optimiser."""
    recipe, final = learners[0].fold.recipe, learners[0].fold.reporting.final
    network = Network(recipe, final.locations, len(final.signals), device)
    weights = np.array([network.initialise(learner.start_rng) for learner in learners])
    pack = Pack(network, recipe, torch.from_numpy(weights).to(device))
    if not (left := recipe.training.ili_steps):
        return pack
    sources = [learner.ili_epochs() for learner in learners]
    while left > 0:
        progress(f"pretraining on ILI, {left} steps to go")
        batches = stack([draw() for draw in sources], device)
        pack.train(batches, steps=left)
        left -= len(batches.cells)
    return Pack(network, recipe, pack.fitted)


def _member(learner: Learner, weights: Floats, epochs: int) -> FittedNetwork:
    recipe, reporting = learner.fold.recipe, learner.fold.reporting
    if not np.isfinite(weights).all():
        raise TapestryError(f"Training diverged with seed {learner.seed}. Lower the recipe's training.rate.")
    nowcaster = learner.histories.nowcasters.whole
    notes = [
        f"no artificial {signal.kind} errors: fewer than {MIN_DONORS} donors"
        for signal, active in zip(reporting.final.signals[OWN], reporting.errors.active[OWN], strict=True)
        if signal.kind in recipe.errors.signals and not active
    ]
    uncorrected = [kind for kind in recipe.nowcaster.signals if kind not in nowcaster.regressors]
    notes += [f"no {kind} correction: fewer than {MIN_PAIRS} pairs" for kind in uncorrected]
    return FittedNetwork(
        recipe,
        learner.seed,
        weights,
        learner.scaling,
        nowcaster,
        np.ones((len(KINDS), len(HORIZONS))),
        epochs,
        tuple(notes),
    )
