"""Between native values (counts, proportions) and the network's units, location by location."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from tapestry_ops.core.arrays import Floats
from tapestry_ops.members.neural.reporting.episodes import Episodes

_NO_ANCHOR = 0.01
_USUAL_COUNT = 0.7
"""Both in the network's units, where a location's 95th percentile of admissions is 1."""


@dataclass(frozen=True, eq=False)
class Scaling:
    """x = (transformed value - centre) / spread. Arrays are `[location, series]`."""

    centre: Floats
    spread: Floats
    covariate_centre: Floats
    covariate_spread: Floats

    @classmethod
    def fit(cls, episodes: Episodes, populations: Floats, root: int) -> Self:
        """Each week counts once, as the newest of its episode."""
        values, covariates = transform(episodes, populations, root)[..., -1], episodes.covariates[..., -2]
        return cls(
            centre=np.where(episodes.is_count, 0, by_location(values, np.mean)),
            spread=np.where(
                episodes.is_count,
                np.maximum(by_location(values, percentile_95), 0.001),
                np.maximum(by_location(values, np.std), 0.1),
            ),
            covariate_centre=by_location(covariates, np.mean),
            covariate_spread=np.maximum(by_location(covariates, np.std), 0.001),
        )

    def signals(self, episodes: Episodes, populations: Floats, root: int) -> Floats:
        return (transform(episodes, populations, root) - self.centre[..., None]) / self.spread[..., None]

    def covariates(self, episodes: Episodes) -> Floats:
        z = (episodes.covariates - self.covariate_centre[..., None]) / self.covariate_spread[..., None]
        return np.asarray(np.sign(z) * np.log1p(np.abs(z)))

    def usual(self, episodes: Episodes, populations: Floats, root: int) -> Floats:
        """`[location, signal]`: the native value of a middling week."""
        counts = (_USUAL_COUNT * self.spread) ** root * populations[:, None] / 1e5
        return np.where(episodes.is_count, counts, 1 / (1 + np.exp(-self.centre)))

    def anchors(self, episodes: Episodes, newest: Floats, populations: Floats, root: int) -> Floats:
        """What `to_native` needs, as `[episode, location, signal, 3]`, from the newest observed x."""
        anchor = np.where(np.isnan(newest), _NO_ANCHOR, newest)
        positive = np.maximum(anchor, 0.001)
        start = np.where(
            episodes.is_count, positive + np.log(-np.expm1(-positive)), anchor * self.spread + self.centre
        )
        size = np.where(episodes.is_count, self.spread**root * populations[:, None] / 1e5, 1)
        return np.stack(np.broadcast_arrays(start, size, episodes.is_count), axis=-1, dtype=np.float32)


def to_native(residuals: Tensor, anchors: Tensor, root: int) -> Tensor:
    """Monotone in `residuals[..., draw]`, so ordered residuals give ordered quantiles."""
    start, size, is_count = anchors[..., None].unbind(dim=-2)
    shifted = start + residuals
    squared = softplus(shifted).square()
    return size * torch.where(is_count > 0, squared if root == 2 else squared.square(), shifted.sigmoid())


def transform(episodes: Episodes, populations: Floats, root: int) -> Floats:
    """A root of the rate per 100,000 for counts, and the logit for proportions."""
    transformed = np.empty_like(episodes.values)
    for index, signal in enumerate(episodes.signals):
        values = episodes.values[:, :, index]
        if signal.is_count:
            rooted = np.sqrt(values * (1e5 / populations[:, None]))
            transformed[:, :, index] = rooted if root == 2 else np.sqrt(rooted)
        else:
            share = np.clip(values, 0.0001, 0.9999)
            transformed[:, :, index] = np.log(share / (1 - share))
    return transformed


def percentile_95(values: Floats) -> float:
    return float(np.percentile(values, 95))


def by_location(values: Floats, statistic: Callable[[Floats], float | np.floating]) -> Floats:
    """A statistic over the weeks of `[week, location, series]`. Locations with none get the pooled one."""
    result = np.zeros(values.shape[1:], dtype=np.float32)
    seen = ~np.isnan(values)
    for location, series in np.argwhere(seen.any(axis=0)):
        result[location, series] = statistic(values[seen[:, location, series], location, series])
    for series in np.flatnonzero(seen.any(axis=(0, 1))):
        result[~seen[..., series].any(axis=0), series] = statistic(values[..., series][seen[..., series]])
    return result
