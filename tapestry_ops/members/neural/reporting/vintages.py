"""Final values and the reports that preceded them, in one structure. A fold is a mask over it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Self

import numpy as np

from tapestry_ops.core.arrays import Bools, Floats, any_observed, observed_max
from tapestry_ops.core.panel import Panel
from tapestry_ops.core.signals import SIGNALS
from tapestry_ops.core.weeks import season_of
from tapestry_ops.members.neural.reporting.episodes import Episodes

REPORTED_WEEKS = 16


@dataclass(frozen=True, eq=False)
class Vintages:
    final: Panel
    """The signals, then any covariates."""
    reports: Floats
    """`[origin, location, signal, week]`: the last `REPORTED_WEEKS` as known at each origin's deadline."""
    settled: Panel
    """The signals as known 88 days after each week."""

    @property
    def signals(self) -> Panel:
        return self.final.select([name for name in self.final.series if name in SIGNALS])

    @property
    def seasons(self) -> list[int]:
        return sorted({season_of(week) for week in self.origins})

    @property
    def origins(self) -> list[date]:
        """The weeks that hold any value of a signal."""
        held = any_observed(self.signals.values, axis=(1, 2))
        return [week for week, keep in zip(self.final.weeks, held, strict=True) if keep]

    def keep(self, weeks: Bools) -> Self:
        """Blank every other week: as a value, as an origin and inside every report."""
        cells = np.lib.stride_tricks.sliding_window_view(
            np.pad(weeks, (REPORTED_WEEKS - 1, 0)), REPORTED_WEEKS
        )
        return replace(
            self,
            final=blank(self.final, ~weeks),
            reports=np.where((cells & weeks[:, None])[:, None, None], self.reports, np.nan),
            settled=blank(self.settled, ~weeks),
        )

    def with_covariates(self, names: Sequence[str]) -> Self:
        return replace(self, final=self.final.select([*self.signals.series, *names]))

    def episodes(self, lookback: int, origins: Sequence[date] | None = None) -> Episodes:
        return Episodes.cut(self.final, self.origins if origins is None else origins, lookback)

    def as_reported(self, episodes: Episodes) -> Episodes:
        rows = [self.final.index(origin) for origin in episodes.origins]
        return episodes.with_values(self.reports[rows][..., -episodes.lookback :])

    def season_peaks(self) -> Panel:
        """For each week, the highest value of its season, by location and signal."""
        signals = self.signals
        seasons = np.array([season_of(week) for week in signals.weeks])
        peaks = np.empty_like(signals.values)
        for season in np.unique(seasons):
            peaks[seasons == season] = observed_max(signals.values[seasons == season], axis=0)
        return signals.with_values(peaks)


def blank(panel: Panel, weeks: Bools) -> Panel:
    return panel.with_values(np.where(weeks[:, None, None], np.nan, panel.values))
