"""Scores of single tasks, and relative WIS over many. A table here is what `Tasks.score` returns."""

from collections.abc import Iterable, Mapping
from statistics import fmean
from typing import Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import BaseModel

from tapestry_ops.backtest.relative import Groups, grouped, relative_wis
from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.choices import Breakdown
from tapestry_ops.core.quantiles import LEVELS, wis
from tapestry_ops.core.series import Series
from tapestry_ops.core.signals import SIGNALS, Kind

Scale = Literal["native", "log"]
HeadlineName = Literal["native", "log", "ed"]
FIGURES: dict[HeadlineName, tuple[Kind, Scale]] = {
    "native": ("admissions", "native"),
    "log": ("admissions", "log"),
    "ed": ("ed", "native"),
}
"""The three headline figures: which signal each scores, and on which scale."""

_INTERVALS = {"cover50": (0.25, 0.75), "cover80": (0.1, 0.9), "cover95": (0.025, 0.975)}
TASK_SCORES = ("native", "log", *_INTERVALS)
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
    """These eight are means over the places other than the total."""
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
            figure: [getattr(score, scale) for score in scores if kind_of(score.target) == kind]
            for figure, (kind, scale) in FIGURES.items()
        }
        return cls(**{figure: mean_of(seasons) for figure, seasons in values.items()})


def mean_of(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def kind_of(target: str) -> Kind:
    """Which headline figures a target gives. Another hub's target gives those that admissions do."""
    return SIGNALS[target].kind if target in SIGNALS else "admissions"


def log_offset(series: Series) -> float:
    """What is added before taking logs. Percentages are mostly under 10, where adding 1 would hide much."""
    return 0.1 if series.measure == "percent" else 1.0


def task_scores(
    quantiles: Floats, truth: Floats, levels: ArrayLike = LEVELS, offset: Floats | float = 1.0
) -> dict[str, Floats]:
    """WIS on both scales, and whether each interval holds the truth.

    All are NaN without a forecast, as is an interval whose ends are not among the levels.
    """
    levels, offset = np.asarray(levels), np.asarray(offset)
    logs = np.log(np.maximum(quantiles, 0) + offset[..., None]), np.log(np.maximum(truth, 0) + offset)
    scores = {"native": wis(quantiles, truth, levels), "log": wis(*logs, levels)}
    for name, ends in _INTERVALS.items():
        low, high = (quantiles[..., np.isclose(levels, end)] for end in ends)
        holds = (low[..., 0] <= truth) & (truth <= high[..., 0]) if low.size and high.size else np.nan
        scores[name] = np.where(np.isnan(scores["native"]), np.nan, holds)
    return scores


def figures_of(groups: Groups, scores: Mapping[str, Floats], by: Breakdown | None) -> dict[str, Floats]:
    """From a table's columns as `[..., row]`, each `[..., group]`: tasks, relative WIS and coverage."""
    done = np.where(np.isnan(scores["native"]), np.nan, 1)
    figures = {"tasks": groups.sums(done).sum(axis=-1)}
    for name, values in scores.items():
        if "cover" in name:
            figures[name] = _mean(groups, values * done, by)
        elif not name.startswith("hub_"):
            figures[name] = relative_wis(groups.sums(values), groups.sums(scores[f"hub_{name}"] * done))
    return figures


def _mean(groups: Groups, values: Floats, by: Breakdown | None) -> Floats:
    """Over the places other than the total, unless each place is a group."""
    averaged = np.append(np.ones(groups.shape[1] - 1), by == "location")
    sums, counts = groups.sums(np.array([values, ~np.isnan(values)])) @ averaged
    return np.asarray(sums / np.where(counts, counts, np.nan))


def summarise(table: pd.DataFrame, by: Breakdown | None = None) -> list[Score]:
    """A score for each target and season, and within those for each value of `by`."""
    keys, groups = grouped(table, by)
    scores = {
        side + name: table[side + name].to_numpy(float) for side in ("", "hub_") for name in TASK_SCORES
    }
    figures = figures_of(groups, scores, by)
    figures["state_wis"] = _mean(groups, scores["native"], by)
    figures["state_log_wis"] = _mean(groups, scores["log"], by)
    margin = (table.hub_native - _NEAR_ZERO * table.unit).where(table.native.notna())
    near_zero = groups.sums(margin.to_numpy(float)) < 0
    return [
        Score(
            target=key["target"],
            season=key["season"],
            group=str(key[by]) if by else None,
            offered=key["offered"],
            near_zero=groups.codes[near_zero[row]].tolist(),
            **{name: number(values[row]) for name, values in figures.items()},
        )
        for row, key in enumerate(keys.to_dict("records"))
    ]


def number(value: float) -> float | None:
    """For JSON, which has no NaN."""
    return float(value) if np.isfinite(value) else None
