"""What each predicted cell should have been, and how much it counts in the loss."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Self

import numpy as np

from tapestry_ops.core.arrays import Bools, Floats, Ints
from tapestry_ops.core.locations import US
from tapestry_ops.core.panel import Panel
from tapestry_ops.core.signals import SIGNALS
from tapestry_ops.core.weeks import WEEK, season_of
from tapestry_ops.members.neural.network import FUTURE, OFFSETS
from tapestry_ops.members.neural.reporting.episodes import OWN, windows
from tapestry_ops.members.neural.scaling import by_location, percentile_95
from tapestry_ops.members.neural.settings import LossSettings


@dataclass(frozen=True, eq=False)
class Labels:
    """Arrays over `[episode, location, signal, offset]`. The loss is the sum of weight x score."""

    values: Floats
    native_weight: Floats
    log_weight: Floats
    total_weight: Floats
    """`[episode, location, signal]`: the weight of the sum of the four future weeks."""
    importance: Floats
    """Roughly how much each cell adds to the gradient. Cells are sampled in proportion to it."""

    @classmethod
    def cut(cls, panel: Panel, origins: Sequence[date], scale: Floats, settings: LossSettings) -> Self:
        values = windows(panel, origins, OFFSETS)
        known = ~np.isnan(values)
        is_count = np.array([SIGNALS[name].is_count for name in panel.series])
        is_us = np.array(panel.locations) == US
        is_future = np.array(OFFSETS) > 0
        seasons = np.array([[season_of(origin + offset * WEEK) for offset in OFFSETS] for origin in origins])
        future = _nested_weights(known & is_future, seasons, is_count, is_us)
        weight = future + settings.reconstruction * _nested_weights(
            known & ~is_future, seasons, is_count, is_us
        )
        log_weight = future * np.where(is_count, settings.log, settings.log_ed).astype(np.float32)[:, None]
        complete = (
            known[..., FUTURE].all(-1) & is_count & (np.ptp(seasons[:, FUTURE], axis=1) == 0)[:, None, None]
        )
        total = _nested_weights(complete[..., None], seasons[:, -1:], is_count, is_us)[..., 0]
        values, scale = np.nan_to_num(values), scale[..., None]
        return cls(
            values=values,
            native_weight=weight / scale,
            log_weight=log_weight,
            total_weight=settings.four_week_total * total / (4 * scale[..., 0]),
            importance=weight * (values / scale + 0.02) ** 0.75 + log_weight,
        )

    def with_some_of(self, other: Self, rows: Ints, weight: float) -> Self:
        """Append a sample of `other`'s episodes, weighted to stand for all of them, times `weight`."""
        factor = weight * len(other.values) / len(rows)
        return type(self)(
            **{
                name: np.concatenate([own, getattr(other, name)[rows] * (1 if name == "values" else factor)])
                for name, own in vars(self).items()
            }
        )


def targets(panel: Panel, settings: LossSettings) -> Panel:
    """With only the signals that the network is to predict left in."""
    own = [name for name in panel.series[OWN] if SIGNALS[name].kind in settings.signals]
    return panel.with_values(np.where(np.isin(panel.series, own), panel.values, np.nan))


def loss_scale(panel: Panel) -> Floats:
    """`[location, signal]`: the 95th percentile, blended with the pooled one under 26 known weeks."""
    own = by_location(panel.values, percentile_95)
    pooled = by_location(panel.values.reshape(-1, 1, len(panel.series)), percentile_95)
    trust = np.minimum((~np.isnan(panel.values)).sum(axis=0) / 26, 1)
    floors = [1 if SIGNALS[name].is_count else 0.001 for name in panel.series]
    return np.asarray(np.maximum(trust * own + (1 - trust) * pooled, floors), dtype=np.float32)


def _nested_weights(valid: Bools, seasons: Ints, is_count: Bools, is_us: Bools) -> Floats:
    """Weights that sum to 1: seasons equal; admissions twice ED; states 0.8 and US 0.2; then cells equal."""
    weights = np.zeros(valid.shape)
    for season in np.unique(seasons):
        cells = valid & (seasons == season)[:, None, None]
        count = cells.sum(axis=(0, 3))
        states = _shares((count > 0) * ~is_us[:, None] * 1.0, axis=0)
        places = _shares(0.8 * states + 0.2 * (count > 0) * is_us[:, None], axis=0)
        signals = _shares(count.any(axis=0) * np.where(is_count, 1, 0.5), axis=0)
        weights += cells * (places * signals / np.maximum(count, 1))[..., None]
    return _shares(weights, axis=None).astype(np.float32)


def _shares(weights: Floats, axis: int | None) -> Floats:
    total = weights.sum(axis=axis, keepdims=True)
    return np.asarray(weights / np.where(total > 0, total, 1))
