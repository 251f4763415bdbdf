"""The page of a local forecast."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tapestry_ops.core.arrays import observed_mean
from tapestry_ops.core.quantiles import MEDIAN
from tapestry_ops.core.weeks import HORIZONS, WEEK
from tapestry_ops.report.charts import Axis, Chart, Figure, highest, interval
from tapestry_ops.report.pages import write_page
from tapestry_ops.report.words import month_and_day, ratio
from tapestry_ops.workspace.workspace import Workspace

if TYPE_CHECKING:
    from tapestry_ops.localities.forecast import LocalForecast

_CHARTS, _PAST_WEEKS = 200, 20
_VIEWS = {
    "shape": "a network that reads the shape of the recent weeks",
    "smooth": "the same network, on counts with their chance swings smoothed",
    "calendar": "the same network, told the time of year",
    "state": "the state's forecast, scaled to the place",
    "flat": "no change",
}


def write_local_page(workspace: Workspace | None, forecast: LocalForecast, path: Path) -> Path:
    reports, relative = forecast.reports, forecast.replay.by_place()
    names, made = reports.geography.codes, np.flatnonzero(~np.isnan(forecast.quantiles[:, 0, 0])).tolist()
    means, populations = observed_mean(reports.values, 0), reports.geography.populations
    largest = sorted(made, key=lambda place: (-populations.get(names[place], 0), -means[place]))
    *horizons, overall = forecast.replay.to_frame().itertuples()
    return write_page(
        workspace,
        "local.html",
        path,
        reports=reports,
        notes=forecast.notes,
        places=len(made),
        last_week=reports.reference_date + HORIZONS[-1] * WEEK,
        rounds=forecast.replay.rounds,
        horizons=horizons,
        overall=overall,
        weights={_VIEWS[name]: weight for name, weight in forecast.weights.items()},
        figures=[_figure(forecast, place, relative[place]) for place in sorted(largest[:_CHARTS])],
        others=[(names[p], _weeks(forecast, p), relative[p]) for p in sorted(largest[_CHARTS:])],
    )


def _figure(forecast: LocalForecast, place: int, relative: float) -> Figure:
    reports, fan = forecast.reports, forecast.quantiles[place]
    reported, replayed = reports.values[-_PAST_WEEKS:, place], forecast.replay.medians[:, place, 0]
    name, past = reports.geography.codes[place], np.arange(-len(reported), 0)
    top = highest(reported, replayed, interval(fan, 95)[1]) or 1
    y = Axis.up_to(top, lambda value: _tick(forecast, value), 1 if reports.measure == "count" else top / 100)
    chart = Chart(name, Axis.of_weeks(reports.reference_date, -_PAST_WEEKS, HORIZONS[-1]), y)
    chart.fan("ours", HORIZONS, fan)
    chart.line("other", np.arange(-len(replayed), 0), replayed)
    chart.line("reported", past, reported)
    chart.dots("reported", past, reported)
    caption = "" if np.isnan(relative) else f"Replayed error: {ratio(relative, 2)} of the baseline's."
    return Figure(name, chart, caption, _weeks(forecast, place))


def _weeks(forecast: LocalForecast, place: int) -> list[tuple[str, str, str]]:
    fan, first = forecast.quantiles[place], forecast.reports.reference_date
    medians, lows, highs = (
        [_amount(forecast, v) for v in row] for row in (fan[:, MEDIAN], *interval(fan, 95))
    )
    return [
        (month_and_day(first + h * WEEK), medians[h], f"{lows[h]}\N{EN DASH}{highs[h]}") for h in HORIZONS
    ]


def _amount(forecast: LocalForecast, value: float) -> str:
    return (f"{value:,.0f}" if value >= 100 else f"{value:.3g}") + "%" * (
        forecast.reports.measure == "percent"
    )


def _tick(forecast: LocalForecast, value: float) -> str:
    size, suffix = next(((s, x) for s, x in ((1e9, "bn"), (1e6, "m"), (1e3, "k")) if value >= s), (1, ""))
    return _amount(forecast, value / size) + suffix
