"""The review page's card for each location."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial

import numpy as np
import pandas as pd

from tapestry_ops.backtest.grid import quantiles_in
from tapestry_ops.core.locations import US
from tapestry_ops.core.quantiles import MEDIAN
from tapestry_ops.core.signals import Signal
from tapestry_ops.outputs import peaks, rate_change
from tapestry_ops.report.charts import Axis, Chart, Figure, highest, interval
from tapestry_ops.report.findings import Finding
from tapestry_ops.report.signal_view import AHEAD, PAST, PLACES, SHOWN, SignalView
from tapestry_ops.report.words import amount, label, month_and_day, span, tick

_HEADROOM = 1.5
"""How far last week's forecast and earlier seasons may stretch the axis before they are cut off."""


@dataclass(frozen=True)
class Card:
    location: str
    figures: list[Figure]
    alerts: list[str]
    other_outputs: list[str]


def cards_of(
    day: date, rows: pd.DataFrame, views: Sequence[SignalView], findings: Sequence[Finding]
) -> list[Card]:
    """One for each location that is forecast or needs a look: the nation, those that do, then the rest."""
    alerts = [item for finding in findings if finding.level != "note" for item in finding.items]
    others = [_rate_changes(rows), _peak_weeks(rows), _peak_sizes(rows)]
    cards = []
    for place, code in enumerate(PLACES):
        own = [item.text for item in alerts if item.location == code]
        if own or any(view.is_forecast(place) for view in views):
            figures = [_figure(day, view, place) for view in views]
            cards.append(Card(code, figures, own, [lines[code] for lines in others if code in lines]))
    return sorted(cards, key=lambda card: (card.location != US, not card.alerts))


def _figure(day: date, view: SignalView, place: int) -> Figure:
    signal, reported, fan = view.signal, view.reported[place], view.fans[place]
    newest = "no report" if np.isnan(reported[-1]) else amount(signal, reported[-1])
    caption = f"{newest} \N{RIGHTWARDS ARROW} "
    if view.is_forecast(place):
        low, high = interval(fan[1], 95)
        caption += f"{amount(signal, fan[1, MEDIAN])} ({span(signal, float(low), float(high))})"
    else:
        caption += "not in the file"
    return Figure(label(signal), _chart(day, view, place, f"{label(signal)}: {caption}"), caption)


def _chart(day: date, view: SignalView, place: int, description: str) -> Chart:
    signal, reported, screened = view.signal, view.reported[place], view.screened[place]
    nowcast, fan, last_fan = view.nowcast[place], view.fans[place], view.last_fans[place]
    earlier = {age: values[place] for age, values in view.earlier.items()}
    top = highest(reported, screened, nowcast, interval(fan, 95)[1])
    top = max(top, min(highest(*earlier.values(), last_fan[:, MEDIAN]), _HEADROOM * top))
    y = Axis.up_to(top, partial(tick, signal), signal.unit)
    chart = Chart(description, Axis.of_weeks(day, int(SHOWN[0]), int(SHOWN[-1])), y)
    for age, values in earlier.items():
        chart.line(f"season-{age}", SHOWN, values)
    chart.fan("ours", AHEAD, fan)
    chart.fan("other", AHEAD, last_fan, widths=[95])
    chart.line("reported", PAST, reported)
    chart.dots("reported", PAST, reported)
    # Only where they differ visibly from what lies beneath them.
    chart.dots("screened", PAST, np.where(np.isclose(screened, reported), np.nan, screened))
    chart.dots("nowcast", PAST, np.where(np.abs(nowcast - screened) > 0.01 * top, nowcast, np.nan))
    chart.dots("ours", AHEAD, fan[:, MEDIAN])
    return chart


def _likeliest(rows: pd.DataFrame, target: str) -> list[tuple[str, str, float]]:
    """Each location's likeliest category at the first horizon, and its probability."""
    rows = rows[(rows.target == target) & (rows.horizon.fillna(0) == 0)]
    best = rows.loc[rows.groupby("location").value.idxmax()]
    return list(zip(best.location, best.output_type_id, best.value, strict=True))


def _rate_changes(rows: pd.DataFrame) -> dict[str, str]:
    return {
        code: f"Likeliest rate change: {category.replace('_', ' ')} ({chance:.0%})."
        for code, category, chance in _likeliest(rows, rate_change.TARGET)
    }


def _peak_weeks(rows: pd.DataFrame) -> dict[str, str]:
    return {
        code: f"Likeliest peak week: {month_and_day(date.fromisoformat(week))} ({chance:.0%})."
        for code, week, chance in _likeliest(rows, peaks.WEEK_TARGET)
    }


def _peak_sizes(rows: pd.DataFrame) -> dict[str, str]:
    signal = Signal("flu", "admissions")
    sizes = quantiles_in(rows.assign(horizon=0), [peaks.SIZE_TARGET], PLACES, [0])[:, 0, 0]
    return {
        code: f"Peak size: {amount(signal, median)} ({span(signal, low, high)})."
        for code, median, low, high in zip(PLACES, sizes[:, MEDIAN], *interval(sizes, 95), strict=True)
        if not np.isnan(median)
    }
