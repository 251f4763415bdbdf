"""All that a fit may see."""

import hashlib
from dataclasses import dataclass, replace
from datetime import date
from typing import Self

import numpy as np

from tapestry_ops.core.arrays import Bools, Floats
from tapestry_ops.core.panel import Panel
from tapestry_ops.core.weeks import season_position
from tapestry_ops.members.neural.reporting.vintages import Vintages

OLD_EPISODES_PER_EPOCH = 100


@dataclass(frozen=True, eq=False)
class TrainingData:
    training: Vintages
    donors: Vintages
    """The season that lends its reporting errors, over the same weeks as `training`."""
    populations: Floats
    fluview: Panel | None
    """ILI, and positivity if the recipe uses it, from before the training seasons."""

    def validation_weeks(self) -> Bools:
        """Three weeks in every sixteen: early September, the turn of the year and mid April."""
        return np.array([season_position(week) % 16 in (4, 5, 6) for week in self.training.final.weeks])

    def keep(self, weeks: Bools) -> Self:
        return replace(self, training=self.training.keep(weeks), donors=self.donors.keep(weeks))

    def digest(self) -> str:
        """Equal digests mean equal fits, whichever releases the numbers came from."""
        panel = self.training.final
        first_weeks: list[date] = [panel.first_week, *([self.fluview.first_week] if self.fluview else [])]
        digest = hashlib.sha256(
            repr(([str(week) for week in first_weeks], panel.locations, panel.series)).encode()
        )
        arrays = [
            a for v in (self.training, self.donors) for a in (v.final.values, v.reports, v.settled.values)
        ]
        for array in [*arrays, self.populations, *([self.fluview.values] if self.fluview else [])]:
            digest.update(np.where(np.isnan(array), -1, array).astype("<f4").tobytes())
        return digest.hexdigest()
