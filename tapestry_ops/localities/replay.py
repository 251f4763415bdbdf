"""How the forecasts of a file's recent weeks would have done, against a flat baseline."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from tapestry_ops.core.arrays import Floats, observed_mean
from tapestry_ops.core.quantiles import MEDIAN, round_half_up, wis
from tapestry_ops.core.weeks import HORIZONS
from tapestry_ops.localities.rounds import REPLAYED, LocalRounds
from tapestry_ops.report.charts import interval


@dataclass(frozen=True, eq=False)
class LocalReplay:
    """Arrays are `[round, place, horizon]`, oldest first, and NaN where there is nothing to score."""

    medians: Floats
    ours: Floats
    flat: Floats
    """Weighted interval scores."""
    cover50: Floats
    cover95: Floats

    @classmethod
    def of(cls, rounds: LocalRounds) -> Self:
        values = rounds.reports.values
        truth = np.pad(values, ((REPLAYED, len(HORIZONS)), (0, 0)), constant_values=np.nan)
        tables = np.full((5, REPLAYED, values.shape[1], len(HORIZONS)), np.nan)
        for ago in range(1, REPLAYED + 1):
            if (made := rounds.round(ago)) and (quantiles := rounds.forecast(ago)) is not None:
                quantiles = round_half_up(quantiles) if rounds.reports.measure == "count" else quantiles
                outcome = truth[-len(HORIZONS) - ago : -ago].T
                ours = wis(quantiles, outcome)
                ends = (interval(quantiles, width) for width in (50, 95))
                covered = [((low <= outcome) & (outcome <= high)) + 0 * ours for low, high in ends]
                tables[:, -ago] = quantiles[..., MEDIAN], ours, wis(made.flat, outcome) + 0 * ours, *covered
        return cls(*tables)

    @property
    def rounds(self) -> int:
        return int((~np.isnan(self.ours)).any(axis=(1, 2)).sum())

    def by_place(self, horizons: slice = slice(None)) -> Floats:
        """Our summed score over the baseline's. Below 1 is better."""
        ours, flat = (np.nansum(scores[..., horizons], axis=(0, 2)) for scores in (self.ours, self.flat))
        return np.asarray(ours / np.where(flat > 0, flat, np.nan))

    def to_frame(self) -> pd.DataFrame:
        """A row for each horizon and one for `all`. `relative` is the mean of `by_place`."""
        chosen = {str(horizon): slice(horizon, horizon + 1) for horizon in HORIZONS} | {"all": slice(None)}
        return pd.DataFrame(
            {
                "horizon": name,
                "tasks": int((~np.isnan(self.ours[..., part])).sum()),
                "relative": float(observed_mean(self.by_place(part), 0)),
                "cover50": float(observed_mean(self.cover50[..., part].ravel(), 0)),
                "cover95": float(observed_mean(self.cover95[..., part].ravel(), 0)),
            }
            for name, part in chosen.items()
        )
