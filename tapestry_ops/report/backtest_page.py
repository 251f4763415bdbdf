"""A backtest's page: its tables, its scores through each season, and its fans against what happened."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from tapestry_ops.backtest.grid import Grid
from tapestry_ops.backtest.results import read_results, read_tasks
from tapestry_ops.backtest.tasks import grid_of
from tapestry_ops.core.series import Series
from tapestry_ops.core.weeks import HORIZONS
from tapestry_ops.report.breakdowns import tables_of
from tapestry_ops.report.charts import Axis, Chart, Figure, at_usual_levels, highest, interval
from tapestry_ops.report.pages import write_page
from tapestry_ops.report.score_charts import score_rows
from tapestry_ops.report.words import label, ratio, tick, total_first
from tapestry_ops.workspace.workspace import Hub, Workspace

PAGE = "backtest.html"
_LAST_DEVELOPMENT_SEASON = "2025-26"
"""Every ensemble that comes with this package was designed with the seasons up to this one in view."""


def write_backtest_page(workspace: Workspace, hub: Hub, out_dir: Path) -> Path:
    results, tasks, grid = read_results(out_dir), read_tasks(out_dir), grid_of(hub)
    ratios = {(s.target, s.season, s.group): s.native for s in results.by_location}
    series, names = {one.name: one for one in grid.series}, grid.geography.names
    fans: dict[str, dict[str, list[Figure]]] = {season: {} for season in results.seasons}
    for (target, season), table in tasks.groupby(["target", "season"]):
        one = series[str(target)]
        for code, chart in _fan_charts(one, table, grid).items():
            title = f"{label(one)}, relative WIS {ratio(ratios.get((one.name, str(season), code)))}"
            fans[str(season)].setdefault(code, []).append(Figure(title, chart))
    return write_page(
        workspace,
        "backtest.html",
        out_dir / PAGE,
        hub=hub.name,
        names=names,
        results=results,
        development=[season for season in results.seasons if season <= _LAST_DEVELOPMENT_SEASON],
        charts=score_rows(tasks, grid.series),
        by_horizon=tables_of(results.by_horizon, "horizon", {}),
        by_month=tables_of(results.by_month, "month", {}),
        by_location=tables_of(results.by_location, "location", names),
        fans=fans,
    )


def _fan_charts(series: Series, tasks: pd.DataFrame, grid: Grid) -> dict[str, Chart]:
    """One target and season. Only every fourth round is drawn, so that the fans lie end to end."""
    first, codes, steps = tasks.reference_date.min(), total_first(grid.geography), len(HORIZONS)
    rounds, horizons = ((tasks.reference_date - first).dt.days // 7).to_numpy(), tasks.horizon.to_numpy()
    places = pd.Index(codes).get_indexer(pd.Index(tasks.location))
    weeks = np.arange(rounds.max() + steps)
    truth = np.full((len(codes), len(weeks)), np.nan)
    truth[places, rounds + horizons] = tasks.truth
    fans = np.full((2, len(codes), rounds.max() + 1, steps, len(grid.levels)), np.nan)
    fans[:, places, rounds, horizons] = [tasks[[f"{q}{p:g}" for p in grid.levels]] for q in ("q", "hub_q")]
    ours, hub = fans = at_usual_levels(fans[:, :, ::steps], grid.levels)
    ends = weeks[: ours.shape[1] * steps].reshape(-1, steps)
    x, charts = Axis.of_weeks(first.date(), 0, int(weeks[-1])), {}
    for place in np.unique(places):
        top = highest(truth[place], interval(fans[:, place], 95)[1])
        y = Axis.of_roots(top, partial(tick, series), series.unit)
        chart = charts[codes[place]] = Chart(f"{label(series)}: forecasts against the truth", x, y)
        chart.fan("ours", ends, ours[place], widths=[95, 50])
        chart.fan("other", ends, hub[place], widths=[95])
        chart.line("reported", weeks, truth[place])
    return charts
