"""Fitting the shape network, by pinball loss on rows drawn from the whole corpus."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.random import Generator

from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.signals import Disease
from tapestry_ops.members.recipe import Member, Progress
from tapestry_ops.members.shape import network
from tapestry_ops.members.shape.corpus import Corpus
from tapestry_ops.members.shape.examples import Examples, draw_examples

if TYPE_CHECKING:
    from tapestry_ops.members.shape.recipe import ShapeRecipe

_BATCH, _RATE, _WARM_UP = 256, 0.004, 0.1
_EPISODES_PER_STEP, _MOST_REPEATS = 5, 8
_TAIL_WEIGHTS = 1.5 ** np.array([1, 0.5, 0, 0, 0, 0, 0, 0.5, 1])


def fit_members(
    recipe: "ShapeRecipe",
    corpus: Corpus,
    disease: Disease | None,
    seeds: Sequence[int],
    device: str,
    progress: Progress,
) -> Iterator[Member]:
    """Each seed has simulations of its own. The network is too small to gain from a GPU."""
    for done, seed in enumerate(seeds):
        progress(f"{done} of {len(seeds)} fitted")
        rng = np.random.default_rng(seed)
        examples = _gather(recipe, corpus, disease, rng)
        yield Member(seed, _train(recipe, examples, rng))


def _gather(recipe: "ShapeRecipe", corpus: Corpus, disease: Disease | None, rng: Generator) -> Examples:
    """Rows of every source, with weights that sum to 1."""
    mix, sources = recipe.corpus, list(corpus.sources(rng))
    shares = np.array(
        [getattr(mix, s.name) * s.fullness * (mix.own if s.name == disease else 1) for s in sources]
    )
    parts = []
    for source, share, sampled in zip(sources, shares / shares.sum(), np.sqrt(shares), strict=True):
        if share:
            episodes = int(_EPISODES_PER_STEP * recipe.steps * sampled / np.sqrt(shares).sum())
            episodes = min(episodes, _MOST_REPEATS * len(source.origins) * len(source.diseases))
            drawn = draw_examples(source, episodes, recipe.calendar, rng)
            parts.append(drawn._replace(weights=share * drawn.weights / drawn.weights.sum()))
    return Examples(*(np.concatenate(columns) for columns in zip(*parts, strict=True)))


def _train(recipe: "ShapeRecipe", examples: Examples, rng: Generator) -> dict[str, Floats]:
    import torch
    from torch.nn.functional import silu, softplus

    from tapestry_ops.core.adam import adam_step

    def tensor(array: Floats) -> torch.Tensor:
        return torch.as_tensor(array, dtype=torch.float32)

    start = network.starting_weights(examples.features.shape[1], recipe.width, rng)
    weights = {name: tensor(array).requires_grad_() for name, array in start.items()}
    fitted = list(weights.values())
    everything = weights | {k: tensor(v) for k, v in network.CONSTANTS.items()}
    momentum, variance = ([torch.zeros_like(part) for part in fitted] for _ in range(2))
    steps = [torch.zeros(()) for _ in fitted]

    rows, changes = tensor(examples.features), tensor(np.nan_to_num(examples.changes)[..., None])
    known = tensor(~np.isnan(examples.changes)[..., None] / np.sqrt(network.USUAL_ERRORS))
    knots = tensor(network.KNOTS)
    knot_weights = tensor(network.TO_LEVELS.mean(axis=1) * _TAIL_WEIGHTS / _BATCH)
    batches = rng.choice(len(rows), (recipe.steps, _BATCH), p=examples.weights / examples.weights.sum())
    for step, batch in enumerate(torch.from_numpy(batches)):
        predicted = network.forward(everything, rows[batch], silu, softplus)
        pinball_slope = ((predicted.detach() > changes[batch]).float() - knots) * knot_weights * known[batch]
        gradients, along = list(torch.autograd.grad(predicted, fitted, pinball_slope)), step / recipe.steps
        rate = _RATE * min(along / _WARM_UP + 0.01, (1 - along) / (1 - _WARM_UP))
        with torch.no_grad():
            state = fitted, gradients, momentum, variance
            adam_step(*state, state_steps=steps, beta2=0.99, lr=rate, weight_decay=recipe.weight_decay)
    return {name: part.detach().numpy() for name, part in weights.items()}
