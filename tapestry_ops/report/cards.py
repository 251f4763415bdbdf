"""The review page's card for each location."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial

import numpy as np
import pandas as pd

from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.quantiles import MEDIAN
from tapestry_ops.core.weeks import HORIZONS, WEEK
from tapestry_ops.outputs import peaks, rate_change
from tapestry_ops.report.charts import Axis, Chart, Figure, highest, interval
from tapestry_ops.report.filed import Filed
from tapestry_ops.report.findings import Finding
from tapestry_ops.report.other_outputs import chances, peak_sizes
from tapestry_ops.report.signal_view import AHEAD, PAST, SHOWN, SignalView
from tapestry_ops.report.words import amount, label, month_and_day, span, tick

_HEADROOM = 1.5
"""How far last week's forecast and earlier seasons may stretch the axis before they are cut off."""


@dataclass(frozen=True)
class Card:
    location: str
    is_total: bool
    figures: list[Figure]
    alerts: list[str]
    other_outputs: list[str]


def cards_of(
    filed: Filed,
    views: Sequence[SignalView],
    seasons: Sequence[Mapping[int, Floats]],
    findings: Sequence[Finding],
) -> list[Card]:
    """One for each location that is forecast or needs a look: the total, those that do, then the rest."""
    alerts = [item for finding in findings if finding.level != "note" for item in finding.items]
    others, geography, cards = _other_outputs(filed.rows), filed.grid.geography, []
    for place, code in enumerate(geography.codes):
        own = [item.text for item in alerts if item.location == code]
        if own or others[code] or any(view.is_forecast(place) for view in views):
            asked = (
                pair for pair in zip(views, seasons, strict=True) if filed.is_asked(pair[0].signal, code)
            )
            figures = [_figure(filed.day, *pair, place) for pair in asked]
            cards.append(Card(code, code == geography.total, figures, own, others[code]))
    return sorted(cards, key=lambda card: (not card.is_total, not card.alerts))


def _figure(day: date, view: SignalView, seasons: Mapping[int, Floats], place: int) -> Figure:
    signal, fan = view.signal, view.fans[place, 1:]
    weeks = [
        (month_and_day(day + horizon * WEEK), amount(signal, median), span(signal, low, high))
        for horizon, median, low, high in zip(HORIZONS, fan[:, MEDIAN], *interval(fan, 95), strict=True)
        if not np.isnan(median)
    ]
    start = amount(signal, view.used[place, -1])
    if np.isnan(view.reported[place, -1]):
        start = f"no report, taken as {start}" if weeks and view.used[place, -1] >= 0 else "no report"
    outcome = "{1} ({2})".format(*weeks[0]) if weeks else "not in the file"
    caption = f"{start} \N{RIGHTWARDS ARROW} {outcome}"
    earlier = {age: values[place] for age, values in seasons.items()}
    return Figure(
        label(signal), _chart(day, view, earlier, place, f"{label(signal)}: {caption}"), caption, weeks
    )


def _chart(day: date, view: SignalView, earlier: Mapping[int, Floats], place: int, description: str) -> Chart:
    signal, reported, screened = view.signal, view.reported[place], view.screened[place]
    nowcast, fan, last_fan = view.nowcast[place], view.fans[place], view.last_fans[place]
    if not view.is_forecast(place):
        screened = nowcast = np.full_like(reported, np.nan)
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


def _other_outputs(rows: pd.DataFrame) -> dict[str, list[str]]:
    lines = defaultdict(list)
    for code, chance in chances(rows, rate_change.TARGET).items():
        best = max(chance, key=chance.__getitem__)
        lines[code].append(f"Likeliest rate change: {best.replace('_', ' ')} ({chance[best]:.0%}).")
    for code, chance in chances(rows, peaks.WEEK_TARGET).items():
        best = max(chance, key=chance.__getitem__)
        lines[code].append(
            f"Likeliest peak week: {month_and_day(date.fromisoformat(best))} ({chance[best]:.0%})."
        )
    for code, sizes in peak_sizes(rows).items():
        low, high = interval(sizes, 95)
        lines[code].append(f"Peak size: {sizes[MEDIAN]:,.0f} ({low:,.0f}\N{EN DASH}{high:,.0f}).")
    return lines
