"""One signal's forecast as draws of whole seasons. Every output is read from it, so they tell one story."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np

from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.forecast import NOWCAST_WEEKS, Forecast
from tapestry_ops.core.quantiles import LEVELS, quantiles_of, round_half_up, values_at
from tapestry_ops.core.series import Series
from tapestry_ops.core.signals import SIGNALS
from tapestry_ops.core.weeks import HORIZONS, WEEK, season_position
from tapestry_ops.outputs.continuation import Curves
from tapestry_ops.outputs.paths import choose_paths, match_quantiles
from tapestry_ops.outputs.reported import draw_reported, past_revisions
from tapestry_ops.prepare.doubt import cover_draws, with_width
from tapestry_ops.prepare.precedents import REVISED_WEEKS
from tapestry_ops.snapshot.snapshot import Snapshot

ED_CAP = 0.25
ADMISSIONS_CAP = 0.005
"""As a share of the population. FluSight refuses files above either cap."""
DRAWS = 2000


@dataclass(frozen=True, eq=False)
class Outlook:
    """The first axis of each array is the location. Every step seeds its own random numbers, so no output
    depends on which others are asked for.
    """

    snapshot: Snapshot
    forecast: Forecast
    signal: Series

    @property
    def populations(self) -> Floats:
        return self.snapshot.populations

    @cached_property
    def caps(self) -> Floats:
        if self.signal.name not in SIGNALS:
            return np.full(len(self.forecast.locations), self.signal.ceiling)
        admissions: Floats = np.floor(ADMISSIONS_CAP * self.populations)
        return admissions if self.signal.is_count else np.full_like(admissions, ED_CAP)

    @property
    def uncapped(self) -> Floats:
        return self.forecast.quantiles[:, self._column]

    @cached_property
    def quantiles(self) -> Floats:
        """`[location, horizon, level]`, as submitted. What is not forecast is zero here, and gets no row."""
        quantiles = np.nan_to_num(self.uncapped)
        lower_half = np.arange(quantiles.shape[-1]) < quantiles.shape[-1] // 2
        # Even a forecast that lies wholly above the cap keeps some width.
        return np.asarray(
            np.minimum(quantiles, self.caps[:, None, None] - self.signal.unit * lower_half).round(7)
        )

    def samples(self, count: int) -> Floats:
        """`[location, horizon, draw]`"""
        recipes = self.forecast.recipes.values()
        members = [paths[:, self._column] for r in recipes if r.paths is not None for paths in r.paths]
        members = [paths for paths in members if not np.isnan(paths).all()]
        return self._rounded(match_quantiles(choose_paths(members, count), self.quantiles))

    @cached_property
    def paths(self) -> Floats:
        return self.samples(DRAWS)

    @cached_property
    def revisions(self) -> Floats | None:
        then, now = self.snapshot.precedents.revisions(self.signal)
        newest = self._screened[:, -REVISED_WEEKS:], self._corrected[:, -REVISED_WEEKS:]
        return past_revisions(*(values / self.signal.unit for values in (then, now, *newest)))

    @cached_property
    def reported(self) -> Floats:
        """`[location, week, draw]`: the final values of the season's weeks so far, up to horizon -1."""
        weeks = max(season_position(self.snapshot.reference_date), REVISED_WEEKS)
        following = (
            self.paths[:, 0]
            if self.has_paths
            else values_at(self.quantiles[:, 0], (np.arange(DRAWS) + 0.5) / DRAWS)
        )
        unit, (widening, *rival) = self.signal.unit, self.snapshot.screened.doubt[..., self._column]
        rng = np.random.default_rng(1)
        draws = draw_reported(
            self._corrected[:, -weeks:] / unit, self.revisions, widening, following / unit, rng
        )
        draws[:, -1] = cover_draws(draws[:, -1], following, *rival)
        return self._rounded(self._capped(draws * unit))

    @cached_property
    def newest_quantiles(self) -> Floats:
        """`[location, level]` for horizon -1."""
        unit = self.signal.unit
        wide = with_width(quantiles_of(self.reported[:, -1]) / unit, LEVELS) * unit
        return self._rounded(np.minimum(wide, self.caps[:, None]))

    @cached_property
    def curves(self) -> Curves | None:
        precedents = self.snapshot.precedents
        return Curves.of(precedents.admissions, precedents.flu_visits, self.populations)

    def draws_of(self, weeks: Sequence[date], curves: Curves) -> Floats:
        """`[location, week, draw]` for any weeks of the round's season."""
        day = self.snapshot.reference_date
        horizons = np.array([(week - day) // WEEK for week in weeks])
        season = np.concatenate([self.reported, self.paths], axis=1)
        if (beyond := int(horizons.max()) - HORIZONS[-1]) > 0:
            later = curves.extend(
                season, season_position(day) + HORIZONS[-1], beyond, np.random.default_rng(2)
            )
            season = np.concatenate([season, self._capped(later)], axis=1)
        return season[:, horizons + self.reported.shape[1]]

    @property
    def has_paths(self) -> bool:
        return any(recipe.paths is not None for recipe in self.forecast.recipes.values())

    @property
    def _column(self) -> int:
        return self.forecast.signals.index(self.signal)

    @property
    def _screened(self) -> Floats:
        return self.snapshot.screened.panel[self.signal.name].T

    @cached_property
    def _corrected(self) -> Floats:
        """`[location, week]`: the screened reports, ending with the nowcast."""
        nowcast = self.forecast.nowcast
        if nowcast is None:
            nowcast = np.moveaxis(self.snapshot.panel.values[-NOWCAST_WEEKS:], 0, -1)
        return np.concatenate([self._screened[:, : -nowcast.shape[-1]], nowcast[:, self._column]], axis=1)

    def _capped(self, values: Floats) -> Floats:
        return np.minimum(values, self.caps[:, None, None])

    def _rounded(self, values: Floats) -> Floats:
        return round_half_up(values) if self.signal.is_count else values.round(7)
