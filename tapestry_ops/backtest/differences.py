"""The difference between two forecasters on identical tasks, and how much of it could be luck."""

import numpy as np
import pandas as pd

from tapestry_ops.backtest.relative import relative_wis, sums_by_location
from tapestry_ops.backtest.results import Difference
from tapestry_ops.backtest.scores import FIGURES, HeadlineName, kind_of
from tapestry_ops.core.arrays import Floats, observed_mean

BLOCK_WEEKS = 4
"""Forecasts made within four weeks share target weeks, so their errors are not independent."""
_DRAWS = 2000


def on_shared_tasks(first: pd.DataFrame, second: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Of two tables of the same `Tasks`, the rows that both forecast."""
    both = first.native.notna() & second.native.notna()
    return first[both], second[both]


def differences(first: pd.DataFrame, second: pd.DataFrame) -> list[Difference]:
    """For each headline figure that has shared tasks."""
    first, second = on_shared_tasks(first, second)
    found = (_difference(figure, first, second) for figure in FIGURES)
    return [difference for difference in found if difference]


def against_hub(table: pd.DataFrame) -> list[Difference]:
    return differences(table, table.assign(native=table.hub_native, log=table.hub_log))


def _difference(figure: HeadlineName, first: pd.DataFrame, second: pd.DataFrame) -> Difference | None:
    kind, scale = FIGURES[figure]
    targets = [name for name in first.target.unique() if kind_of(name) == kind]
    table = first.assign(other=second[scale])[first.target.isin(targets)]
    rng, seasons = np.random.default_rng(0), []
    for _, season in table.groupby("season"):
        weeks, dates = pd.factorize(season.reference_date, sort=True)
        weights = _resampled_weeks(len(dates), rng)
        sums = sums_by_location(season, weeks, len(dates), [scale, "other", f"hub_{scale}"])
        own, other, hub = (weights @ by_week for by_week in sums)
        seasons.append([relative_wis(own, hub), relative_wis(other, hub)])
    if not seasons:
        return None
    own, other = observed_mean(np.array(seasons), 0)
    if np.isnan(own[0]):
        return None
    low, high = np.nanquantile((own - other)[1:], [0.025, 0.975])
    return Difference(figure=figure, tasks=len(table), first=own[0], second=other[0], low=low, high=high)


def _resampled_weeks(weeks: int, rng: np.random.Generator) -> Floats:
    """`[draw, week]`: how often a circular block bootstrap takes each week. Row 0 takes each once."""
    block = min(BLOCK_WEEKS, max(weeks // 2, 1))
    starts = rng.integers(weeks, size=(_DRAWS, -(-weeks // block), 1))
    taken = ((starts + np.arange(block)) % weeks).reshape(_DRAWS, -1)[:, :weeks]
    return np.vstack([np.ones(weeks), (taken[..., None] == np.arange(weeks)).sum(axis=1)])
