"""A pack: the members of one recipe, stepping together. Each has its own gradient clip and Adam state."""

from collections.abc import Sequence

import torch
from torch import Tensor

from tapestry_ops.model.batches import Batches
from tapestry_ops.model.losses import step_loss
from tapestry_ops.model.network import Network
from tapestry_ops.model.settings import Recipe

_CLIP = 5.0
_STEPS_BEFORE_CAPTURE = 3
_CACHED_VALUES = 600_000


class Pack:
    def __init__(self, network: Network, recipe: Recipe, weights: Tensor):
        self._network, self._recipe = network, recipe
        self._start(weights)
        self._average = weights.detach().clone()

    @property
    def fitted(self) -> Tensor:
        """The weights to forecast with."""
        return self._average if self._recipe.training.averaging else self.weights.detach()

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
        state = self._optimiser.state[self.weights]
        self._start(self.weights[list(rows)])
        self._average = self._average[list(rows)]
        self._optimiser.state[self.weights] = {
            name: value[list(rows)] if value.dim() else value for name, value in state.items()
        }

    def _start(self, weights: Tensor) -> None:
        self.weights = weights.detach().clone().requires_grad_()
        self.weights.grad = self._gradient = torch.zeros_like(weights)
        settings = self._recipe.training
        self._optimiser = torch.optim.AdamW(
            [self.weights],
            settings.rate,
            weight_decay=settings.weight_decay,
            fused=True,
            capturable=weights.is_cuda,
        )
        self._graph: tuple[torch.cuda.CUDAGraph, Batches] | None = None
        self._eager_steps = 0

    def _step(self, batch: Batches) -> None:
        size = len(self.weights) if self.weights.is_cuda else self._members_in_cache(batch)
        for rows in (slice(first, first + size) for first in range(0, len(self.weights), size)):
            weights = self.weights.detach()[rows].requires_grad_()
            loss = step_loss(self._network, self._recipe, weights, Batches(*(part[rows] for part in batch)))
            (gradient,) = torch.autograd.grad(loss.sum(), weights)
            scale = (_CLIP / (gradient.norm(dim=1, keepdim=True) + 1e-6)).clamp(max=1)
            torch.mul(gradient, scale, out=self._gradient[rows])
        self._optimiser.step()
        if decay := self._recipe.training.averaging:
            self._average.lerp_(self.weights.detach(), 1 - decay)

    def _members_in_cache(self, batch: Batches) -> int:
        """On a CPU, stacking more members than the cache holds is slower than taking them in turns."""
        _, cells, draws, _ = batch.noise.shape
        network = self._recipe.network
        return max(_CACHED_VALUES // (cells * max(draws, 1) * network.width * (1 + network.blocks)), 1)

    def _replay(self, batch: Batches) -> None:
        """A step is many tiny kernels, so on a GPU it is captured once and replayed on new data."""
        if self._eager_steps < _STEPS_BEFORE_CAPTURE:  # Capture needs warm libraries, off the main stream.
            self._eager_steps += 1
            stream = torch.cuda.Stream()
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                self._step(batch)
            torch.cuda.current_stream().wait_stream(stream)
            return
        if self._graph is None:
            self._graph = torch.cuda.CUDAGraph(), Batches(*(tensor.clone() for tensor in batch))
            with torch.cuda.graph(self._graph[0]):
                self._step(self._graph[1])
        graph, held = self._graph
        for slot, tensor in zip(held, batch, strict=True):
            slot.copy_(tensor)
        graph.replay()
