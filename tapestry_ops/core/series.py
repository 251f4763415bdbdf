"""A series: one weekly quantity that the archive can hold. `signals.py` has the built-in ones."""

import math
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Literal

from tapestry_ops.core.weeks import deadline_on, season_of, season_start

Disease = Literal["flu", "covid", "rsv"]
Kind = Literal["admissions", "ed"]
Measure = Literal["count", "share", "percent", "rate", "level"]
"""A share runs from 0 to 1, a percent to 100 and a rate without limit. A level may also be negative."""

_RANGES: dict[Measure, tuple[float, float]] = {
    "count": (0, 1e7),
    "share": (0, 1),
    "percent": (0, 100),
    "rate": (0, math.inf),
    "level": (-math.inf, math.inf),
}


@dataclass(frozen=True)
class Series:
    name: str
    """Its `target` in the hubs' files and in imports."""
    measure: Measure = "level"
    disease: Disease | None = None
    lag_days: int = 4
    """From a week's Saturday to its first publication."""
    revised: bool = True
    dated: bool = True
    """Whether its past releases can be had. If not, its history counts as known by `presumed_known`."""
    national: bool = False
    """Whether it is stated for the total alone, which then stands for every place."""
    is_target: bool = False
    """Whether a hub asks for forecasts of it."""

    @property
    def is_count(self) -> bool:
        return self.measure == "count"

    @property
    def kind(self) -> Kind:
        """The output that covers it: `admissions` is any count, and `ed` anything else."""
        return "admissions" if self.is_count else "ed"

    @property
    def unit(self) -> float:
        """The smallest step in which it is reported."""
        return {"count": 1.0, "percent": 0.01}.get(self.measure, 0.0001)

    @property
    def floor(self) -> float:
        return _RANGES[self.measure][0]

    @property
    def ceiling(self) -> float:
        return _RANGES[self.measure][1]

    def presumed_known(self, week: date) -> datetime:
        """When a value that has no release date counts as known.

        That is after the lag if the series is never revised. Otherwise the value holds hindsight, and waits
        for the end of its season: it serves for training, and not for replaying that season.
        """
        day = week + timedelta(days=self.lag_days)
        return deadline_on(max(day, season_start(season_of(week) + 1)) if self.revised else day)
