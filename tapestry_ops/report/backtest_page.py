"""A backtest's page: its tables, its scores through each season, and its fans against what happened."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from tapestry_ops.backtest.results import HUB_QUANTILE_COLUMNS, QUANTILE_COLUMNS, read_results, read_tasks
from tapestry_ops.backtest.scores import Score
from tapestry_ops.core.quantiles import LEVELS, MEDIAN
from tapestry_ops.core.signals import SIGNALS, Signal
from tapestry_ops.core.weeks import HORIZONS
from tapestry_ops.report.charts import Axis, Chart, Figure, highest, interval
from tapestry_ops.report.pages import write_page
from tapestry_ops.report.score_charts import score_rows
from tapestry_ops.report.signal_view import PLACES
from tapestry_ops.report.words import label, ratio, tick
from tapestry_ops.workspace.workspace import Hub, Workspace

PAGE = "backtest.html"
_HEADROOM = 1.6
"""How far above the truth an interval may stretch the axis before it is cut off."""


@dataclass(frozen=True)
class Breakdown:
    """Scores with a row for each group, and a column for each target and season."""

    columns: list[tuple[str, str]]
    rows: dict[str, list[Score | None]]

    @classmethod
    def of(cls, scores: list[Score], by_month: bool = False) -> "Breakdown":
        """Months are named without their year, so that the seasons share rows."""
        cells = {
            (f"{pd.Timestamp(str(s.group)):%B}" if by_month else str(s.group), s.target, s.season): s
            for s in sorted(scores, key=_in_season if by_month else lambda s: str(s.group))
        }
        columns = sorted({(score.target, score.season) for score in scores})
        return cls(columns, {group: [cells.get((group, *c)) for c in columns] for group, _, _ in cells})


def write_backtest_page(workspace: Workspace, hub: Hub, out_dir: Path) -> Path:
    results, tasks = read_results(out_dir), read_tasks(out_dir)
    ratios = {(s.target, s.season, s.group): s.native for s in results.by_location}
    fans: dict[str, dict[str, list[Figure]]] = {season: {} for season in results.seasons}
    for (target, season), table in tasks.groupby(["target", "season"]):
        signal = SIGNALS[str(target)]
        for code, chart in _fan_charts(signal, table).items():
            title = f"{label(signal)}, relative WIS {ratio(ratios.get((signal.name, str(season), code)))}"
            fans[str(season)].setdefault(code, []).append(Figure(title, chart))
    return write_page(
        workspace,
        "backtest.html",
        out_dir / PAGE,
        hub=hub.name,
        results=results,
        charts=score_rows(tasks),
        by_horizon=Breakdown.of(results.by_horizon),
        by_month=Breakdown.of(results.by_month, by_month=True),
        by_location=Breakdown.of(results.by_location),
        fans=fans,
    )


def _in_season(score: Score) -> str:
    """Sorts a season's months, which may run from one August to the next."""
    return f"{int(str(score.group)[:4]) - int(score.season[:4])}{str(score.group)[4:]}"


def _fan_charts(signal: Signal, tasks: pd.DataFrame) -> dict[str, Chart]:
    """One target and season. Only every fourth round is drawn, so that the fans lie end to end."""
    first = tasks.reference_date.min()
    rounds, horizons = ((tasks.reference_date - first).dt.days // 7).to_numpy(), tasks.horizon.to_numpy()
    places = pd.Index(PLACES).get_indexer(pd.Index(tasks.location))
    weeks = np.arange(rounds.max() + len(HORIZONS))
    truth = np.full((len(PLACES), len(weeks)), np.nan)
    truth[places, rounds + horizons] = tasks.truth
    fans = np.full((2, len(PLACES), rounds.max() + 1, len(HORIZONS), len(LEVELS)), np.nan)
    fans[:, places, rounds, horizons] = [tasks[QUANTILE_COLUMNS], tasks[HUB_QUANTILE_COLUMNS]]
    ours, hub = fans[:, :, :: len(HORIZONS)]
    ends = weeks[: ours.shape[1] * len(HORIZONS)].reshape(-1, len(HORIZONS))
    x, charts = Axis.of_weeks(first.date(), 0, int(weeks[-1])), {}
    for place in np.unique(places):
        top = highest(truth[place], ours[place, ..., MEDIAN], hub[place, ..., MEDIAN])
        top = max(top, min(highest(interval(ours[place], 95)[1]), _HEADROOM * highest(truth[place])))
        y = Axis.up_to(top, partial(tick, signal), signal.unit)
        chart = charts[PLACES[place]] = Chart(f"{label(signal)}: forecasts against the truth", x, y)
        chart.fan("ours", ends, ours[place], widths=[95, 50])
        chart.fan("other", ends, hub[place], widths=[95])
        chart.line("reported", weeks, truth[place])
    return charts
