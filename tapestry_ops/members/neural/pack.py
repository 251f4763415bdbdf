"""A pack: the members of one recipe, stepping together. Each has its own gradient clip and Adam state."""

from collections.abc import Sequence
from functools import cache

import torch
from torch import Tensor

from tapestry_ops.core.adam import adam_step
from tapestry_ops.members.neural.batches import Batches
from tapestry_ops.members.neural.losses import step_loss
from tapestry_ops.members.neural.network import Network
from tapestry_ops.members.neural.settings import NetworkRecipe

_CLIP = 5.0
_STEPS_BEFORE_CAPTURE = 3
_CACHED_VALUES = 8_000_000


class Pack:
    def __init__(self, network: Network, recipe: NetworkRecipe, weights: Tensor):
        self._network, self._recipe = network, recipe
        self.weights, self._average = weights.clone(), weights.clone()
        self._gradient, self._momentum, self._variance = (torch.zeros_like(weights) for _ in range(3))
        self._steps = torch.zeros((), device=weights.device)
        self._graph: tuple[torch.cuda.CUDAGraph, Batches] | None = None
        self._eager_steps = 0

    @property
    def fitted(self) -> Tensor:
        """The weights to forecast with."""
        return self._average if self._recipe.training.averaging else self.weights

    def train(self, batches: Batches, steps: int | None = None) -> None:
        for index in range(len(batches.cells))[:steps]:
            if self.weights.is_cuda:
                self._replay(batches.step(index))
            else:
                self._step(batches.step(index))

    def losses(self, batch: Batches) -> list[float]:
        """One member at a time: a pack of validation batches would outgrow the cache."""
        members = zip(self.fitted.split(1), *(part.split(1) for part in batch), strict=True)
        losses = [step_loss(self._network, self._recipe, weights, Batches(*own)) for weights, *own in members]
        return torch.cat(losses).tolist()

    def keep(self, rows: Sequence[int]) -> None:
        """Drop the other members. Those that stay go on exactly as they would have."""
        state = self.weights, self._average, self._gradient, self._momentum, self._variance
        self.weights, self._average, self._gradient, self._momentum, self._variance = (
            tensor[list(rows)] for tensor in state
        )
        self._graph, self._eager_steps = None, 0

    def _step(self, batch: Batches) -> None:
        size = len(self.weights) if self.weights.is_cuda else self._members_in_cache(batch)
        for rows in (slice(first, first + size) for first in range(0, len(self.weights), size)):
            weights = self.weights[rows].detach().requires_grad_()
            loss = step_loss(self._network, self._recipe, weights, Batches(*(part[rows] for part in batch)))
            (gradient,) = torch.autograd.grad(loss.sum(), weights)
            scale = (_CLIP / (gradient.norm(dim=1, keepdim=True) + 1e-6)).clamp(max=1)
            torch.mul(gradient, scale, out=self._gradient[rows])
        settings = self._recipe.training
        adam_step(
            *([part] for part in (self.weights, self._gradient, self._momentum, self._variance)),
            state_steps=[self._steps],
            capturable=self.weights.is_cuda,
            beta2=0.999,
            lr=settings.rate,
            weight_decay=settings.weight_decay,
        )
        if settings.averaging:
            self._average.lerp_(self.weights, 1 - settings.averaging)

    def _members_in_cache(self, batch: Batches) -> int:
        """On a CPU, stacking more members than the cache holds is slower than taking them in turns."""
        _, cells, draws, _ = batch.noise.shape
        network = self._recipe.network
        return max(_CACHED_VALUES // (cells * max(draws, 1) * network.width * (1 + network.blocks)), 1)

    def _replay(self, batch: Batches) -> None:
        """A step is many tiny kernels, so on a GPU it is captured once and replayed on new data."""
        stream = _side_stream(self.weights.device)
        if self._eager_steps < _STEPS_BEFORE_CAPTURE:  # Capture needs warm libraries, off the main stream.
            self._eager_steps += 1
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                self._step(batch)
            torch.cuda.current_stream().wait_stream(stream)
            return
        if self._graph is None:
            self._graph = torch.cuda.CUDAGraph(), Batches(*(tensor.clone() for tensor in batch))
            with torch.cuda.graph(self._graph[0], stream=stream):
                self._step(self._graph[1])
        graph, held = self._graph
        for slot, tensor in zip(held, batch, strict=True):
            slot.copy_(tensor)
        graph.replay()


@cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    """One for all packs, since each stream holds on to memory of its own."""
    return torch.cuda.Stream(device)
