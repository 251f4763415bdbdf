"""A trend: the recent growth carries on. It needs no fit, so it cannot have learned one season's shape."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from tapestry_ops.core.arrays import Bools, Floats, carry, observed_mean, observed_median
from tapestry_ops.core.forecast import Prediction
from tapestry_ops.core.geography import Geography
from tapestry_ops.core.panel import Panel
from tapestry_ops.core.quantiles import quantiles_of
from tapestry_ops.core.series import Series
from tapestry_ops.core.weeks import HORIZONS
from tapestry_ops.members.recipe import Member, Recipe
from tapestry_ops.prepare.log_scale import cushions, from_logs
from tapestry_ops.prepare.voluntary import replace_voluntary

if TYPE_CHECKING:
    from tapestry_ops.snapshot.snapshot import Snapshot

_DRAWS = 1000
_WEEKS = 13
_OWN_SHARE = 0.3
"""Of a place's growth. The rest is that of all places, which is far less noisy."""
_SHOCK_MEMORY = 0.75


class Trend(Recipe):
    damping: float = Field(0.9, ge=0, le=1)
    """How much of the growth is left after each week."""
    memory: float = Field(0.6, gt=0, le=1)
    """How much a week's growth counts against that of the week after."""

    @property
    def description(self) -> str:
        return "a damped trend"

    def predict(self, members: Sequence[Member], snapshot: Snapshot) -> Prediction:
        paths = self.paths(replace_voluntary(snapshot.panel), snapshot.signals, snapshot.geography)
        return Prediction(quantiles_of(paths)[None], paths[None])

    def paths(self, panel: Panel, series: Sequence[Series], geography: Geography) -> Floats:
        """`[location, series, horizon, draw]`: growth takes shocks, partly shared, and reports are noisy."""
        cushion = cushions(series, geography)
        logs = np.log(panel.values[-_WEEKS:] + cushion)
        changes = np.diff(logs, axis=0)
        growth = self._growth(changes, np.array(geography.codes) == geography.total)
        noise = observed_mean(np.abs(np.diff(changes, axis=0)), 0, empty=0.3) / 1.95

        # Each week, carried forward to the newest, is a reading of its level. A noisy place leans on more.
        readings = carry(logs + growth * np.arange(len(logs))[::-1, None, None])
        earlier = 0.65 * readings[-2] + 0.35 * readings[-3]
        level = readings[-1] + np.clip(noise / 0.3, 0, 0.6) * (earlier - readings[-1])

        rng, paths = np.random.default_rng(0), np.empty((*level.shape, len(HORIZONS), _DRAWS), np.float32)
        heavy_tails = (0.9 / np.sqrt(rng.chisquare(5, _DRAWS) / 5)).astype(np.float32)

        def draws(shared: float = 0) -> Floats:
            """`[location, series, draw]`. `shared` of the variance is common to all places."""
            own = rng.standard_normal((len(level), 1, _DRAWS), np.float32)
            common = rng.standard_normal(_DRAWS)
            return np.asarray(((1 - shared) ** 0.5 * own + shared**0.5 * common) * heavy_tails)

        noise, growth = noise[..., None], growth[..., None]
        volatility, shock = 0.07 + 0.2 * np.abs(growth), draws(0.5)
        path = level[..., None] + 0.55 * noise * draws()
        for horizon in HORIZONS:
            path = path + growth * self.damping ** (horizon + 1) + volatility * shock
            paths[:, :, horizon] = path + 0.95 * noise * draws()
            shock = _SHOCK_MEMORY * shock + (1 - _SHOCK_MEMORY**2) ** 0.5 * draws(0.5)
        return from_logs(paths, cushion)

    def _growth(self, changes: Floats, is_total: Bools) -> Floats:
        """`[location, series]`, from the place's own series and those of all places."""
        fading = (self.memory ** np.arange(len(changes)))[::-1, None, None] * ~np.isnan(changes)
        weight = fading.sum(axis=0)
        own = np.nansum(changes * fading, axis=0) / np.where(weight > 0, weight, np.nan)
        own = observed_mean(np.stack(np.broadcast_arrays(own, observed_mean(own, -1)[:, None])), 0)
        everywhere = observed_mean(np.vstack([observed_median(own, 0), own[is_total]]), 0, empty=0)
        return np.where(np.isnan(own), everywhere, _OWN_SHARE * own + (1 - _OWN_SHARE) * everywhere)


RECIPE = Trend
