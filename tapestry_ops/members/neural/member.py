"""A fitted network, and its forecasts."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from tapestry_ops.core.arrays import Floats, any_observed
from tapestry_ops.core.forecast import NOWCAST_WEEKS, Prediction
from tapestry_ops.core.quantiles import mixture, quantiles_of, round_half_up, widen
from tapestry_ops.members.neural.features import build_inputs
from tapestry_ops.members.neural.network import FUTURE, LATENT, OFFSETS, Network, Weights
from tapestry_ops.members.neural.reporting.episodes import OWN, UNSETTLED_WEEKS, Episodes, as_covariates
from tapestry_ops.members.neural.reporting.nowcaster import Nowcaster
from tapestry_ops.members.neural.scaling import Scaling, to_native
from tapestry_ops.members.neural.settings import NetworkRecipe
from tapestry_ops.members.recipe import Arrays, Member
from tapestry_ops.snapshot.snapshot import Snapshot

DRAWS = 512
_VALUES_PER_CHUNK = 2**20
"""Cells are decoded a few at a time, so that the draws of a layer stay in the processor's cache."""


@dataclass(frozen=True, eq=False)
class FittedNetwork:
    recipe: NetworkRecipe
    seed: int
    weights: Floats
    scaling: Scaling
    nowcaster: Nowcaster
    spread: Floats
    """`[signal, horizon]` calibration factors, all 1 unless 0.1.0 calibrated it."""
    epochs: int
    notes: tuple[str, ...]

    @classmethod
    def of(cls, member: Member) -> Self:
        recipe, arrays = NetworkRecipe.model_validate(member.settings), member.arrays

        def under(prefix: str) -> Arrays:
            return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}

        kinds = recipe.nowcaster.signals
        nowcaster = Nowcaster(
            recipe.nowcaster, {k: held for k in kinds if (held := under(f"nowcaster/{k}/"))}
        )
        parts = arrays["weights"], Scaling(**under("scaling/")), nowcaster, arrays["spread"]
        return cls(recipe, member.seed, *parts, member.epochs, member.notes)

    def to_member(self) -> Member:
        arrays: Arrays = {"weights": self.weights, "spread": self.spread}
        arrays |= {f"scaling/{name}": array for name, array in asdict(self.scaling).items()}
        for kind, regressor in self.nowcaster.regressors.items():
            arrays |= {f"nowcaster/{kind}/{name}": array for name, array in regressor.items()}
        return Member(self.seed, arrays, self.epochs, self.notes)

    def forecast(self, reported: Episodes, populations: Floats) -> Prediction:
        """The first axis is the episode."""
        corrected = self.nowcaster.correct(reported)
        views = {"corrected": [corrected], "raw": [reported], "half": [reported, corrected]}
        chosen = views[self.recipe.nowcaster.view]
        noise = np.random.default_rng(self.seed).standard_normal((DRAWS, LATENT), dtype=np.float32)
        outputs = [
            run_network(self.recipe, self.weights, self.scaling, view, populations, part)
            for view, part in zip(chosen, np.split(noise, len(chosen)), strict=True)
        ]
        is_target = np.array([signal.kind in self.recipe.loss.signals for signal in reported.signals[OWN]])
        outputs = [np.where(is_target[:, None, None], output, np.nan) for output in outputs]
        if self.recipe.network.head == "sampled":
            paths = np.concatenate(outputs, axis=-1)
            quantiles = quantiles_of(paths)
        else:
            paths = None
            quantiles = (
                outputs[0] if len(outputs) == 1 else mixture(np.array(outputs), np.ones(2), points=2048)
            )
        quantiles = widen(np.maximum.accumulate(quantiles, axis=-1, dtype=np.float64), self.spread)
        is_count = reported.is_count[OWN, None, None]
        nowcasts = corrected.values[:, :, OWN, -NOWCAST_WEEKS:]
        return Prediction(np.where(is_count, round_half_up(quantiles), quantiles), paths, nowcasts)


def predict(members: Sequence[Member], snapshot: Snapshot) -> Prediction:
    networks = [FittedNetwork.of(member) for member in members]
    episode, populations = _episode(networks[0].recipe, snapshot), snapshot.populations.astype(np.float32)
    with ThreadPoolExecutor(min(os.cpu_count() or 1, len(networks))) as pool:
        made = list(pool.map(lambda network: network.forecast(episode, populations), networks))
    paths = [own.paths for own in made if own.paths is not None]
    held = zip(networks[0].recipe.inputs.covariates, any_observed(episode.covariates, (0, 1, 3)), strict=True)
    return Prediction(
        np.concatenate([own.quantiles for own in made]),
        np.concatenate(paths) if paths else None,
        np.concatenate([own.nowcasts for own in made if own.nowcasts is not None]),
        tuple(f"forecast without {name}, which has no recent value" for name, is_held in held if not is_held),
    )


def _episode(recipe: NetworkRecipe, snapshot: Snapshot) -> Episodes:
    inputs, panel = recipe.inputs, snapshot.panel
    parts = [panel, *(snapshot.of_disease(d).panel for d in inputs.diseases if d != snapshot.disease)]
    signals = [name for part in parts for name in part.series]
    parts += [snapshot.known(inputs.covariates, snapshot.reported.first_week)] if inputs.covariates else []
    panel = replace(
        panel,
        series=(*signals, *as_covariates(inputs.covariates)),
        values=np.dstack([part.values for part in parts]),
    )
    episode = Episodes.cut(panel, [panel.last_week], inputs.lookback)
    newest = episode.is_preliminary[0, ..., -UNSETTLED_WEEKS:]
    newest[:] = True
    if inputs.final_flag and snapshot.protocol == "published":  # Final values fill what no release held.
        weeks = panel.weeks[-UNSETTLED_WEEKS], panel.last_week
        released = snapshot.released(snapshot.instant, signals, *weeks)
        newest[:] = np.moveaxis(~np.isnan(released.values), 0, -1)
    return episode


def run_network(
    recipe: NetworkRecipe,
    weights: Floats,
    scaling: Scaling,
    episodes: Episodes,
    populations: Floats,
    noise: Floats,
) -> Floats:
    """Native `[episode, location, signal, horizon, draw or level]`, with `noise` shared by all cells."""
    network = Network(recipe, episodes.locations, len(episodes.signals))
    inputs = build_inputs(episodes, scaling, populations, recipe.inputs)
    shape = (*inputs.anchors.shape[:3], len(OFFSETS))
    cells = torch.arange(int(np.prod(shape))).view(shape)[:, :, OWN, FUTURE]
    with torch.inference_mode():
        w = network.unpack(torch.tensor(weights)[None])
        hidden = network.encode(w, torch.from_numpy(inputs.features)[None], cells.reshape(1, -1))
        residuals = decode_in_chunks(network, w, hidden, torch.from_numpy(noise)[None, None])
        anchors = torch.from_numpy(inputs.anchors)[:, :, OWN, None]
        return to_native(residuals.view(*cells.shape, -1), anchors, recipe.inputs.count_root).numpy()


def decode_in_chunks(network: Network, w: Weights, hidden: Tensor, noise: Tensor) -> Tensor:
    draws = noise.shape[2] if network.settings.head == "sampled" else 1
    cells = max(_VALUES_PER_CHUNK // (network.settings.width * draws), 1)
    return torch.cat([network.decode(w, part, noise) for part in hidden.split(cells, dim=1)], dim=1)
