"""Scores of single tasks, and relative WIS over many. A table here is what `Tasks.score` returns."""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from tapestry_ops.core.arrays import Floats, Ints, observed_mean
from tapestry_ops.core.locations import STATES_AND_US, US
from tapestry_ops.core.quantiles import wis
from tapestry_ops.core.signals import SIGNALS, Kind

Scale = Literal["native", "log"]
Figure = Literal["native", "log", "ed"]
Breakdown = Literal["horizon", "month", "location"]
FIGURES: dict[Figure, tuple[Kind, Scale]] = {
    "native": ("admissions", "native"),
    "log": ("admissions", "log"),
    "ed": ("ed", "native"),
}
"""The three headline figures: which signal each scores, and on which scale."""

_INTERVALS = {"cover50": (6, 16), "cover80": (3, 19), "cover95": (1, 21)}
_US_WEIGHT = 0.2
_NEAR_ZERO = 0.1
"""A mean WIS, in the signal's units, below which a ratio to it says little."""


class Score(BaseModel, frozen=True):
    """One target in one season, or a part of it. Every figure is over the `tasks` that were forecast."""

    target: str
    season: str
    group: str | None = None
    """The horizon, month or location, in a breakdown."""
    offered: int
    tasks: int
    native: float | None
    log: float | None
    """Relative WIS. The hub ensemble has 1."""
    pairwise: float | None = None
    """CDC's pairwise relative WIS. The hub's baseline has 1."""
    state_wis: float | None
    state_log_wis: float | None
    cover50: float | None
    cover80: float | None
    cover95: float | None
    hub_cover50: float | None
    hub_cover80: float | None
    hub_cover95: float | None
    """These eight are means over the states and DC."""
    near_zero: tuple[str, ...] = ()
    """Locations where the hub ensemble's WIS is near zero. They count, unless it is exactly zero."""


class Headline(BaseModel, frozen=True):
    """Relative WIS as the plain mean over seasons."""

    native: float | None
    log: float | None
    ed: float | None

    @classmethod
    def of(cls, scores: Iterable[Score]) -> Self:
        scores = list(scores)
        values = {
            figure: [getattr(score, scale) for score in scores if SIGNALS[score.target].kind == kind]
            for figure, (kind, scale) in FIGURES.items()
        }
        return cls(**{figure: mean_of(seasons) for figure, seasons in values.items()})


def mean_of(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def task_scores(quantiles: Floats, truth: Floats) -> dict[str, Floats]:
    """WIS on both scales, and whether each interval holds the truth. All are NaN without a forecast."""
    native = wis(quantiles, truth)
    covered = {
        name: np.where(
            np.isnan(native), np.nan, (quantiles[..., low] <= truth) & (truth <= quantiles[..., high])
        )
        for name, (low, high) in _INTERVALS.items()
    }
    return {"native": native, "log": wis(np.log1p(np.maximum(quantiles, 0)), np.log1p(truth)), **covered}


def relative_wis(own: Floats, hub: Floats) -> Floats:
    """From summed WIS as `[..., location]`, US last: 0.8 x the states' mean ratio + 0.2 x the US ratio."""
    ratios = np.divide(own, hub, out=np.full(own.shape, np.nan), where=hub > 0)
    states, nation = observed_mean(ratios[..., :-1], -1), ratios[..., -1]
    blend = (1 - _US_WEIGHT) * states + _US_WEIGHT * nation
    return np.asarray(np.where(np.isnan(blend), np.fmax(states, nation), blend))


def sums_by_location(table: pd.DataFrame, groups: Ints, count: int, columns: Sequence[str]) -> list[Floats]:
    """For each column, its sum as `[group, location]` over the tasks that were forecast."""
    done, size = table.native.notna().to_numpy(), len(STATES_AND_US)
    cells = (groups * size + pd.Index(STATES_AND_US).get_indexer(pd.Index(table.location)))[done]
    return [
        np.bincount(cells, table[name].to_numpy(float)[done], count * size).reshape(count, size).astype(float)
        for name in columns
    ]


def summarise(table: pd.DataFrame, by: Breakdown | None = None) -> list[Score]:
    """A score for each target and season, and within those for each value of `by`."""
    grouped = table.groupby(["target", "season", *([by] if by else [])])
    offered = grouped.size()
    means = {"state_wis": "native", "state_log_wis": "log"}
    means |= {prefix + name: prefix + name for prefix in ("", "hub_") for name in _INTERVALS}
    columns = ["tasks", "hub_native", "hub_log", *means.values()]
    totals = sums_by_location(table.assign(tasks=1), grouped.ngroup().to_numpy(), len(offered), columns)
    sums = dict(zip(columns, totals, strict=True))
    figures = {scale: relative_wis(sums[scale], sums[f"hub_{scale}"]) for scale in ("native", "log")}
    locations = np.array(STATES_AND_US)
    averaged = (locations != US) | (by == "location")
    counts = sums["tasks"] @ averaged
    figures |= {name: sums[of] @ averaged / np.where(counts, counts, np.nan) for name, of in means.items()}
    return [
        Score(
            target=key[0],
            season=key[1],
            group=str(key[2]) if by else None,
            offered=offered.iloc[row],
            tasks=sums["tasks"][row].sum(),
            near_zero=locations[
                sums["hub_native"][row] < _NEAR_ZERO * SIGNALS[key[0]].unit * sums["tasks"][row]
            ].tolist(),
            **{name: number(values[row]) for name, values in figures.items()},
        )
        for row, key in enumerate(offered.index)
    ]


def number(value: float) -> float | None:
    """For JSON, which has no NaN."""
    return float(value) if np.isfinite(value) else None
