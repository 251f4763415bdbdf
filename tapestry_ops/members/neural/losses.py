"""Scores of draws and of quantiles, and the loss of one step."""

from functools import cache

import torch
from torch import Tensor

from tapestry_ops.core.quantiles import LEVELS
from tapestry_ops.members.neural.batches import Batches
from tapestry_ops.members.neural.network import Network
from tapestry_ops.members.neural.scaling import to_native
from tapestry_ops.members.neural.settings import NetworkRecipe


def fair_crps(draws: Tensor, truth: Tensor) -> Tensor:
    """Unbiased for the CRPS of the distribution behind `draws[..., draw]`, from any two or more."""
    count = draws.shape[-1]
    if count == 2:  # No need to sort.
        gaps = (draws[..., 0] - draws[..., 1]).abs()
    else:
        gaps = draws.sort(dim=-1).values @ torch.arange(1.0 - count, count, 2, device=draws.device)
    return (draws - truth[..., None]).abs().mean(dim=-1) - gaps / (count * (count - 1))


def quantile_loss(quantiles: Tensor, truth: Tensor) -> Tensor:
    error = truth[..., None] - quantiles
    return 2 * (error * (_levels(quantiles.device) - (error < 0).float())).mean(dim=-1)


def step_loss(network: Network, recipe: NetworkRecipe, weights: Tensor, batch: Batches) -> Tensor:
    """One loss for each member of the pack."""
    w = network.unpack(weights)
    residuals = network.decode(w, network.encode(w, batch.features, batch.cells), batch.noise)
    predicted = to_native(residuals, batch.anchors, recipe.inputs.count_root)
    score = fair_crps if recipe.network.head == "sampled" else quantile_loss
    singles = batch.native_weight.shape[1]
    values, labels = predicted[:, :singles], batch.labels[:, :singles]
    loss = (batch.native_weight * score(values, labels)).sum(dim=1)
    if recipe.loss.log or recipe.loss.log_ed:
        per_unit = torch.where(batch.anchors[:, :singles, 2] > 0, 1.0, 1 / recipe.inputs.ed_floor)
        logs = (values * per_unit[..., None]).log1p(), (labels * per_unit).log1p()
        loss = loss + (batch.log_weight * score(*logs)).sum(dim=1)
    if batch.total_weight.shape[1]:
        totals, truth = (x[:, singles:].unflatten(1, (-1, 4)).sum(dim=2) for x in (predicted, batch.labels))
        loss = loss + (batch.total_weight * fair_crps(totals, truth)).sum(dim=1)
    return loss


@cache
def _levels(device: torch.device) -> Tensor:
    return torch.tensor(LEVELS, dtype=torch.float32, device=device)
