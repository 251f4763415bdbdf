"""A panel: weekly values by location and series, as one array."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Self

import numpy as np

from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.weeks import WEEK, weeks_between


@dataclass(frozen=True, eq=False)
class Panel:
    """`values[week, location, series]` for consecutive Saturdays from `first_week`. NaN is missing."""

    first_week: date
    locations: tuple[str, ...]
    series: tuple[str, ...]
    values: Floats

    @property
    def last_week(self) -> date:
        return self.first_week + (len(self.values) - 1) * WEEK

    @property
    def weeks(self) -> list[date]:
        return weeks_between(self.first_week, self.last_week)

    def index(self, week: date) -> int:
        return (week - self.first_week).days // 7

    def __getitem__(self, series: str) -> Floats:
        """One series as a `[week, location]` view."""
        return self.values[..., self.series.index(series)]

    def with_values(self, values: Floats) -> Self:
        return replace(self, values=values)

    def select(self, series: Sequence[str]) -> Self:
        columns = [self.series.index(name) for name in series]
        return replace(self, series=tuple(series), values=self.values[..., columns])

    def between(self, first: date, last: date) -> Self:
        """A copy with exactly these weeks. Those that the panel lacks are missing."""
        rows = np.arange(self.index(first), self.index(last) + 1)
        held = (rows >= 0) & (rows < len(self.values))
        values = np.full((len(rows), *self.values.shape[1:]), np.nan)
        values[held] = self.values[rows[held]]
        return replace(self, first_week=first, values=values)
