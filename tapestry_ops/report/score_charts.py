"""Scores through a season, from a table of scored tasks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tapestry_ops.backtest.relative import relative_wis, sums_by_location
from tapestry_ops.core.series import Series
from tapestry_ops.report.charts import Axis, Chart, Figure, highest
from tapestry_ops.report.words import label, percent, tick

_COLUMNS = ("tasks", "native", "hub_native", "cover50", "hub_cover50", "cover95", "hub_cover95")


@dataclass(frozen=True)
class ChartRow:
    title: str
    figures: list[Figure]


def score_rows(table: pd.DataFrame, series: Sequence[Series]) -> list[ChartRow]:
    """A row of charts for each target and season."""
    named = {one.name: one for one in series}
    return [
        ChartRow(f"{label(str(target))}, {season}", _figures(named[str(target)], tasks))
        for (target, season), tasks in table.groupby(["target", "season"])
    ]


def _figures(signal: Series, tasks: pd.DataFrame) -> list[Figure]:
    first = tasks.reference_date.min()
    rounds = ((tasks.reference_date - first).dt.days // 7).to_numpy()
    weeks = np.arange(rounds.max() + 1)
    sums = dict(
        zip(_COLUMNS, sums_by_location(tasks.assign(tasks=1), rounds, len(weeks), _COLUMNS), strict=True)
    )
    counts = sums["tasks"][:, :-1].sum(axis=1)
    means = {name: sums[name][:, :-1].sum(axis=1) / np.where(counts, counts, np.nan) for name in _COLUMNS}
    x = Axis.of_weeks(first.date(), 0, int(weeks[-1]))

    def figure(title: str, y: Axis, ours: ArrayLike, hub: ArrayLike, par: float = np.nan) -> Figure:
        chart = Chart(f"{label(signal)}: {title}", x, y)
        chart.line("par", [x.low, x.high], par)
        for style, values in (("other", hub), ("ours", ours)):
            chart.line(style, weeks, values)
            chart.dots(style, weeks, values)
        return Figure(title, chart)

    to_date = relative_wis(sums["native"].cumsum(axis=0), sums["hub_native"].cumsum(axis=0))
    wis = means["native"], means["hub_native"]
    shares = Axis.up_to(1, percent)
    return [
        figure("Relative WIS so far", Axis.up_to(highest(to_date, 1.2), "{:g}".format), to_date, 1),
        figure(
            "Mean WIS, without the total",
            Axis.up_to(highest(*wis), partial(tick, signal), signal.unit / 10),
            *wis,
        ),
        figure("50% coverage", shares, means["cover50"], means["hub_cover50"], 0.5),
        figure("95% coverage", shares, means["cover95"], means["hub_cover95"], 0.95),
    ]
