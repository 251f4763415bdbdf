"""The network, for a pack of members at once. Every tensor's first axis is the member.

A pack's weights are one `[member, parameter]` tensor, so the optimiser and the gradient clip are one
operation each, and dropping a finished member is an index.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import layer_norm, silu, softplus

from tapestry_ops.core.arrays import Bools, Floats
from tapestry_ops.core.neighbours import is_neighbour
from tapestry_ops.core.quantiles import LEVELS, MEDIAN
from tapestry_ops.members.neural.features import feature_count, features_per_signal
from tapestry_ops.members.neural.settings import NetworkRecipe

LATENT = 16
OFFSETS = tuple(range(-3, 5))
"""The weeks that a network can predict, counted from the origin. 1 to 4 are the hub's horizons."""
FUTURE = slice(4, None)
_CHANNELS = 6
"""The research's networks have a channel for every signal. The empty ones count in the first fan-in."""

Weights = dict[str, Tensor]


class _Parameter(NamedTuple):
    name: str
    rows: int
    columns: int
    mean: float = 0
    sd: float = 0
    bound: float = 0


class Network:
    def __init__(self, recipe: NetworkRecipe, locations: Sequence[str], signals: int, device: str = "cpu"):
        self.settings, self._inputs, self._signals = recipe.network, recipe.inputs, signals
        self._constants = (_CHANNELS - signals) * bool(recipe.training.patience)
        """Each empty channel feeds the first layer its age, which is always 1."""
        self._parameters = list(self._layout())
        nearest = is_neighbour(tuple(locations))
        closeness = _closeness(nearest) if self.settings.neighbours == "all" else nearest
        self._nearest = torch.tensor(closeness, dtype=torch.float32, device=device)
        self._lead = torch.tensor(OFFSETS, dtype=torch.float32, device=device)[:, None] / 4
        level = torch.arange(len(LEVELS), device=device)
        above = (level[:, None] > MEDIAN) & (level[:, None] <= level)
        below = (level[:, None] < MEDIAN) & (level[:, None] >= level)
        self._steps_out = 0.05 * (above.float() - below.float())

    def initialise(self, rng: np.random.Generator) -> Floats:
        """One member's starting weights."""
        parts = [
            rng.normal(p.mean, p.sd, p.rows * p.columns) + rng.uniform(-p.bound, p.bound, p.rows * p.columns)
            for p in self._parameters
        ]
        return np.concatenate(parts, dtype=np.float32)

    def unpack(self, flat: Tensor) -> Weights:
        """The constants' weights come last and join the bias, so a member that has none reads the same."""
        sizes = [p.rows * p.columns for p in self._parameters[:-1]]
        parts = flat.split([*sizes, flat.shape[1] - sum(sizes)], dim=1)
        w = {
            p.name: part.unflatten(1, (-1, p.columns))
            for p, part in zip(self._parameters, parts, strict=True)
        }
        return w | {"context.1.bias": w["context.1.bias"] + w["constants"].sum(dim=1, keepdim=True)}

    def encode(self, w: Weights, features: Tensor, cells: Tensor) -> Tensor:
        """`[member, cell, width]`, for flat indexes into `[episode, location, signal, offset]`."""
        members, episodes, locations, _ = features.shape
        width, weeks = self.settings.width, self._inputs.lookback
        length = self._inputs.per_week * weeks
        own = features[..., : self._signals * length].unflatten(-1, (self._signals, length))
        context = _mlp(w, "context", features)
        if self.settings.neighbours:
            senders = self._nearest * own[..., weeks:].amax(dim=(-1, -2))[:, :, None]
            shares = senders / senders.sum(-1, keepdim=True).clamp(min=1)
            context = context + ((shares @ context).flatten(1, 2) @ w["neighbours"]).view_as(context)
        first = torch.arange(members, device=cells.device)[:, None] * (episodes * locations * self._signals)
        series = (first + cells // len(OFFSETS)).flatten()
        history = _rows(own.flatten(0, 3), series).view(members, -1, length)
        rows = _rows(context.view(-1, width), series // self._signals).view(members, -1, width)
        kinds = w["signal"][:, :, None] + (self._lead * w["lead.weight"] + w["lead.bias"])[:, None]
        count = self._signals * len(OFFSETS)
        is_kind = (cells[..., None] % count == torch.arange(count, device=cells.device)).float()
        summed = torch.baddbmm(rows + _mlp(w, "history", history), is_kind, kinds.flatten(1, 2))
        return _norm(w, "norm", summed)

    def decode(self, w: Weights, hidden: Tensor, noise: Tensor) -> Tensor:
        """Residuals `[member, cell, draw or level]`. `noise` is `[member, cell or 1, draw, LATENT]`."""
        if self.settings.head == "quantile":
            return self._quantiles(w, hidden)
        u = hidden[:, :, None]
        if not self.settings.blocks:
            return _linear(w, "out", silu(_modulated(w, "head", u, noise)))[..., 0]
        *early, last = (f"block{i}" for i in range(self.settings.blocks))
        for block in early:
            u = u + _linear(w, f"{block}.2", silu(_modulated(w, block, _norm(w, f"{block}.norm", u), noise)))
        inner = silu(_modulated(w, last, _norm(w, f"{last}.norm", u), noise))
        # Two linear layers in a row, the second one column wide: multiply them first.
        folded = _affine(
            inner, w[f"{last}.2.weight"] @ w["out.weight"], w[f"{last}.2.bias"] @ w["out.weight"]
        )
        return (_linear(w, "out", u) + folded)[..., 0]

    def _quantiles(self, w: Weights, u: Tensor) -> Tensor:
        for block in (f"block{i}" for i in range(self.settings.blocks)):
            u = u + _mlp(w, block, _norm(w, f"{block}.norm", u))
        raw = _linear(w, "out", silu(_linear(w, "head.1", u)))
        return raw[..., MEDIAN, None] + softplus(raw) @ self._steps_out

    def _layout(self) -> Iterator[_Parameter]:
        width, is_sampled = self.settings.width, self.settings.head == "sampled"
        features = feature_count(self._inputs, self._signals)
        fan_in = features + (_CHANNELS - self._signals) * features_per_signal(self._inputs)
        yield from _dense("context.1", features, width, fan_in)
        yield from _dense("context.2", width, width)
        yield from _dense("history.1", self._inputs.per_week * self._inputs.lookback, width)
        yield from _dense("history.2", width, width)
        if self.settings.neighbours:
            yield _Parameter("neighbours", width, width, bound=1 / math.sqrt(width))
        yield _Parameter("signal", self._signals, width, sd=1)
        yield from _dense("lead", 1, width)
        blocks = [f"block{i}" for i in range(self.settings.blocks)]
        for name in ["norm", *(f"{block}.norm" for block in blocks)]:
            yield from (_Parameter(f"{name}.weight", 1, width, mean=1), _Parameter(f"{name}.bias", 1, width))
        for block in blocks:
            yield from _dense(f"{block}.2", width, width)
        for name in (blocks or ["head"]) if is_sampled else [*blocks, "head"]:
            yield from _dense(f"{name}.1", width, width)
            if is_sampled:
                yield from _small(f"{name}.gain", LATENT, width, sd=0.02)
                yield from _small(f"{name}.shift", LATENT, width, sd=0.02)
        yield from _small("out", width, 1 if is_sampled else len(LEVELS), sd=0.01)
        yield _Parameter("constants", self._constants, width, bound=1 / math.sqrt(fan_in))


def _closeness(nearest: Bools) -> Floats:
    """`[location, other]`: 1 for the nearest states, and half as much for each further step between them."""
    reached, closeness = np.eye(len(nearest), dtype=bool), np.zeros(nearest.shape)
    for steps in range(len(nearest)):
        if not (added := reached @ (nearest | nearest.T) & ~reached).any():
            break
        closeness[added], reached = 0.5**steps, reached | added
    return closeness


def _dense(name: str, inputs: int, outputs: int, fan_in: int | None = None) -> list[_Parameter]:
    bound = 1 / math.sqrt(fan_in or inputs)
    return [
        _Parameter(f"{name}.weight", inputs, outputs, bound=bound),
        _Parameter(f"{name}.bias", 1, outputs, bound=bound),
    ]


def _small(name: str, inputs: int, outputs: int, sd: float) -> list[_Parameter]:
    return [_Parameter(f"{name}.weight", inputs, outputs, sd=sd), _Parameter(f"{name}.bias", 1, outputs)]


def _rows(x: Tensor, index: Tensor) -> Tensor:
    """`x[index]`, by the operation whose gradient this device sums in a fixed order, so that fits repeat."""
    return x[index] if x.is_cuda else x.index_select(0, index)


def _affine(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return torch.baddbmm(bias, x.flatten(1, -2), weight).view(*x.shape[:-1], -1)


def _linear(w: Weights, name: str, x: Tensor) -> Tensor:
    return _affine(x, w[f"{name}.weight"], w[f"{name}.bias"])


def _mlp(w: Weights, name: str, x: Tensor) -> Tensor:
    return _linear(w, f"{name}.2", silu(_linear(w, f"{name}.1", x)))


def _norm(w: Weights, name: str, x: Tensor) -> Tensor:
    rows = layer_norm(x.flatten(1, -2), x.shape[-1:])
    return torch.addcmul(w[f"{name}.bias"], rows, w[f"{name}.weight"]).view_as(x)


def _modulated(w: Weights, name: str, x: Tensor, noise: Tensor) -> Tensor:
    """The first layer of `name`, on `x[member, cell, draw or 1, width]` scaled and shifted by the noise."""
    if x.shape[2] == 1 and noise.shape[1] == 1 and noise.shape[2] > LATENT + 1:
        # The layer is affine in the noise. Run it at zero and at each unit vector, and combine those.
        corners = torch.eye(LATENT + 1, device=x.device)[:, 1:].expand(len(x), 1, -1, -1)
        shares = torch.cat([1 - noise.sum(-1, keepdim=True), noise], dim=-1)
        return shares @ _modulated(w, name, x, corners)
    gain = _affine(noise, w[f"{name}.gain.weight"], w[f"{name}.gain.bias"] + 1)
    return _linear(w, f"{name}.1", torch.addcmul(_linear(w, f"{name}.shift", noise), x, gain))
