"""Episodes: the recent weeks of every location, as seen from each of several origin Saturdays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Self

import numpy as np

from tapestry_ops.core.arrays import Bools, Floats, Ints
from tapestry_ops.core.panel import Panel
from tapestry_ops.core.signals import BUILT_IN, KINDS, SIGNALS, Signal

OWN = slice(len(KINDS))
"""The signals of the disease that is forecast. Any others follow them."""
UNSETTLED_WEEKS = 2
_NEVER_IN_TIME = [name for name, series in BUILT_IN.items() if series.lag_days > 4]
"""Their newest week comes out after Wednesday."""


@dataclass(frozen=True, eq=False)
class Episodes:
    """`values[episode, location, signal, week]` and `covariates` likewise. The last week is the origin."""

    origins: tuple[date, ...]
    locations: tuple[str, ...]
    signals: tuple[Signal, ...]
    values: Floats
    covariates: Floats
    is_preliminary: Bools
    """Of `values`: the reports of the `UNSETTLED_WEEKS` that are known not to be final."""

    @classmethod
    def cut(cls, panel: Panel, origins: Sequence[date], lookback: int) -> Self:
        """From a panel whose series are signals, then covariates."""
        signals = tuple(SIGNALS[name] for name in panel.series if name in SIGNALS)
        values = windows(panel, origins, range(1 - lookback, 1))
        values[:, :, np.isin(panel.series, _NEVER_IN_TIME), -1] = np.nan
        values, covariates = np.split(values, [len(signals)], axis=2)
        return cls(tuple(origins), panel.locations, signals, values, covariates, np.zeros(values.shape, bool))

    @property
    def lookback(self) -> int:
        return int(self.values.shape[-1])

    @property
    def is_count(self) -> Bools:
        return np.array([signal.is_count for signal in self.signals])

    @property
    def units(self) -> Floats:
        """Each signal's smallest reported step, as `[signal, 1]`."""
        return np.array([[signal.unit] for signal in self.signals], dtype=np.float32)

    @property
    def days(self) -> Ints:
        """The ordinal day of each `[episode, week]`."""
        origins = np.array([origin.toordinal() for origin in self.origins], dtype=int)
        return np.asarray(origins[:, None] + 7 * np.arange(1 - self.lookback, 1))

    def with_values(self, values: Floats) -> Self:
        return replace(self, values=values)

    def where(self, chosen: Bools) -> Self:
        origins = tuple(origin for origin, keep in zip(self.origins, chosen, strict=True) if keep)
        return replace(
            self,
            origins=origins,
            values=self.values[chosen],
            covariates=self.covariates[chosen],
            is_preliminary=self.is_preliminary[chosen],
        )

    def with_some_of(self, other: Self, rows: Ints) -> Self:
        return replace(
            self,
            origins=(*self.origins, *(other.origins[row] for row in rows)),
            values=np.concatenate([self.values, other.values[rows]]),
            covariates=np.concatenate([self.covariates, other.covariates[rows]]),
            is_preliminary=np.concatenate([self.is_preliminary, other.is_preliminary[rows]]),
        )

    def calendar(self) -> Floats:
        """`[episode, 3]`: the time of year as a sine and a cosine, and the distance from Christmas."""
        angle = 2 * np.pi / 365.25 * np.array([origin.timetuple().tm_yday for origin in self.origins])
        days = [(day - date(day.year - (day.month < 7), 12, 25)).days for day in self.origins]
        return np.stack([np.sin(angle), np.cos(angle), np.array(days) / 182], axis=-1)


def as_covariates(names: Sequence[str]) -> tuple[str, ...]:
    """Their names in a panel, where another disease's signal must not pass for one that is forecast."""
    return tuple(f"covariate {name}" if name in SIGNALS else name for name in names)


def windows(panel: Panel, origins: Sequence[date], offsets: Sequence[int]) -> Floats:
    """`[origin, location, series, offset]`: the weeks at those offsets, missing outside the panel."""
    rows = np.array([panel.index(origin) for origin in origins], dtype=int)[:, None] + np.array(offsets)
    padded = np.concatenate([panel.values, np.full((1, *panel.values.shape[1:]), np.nan)], dtype=np.float32)
    inside = (rows >= 0) & (rows < len(panel.values))
    return np.ascontiguousarray(np.moveaxis(padded[np.where(inside, rows, -1)], 1, -1))


def ceilings(signals: Sequence[Signal]) -> Floats:
    """The largest possible value, as `[signal, 1]`."""
    return np.array([[np.inf if signal.is_count else 1] for signal in signals], dtype=np.float32)
