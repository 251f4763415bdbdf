"""One member's minibatches for an epoch, drawn as whole arrays.

The loss is a weighted sum over cells of marginal scores. So a batch may score a sample of its cells, each
from a few draws of its own noise, and the expected loss and gradient are still those of every cell under
128 shared draws.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tapestry_ops.core.arrays import Floats, Ints
from tapestry_ops.members.neural.features import Inputs
from tapestry_ops.members.neural.labels import Labels
from tapestry_ops.members.neural.network import FUTURE, LATENT, OFFSETS
from tapestry_ops.members.neural.settings import NetworkRecipe, TrainingSettings

_CELLS_PER_PATH = 12
"""With the four-week total, one whole path is scored for every this many single cells."""


class Batches(NamedTuple):
    """The leading axis is the step; in a pack it is the step and then the member."""

    features: Tensor
    cells: Tensor
    """Single cells, then the four cells of each path, as flat indexes into the step's labels."""
    anchors: Tensor
    noise: Tensor
    labels: Tensor
    native_weight: Tensor
    log_weight: Tensor
    total_weight: Tensor
    """One for each path."""

    def step(self, index: int) -> "Batches":
        return Batches(*(tensor[index] for tensor in self))


def stack(members: list[Batches], device: str) -> Batches:
    return Batches(*(torch.stack(part, dim=1).to(device) for part in zip(*members, strict=True)))


def draw_batches(
    inputs: Inputs,
    labels: Labels,
    recipe: NetworkRecipe,
    settings: TrainingSettings,
    rng: np.random.Generator,
) -> Batches:
    """Shuffle the episodes into steps. A short last step is padded with episodes of no weight."""
    count = len(labels.values)
    size = min(settings.batch, count)
    order = np.resize(rng.permutation(count), (-(-count // size), size))
    real = np.arange(order.size).reshape(order.shape) < count
    share = (real * count / real.sum(axis=1, keepdims=True)).astype(np.float32)

    cells, factor = _sample(labels.importance, order, share, size * settings.cells, rng)
    paths, path_factor = cells[:, :0], factor[:, :0]
    if labels.total_weight.any():
        importance = labels.importance.sum(axis=-1) * (labels.total_weight > 0)
        paths, path_factor = _sample(
            importance, order, share, -(-size * settings.cells // _CELLS_PER_PATH), rng
        )
    path_cells = (paths[..., None] * len(OFFSETS) + np.arange(len(OFFSETS))[FUTURE]).reshape(len(order), -1)
    every = np.concatenate([cells, path_cells], axis=1)

    def pick(array: Floats, indexes: Ints, axes: int = 4) -> Floats:
        rows = array.reshape(count, -1, *array.shape[axes:])
        episode, within = np.divmod(indexes, rows.shape[1])
        return np.asarray(rows[np.take_along_axis(order, episode, axis=1), within])

    generator = torch.Generator().manual_seed(int(rng.integers(2**63)))
    draws = settings.draws if recipe.network.head == "sampled" else 0

    def noise(indexes: Ints) -> Tensor:
        return torch.randn(*indexes.shape, draws, LATENT, generator=generator)

    if settings.shared_noise:
        episode = torch.from_numpy(every // labels.values[0].size)
        z = noise(order)[torch.arange(len(order))[:, None], episode]
    else:
        z = torch.cat([noise(cells), noise(paths).repeat_interleave(4, dim=1)], dim=1)
    return Batches(
        features=torch.from_numpy(inputs.features[order]),
        cells=torch.from_numpy(every),
        anchors=torch.from_numpy(pick(inputs.anchors, every // len(OFFSETS), axes=3)),
        noise=z,
        labels=torch.from_numpy(pick(labels.values, every)),
        native_weight=torch.from_numpy(pick(labels.native_weight, cells) * factor),
        log_weight=torch.from_numpy(pick(labels.log_weight, cells) * factor),
        total_weight=torch.from_numpy(pick(labels.total_weight, paths, axes=3) * path_factor),
    )


def _sample(
    importance: Floats, order: Ints, share: Floats, count: int, rng: np.random.Generator
) -> tuple[Ints, Floats]:
    """Per step, `count` items (0: all) by systematic sampling, and the factors that keep sums unbiased."""
    steps, items = len(order), importance[0].size
    if not count:
        used = np.flatnonzero(importance.reshape(-1, items).any(axis=0))
        chosen = np.tile((np.arange(order.shape[1])[:, None] * items + used).ravel(), (steps, 1))
        return chosen, np.take_along_axis(share, chosen // items, axis=1)
    mass = (importance.reshape(-1, items)[order] * (share > 0)[..., None]).reshape(steps, -1)
    edges = torch.from_numpy(mass).cumsum(dim=1, dtype=torch.float64)
    spacing = edges[:, -1:].numpy() / count
    points = (np.arange(count) + rng.random((steps, 1))) * spacing
    chosen = (
        torch.searchsorted(edges, torch.from_numpy(points), right=True).clamp(max=mass.shape[1] - 1).numpy()
    )
    picked = np.take_along_axis(mass, chosen, axis=1)
    factor = share[:, :1] * spacing / np.where(picked > 0, picked, np.inf)
    return chosen, factor.astype(np.float32)
