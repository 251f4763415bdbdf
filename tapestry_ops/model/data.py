"""All that a fit may see."""

import hashlib
from dataclasses import dataclass, replace
from datetime import date
from typing import Self

import numpy as np

from tapestry_ops.core.arrays import Bools, Floats
from tapestry_ops.core.locations import US
from tapestry_ops.core.panel import Panel
from tapestry_ops.core.signals import SIGNALS
from tapestry_ops.core.weeks import season_position
from tapestry_ops.model.scaling import by_location, percentile_95
from tapestry_ops.nowcast.vintages import Vintages


@dataclass(frozen=True, eq=False)
class TrainingData:
    training: Vintages
    donors: Vintages
    """The season that lends its reporting errors, over the same weeks as `training`."""
    populations: Floats
    ili: Panel | None

    def validation_weeks(self) -> Bools:
        """Three weeks in every sixteen: early September, the turn of the year and mid April."""
        return np.array([season_position(week) % 16 in (4, 5, 6) for week in self.training.final.weeks])

    def keep(self, weeks: Bools) -> Self:
        return replace(self, training=self.training.keep(weeks), donors=self.donors.keep(weeks))

    def ili_as_signals(self) -> Panel:
        """The ILI history in the guise of every signal, matched to each location's 95th percentile."""
        assert self.ili is not None
        modern = self.training.signals
        ratio = by_location(modern.values, percentile_95) / np.maximum(
            by_location(self.ili.values, percentile_95), 1e-6
        )
        values = np.minimum(
            self.ili.values * ratio, [np.inf if SIGNALS[s].is_count else 1 for s in modern.series]
        )
        values[:, np.array(modern.locations) == US] = np.nan
        series = self.training.final.series
        absent = np.full((*values.shape[:2], len(series) - len(modern.series)), np.nan)
        return Panel(self.ili.first_week, modern.locations, series, np.concatenate([values, absent], axis=-1))

    def digest(self) -> str:
        """Equal digests mean equal fits, whichever releases the numbers came from."""
        panel = self.training.final
        first_weeks: list[date] = [panel.first_week, *([self.ili.first_week] if self.ili else [])]
        digest = hashlib.sha256(
            repr(([str(week) for week in first_weeks], panel.locations, panel.series)).encode()
        )
        arrays = [
            a for v in (self.training, self.donors) for a in (v.final.values, v.reports, v.settled.values)
        ]
        for array in [*arrays, self.populations, *([self.ili.values] if self.ili else [])]:
            digest.update(np.where(np.isnan(array), -1, array).astype("<f4").tobytes())
        return digest.hexdigest()
