"""A member: one recipe fitted with one seed, and its forecasts."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.quantiles import mixture, quantiles_of, round_half_up, widen
from tapestry_ops.members.neural.features import build_inputs
from tapestry_ops.members.neural.network import FUTURE, LATENT, OFFSETS, Network, Weights
from tapestry_ops.members.neural.reporting.episodes import Episodes
from tapestry_ops.members.neural.reporting.nowcaster import Nowcaster
from tapestry_ops.members.neural.scaling import Scaling, to_native
from tapestry_ops.members.neural.settings import Recipe

DRAWS = 512
_VALUES_PER_CHUNK = 2**20
"""Cells are decoded a few at a time, so that the draws of a layer stay in the processor's cache."""


@dataclass(frozen=True, eq=False)
class MemberForecast:
    quantiles: Floats
    """`[episode, location, signal, horizon, level]`, with counts rounded."""
    paths: Floats | None
    """`[episode, location, signal, horizon, draw]`. A draw is one path through every location and week."""
    nowcast: Episodes


@dataclass(frozen=True, eq=False)
class Member:
    recipe: Recipe
    seed: int
    weights: Floats
    scaling: Scaling
    nowcaster: Nowcaster
    spread: Floats
    """`[signal, horizon]` calibration factors, all 1 unless the recipe calibrates."""
    epochs: int
    notes: tuple[str, ...]

    def forecast(self, reported: Episodes, populations: Floats) -> MemberForecast:
        corrected = self.nowcaster.correct(reported)
        views = {"corrected": [corrected], "raw": [reported], "half": [reported, corrected]}
        chosen = views[self.recipe.nowcaster.view]
        noise = np.random.default_rng(self.seed).standard_normal((DRAWS, LATENT), dtype=np.float32)
        outputs = [
            run_network(self.recipe, self.weights, self.scaling, view, populations, part)
            for view, part in zip(chosen, np.split(noise, len(chosen)), strict=True)
        ]
        if self.recipe.network.head == "sampled":
            paths = np.concatenate(outputs, axis=-1)
            quantiles = quantiles_of(paths)
        else:
            paths, quantiles = (
                None,
                outputs[0] if len(outputs) == 1 else mixture(np.array(outputs), points=2048),
            )
        quantiles = widen(np.maximum.accumulate(quantiles, axis=-1, dtype=np.float64), self.spread)
        is_count = reported.is_count[:, None, None]
        return MemberForecast(np.where(is_count, round_half_up(quantiles), quantiles), paths, corrected)


def run_network(
    recipe: Recipe, weights: Floats, scaling: Scaling, episodes: Episodes, populations: Floats, noise: Floats
) -> Floats:
    """Native `[episode, location, signal, horizon, draw or level]`, with `noise` shared by all cells."""
    network = Network(recipe, episodes.locations, len(episodes.signals))
    inputs = build_inputs(episodes, scaling, populations, recipe.inputs)
    shape = inputs.anchors.shape[:3]
    cells = torch.arange(int(np.prod(shape)) * len(OFFSETS)).view(-1, len(OFFSETS))[:, FUTURE].flatten()
    with torch.inference_mode():
        w = network.unpack(torch.tensor(weights)[None])
        hidden = network.encode(w, torch.from_numpy(inputs.features)[None], cells[None])
        residuals = decode_in_chunks(network, w, hidden, torch.from_numpy(noise)[None, None])
        anchors = torch.from_numpy(inputs.anchors)[..., None, :]
        return to_native(residuals.view(*shape, 4, -1), anchors, recipe.inputs.count_root).numpy()


def decode_in_chunks(network: Network, w: Weights, hidden: Tensor, noise: Tensor) -> Tensor:
    draws = noise.shape[2] if network.settings.head == "sampled" else 1
    cells = max(_VALUES_PER_CHUNK // (network.settings.width * draws), 1)
    return torch.cat([network.decode(w, part, noise) for part in hidden.split(cells, dim=1)], dim=1)
