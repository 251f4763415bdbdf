"""The brief: one printed page on one place, for a health department."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path

import numpy as np

from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.quantiles import LEVELS, MEDIAN
from tapestry_ops.core.weeks import HORIZONS, WEEK, season_name, season_of, season_position
from tapestry_ops.outputs import rate_change
from tapestry_ops.prepare.screening import drop_false_zeros
from tapestry_ops.report import brief_words as say
from tapestry_ops.report.charts import Axis, Chart, highest, interval
from tapestry_ops.report.filed import RECENT_ROUNDS, Filed
from tapestry_ops.report.other_outputs import chances
from tapestry_ops.report.pages import write_page
from tapestry_ops.report.signal_view import PAST, SignalView, earlier_seasons, views_of
from tapestry_ops.report.words import amount, month_and_day, tick

_CHART = np.arange(-14, 11)
"""Weeks from the reference date. Those ahead show what earlier seasons did next."""
_YEAR = 52


@dataclass(frozen=True)
class WeekRow:
    ending: str
    cells: list[str]


def write_brief(filed: Filed, code: str, path: Path) -> Path:
    geography = filed.grid.geography
    place = geography.codes.index(code)
    views = [view for view in views_of(filed) if np.isfinite(view.fans[place, 1:]).all()]
    if not views:
        raise TapestryError(
            f"{filed.path.name} has no forecast of the next four weeks for {geography.names[code]}. "
            f"`tapestry-ops explain {code}` says why."
        )
    lead, day, position = views[0], filed.day, season_position(filed.day)
    # From before the season's start to after its end, so that the chart's weeks are always there.
    offsets = np.arange(-position + _CHART[0], _YEAR - position + _CHART[-1])
    first, in_season = day + int(offsets[0]) * WEEK, (offsets >= -position) & (offsets < _YEAR - position)
    seasons = {
        age: values[place]
        for age, values in earlier_seasons(filed, lead.signal, first, len(offsets)).items()
        if np.isfinite(values[place, in_season]).any()
    }
    known = filed.history.as_of(filed.instant, first, day + int(offsets[-1]) * WEEK, geography.codes)
    current = drop_false_zeros(known)[lead.signal.name][:, place]
    current[np.isin(offsets, PAST)] = lead.used[place]
    rises, is_clear = _chances_of_a_rise(filed, lead, place)
    shown = np.isin(offsets, _CHART)
    return write_page(
        filed.workspace,
        "brief.html",
        path,
        provenance=filed.provenance,
        known=filed.instant,
        disease=say.DISEASES[filed.hub.disease],
        place=geography.names[code],
        headline=say.headline(day, lead, place),
        standing=[say.standing(day, view, place) for view in views],
        cautions=say.cautions(filed, views, place),
        measures=[say.measure(view.signal) for view in views],
        chart=_chart(day, lead, place, current[shown], {age: s[shown] for age, s in seasons.items()}),
        seasons=[(age, season_name(season_of(day) - age)) for age in seasons],
        weeks=_weeks(day, views, place, rises),
        is_clear=is_clear,
        peak=say.peak(filed, lead, place, offsets[in_season], current[in_season]),
        earlier=[
            say.earlier_season(day, lead.signal, age, offsets, values, in_season)
            for age, values in seasons.items()
        ],
        record=_record(day, lead, place),
        is_replayed=_is_replayed(filed),
    )


def _chances_of_a_rise(filed: Filed, view: SignalView, place: int) -> tuple[Floats, bool]:
    """By horizon, and whether they are of a clear rise: the file's own rate change, where it has one."""
    code = view.geography.codes[place]
    stated = [chances(filed.rows, rate_change.TARGET, horizon).get(code) for horizon in HORIZONS]
    if view.signal.is_count and all(stated):
        return np.array([chance["increase"] + chance["large_increase"] for chance in stated if chance]), True
    # Half a unit up, since a count that stays level has not risen.
    start = (np.round(view.latest(place) / view.signal.unit) + 0.5) * view.signal.unit
    held = np.abs(np.subtract.outer(filed.grid.levels, LEVELS)).argmin(axis=1)
    return np.array([1 - np.interp(start, fan[held], LEVELS[held]) for fan in view.fans[place, 1:]]), False


def _weeks(day: date, views: list[SignalView], place: int, rises: Floats) -> list[WeekRow]:
    weeks = []
    for horizon, rise in zip(HORIZONS, rises, strict=True):
        lead, *others = ((view.signal, view.fans[place, 1 + horizon]) for view in views)
        cells = [
            amount(lead[0], lead[1][MEDIAN]),
            say.between(*lead, 50),
            say.between(*lead, 95),
            say.chance(rise),
        ]
        for signal, fan in others:
            cells += [amount(signal, fan[MEDIAN]), say.between(signal, fan, 95)]
        weeks.append(WeekRow(month_and_day(day + horizon * WEEK), cells))
    return weeks


def _record(day: date, view: SignalView, place: int) -> list[WeekRow]:
    """Each recent week's forecast for the week ahead, and its report unless screening set that aside."""
    weeks = []
    for ago in range(RECENT_ROUNDS, 0, -1):
        fan, reported = view.recent[place, -ago, 0], view.reported[place, -ago]
        if np.isfinite(fan[MEDIAN]) and np.isclose(reported, view.used[place, -ago]):
            low, high = interval(fan, 95)
            outcome = "above" if reported > high else "below" if reported < low else "within"
            cells = [amount(view.signal, fan[MEDIAN]), say.between(view.signal, fan, 95)]
            weeks.append(
                WeekRow(month_and_day(day - ago * WEEK), [*cells, amount(view.signal, reported), outcome])
            )
    return weeks


def _is_replayed(filed: Filed) -> bool:
    """Whether any recent file cannot be shown to have been made at the time."""
    recent = [path for day, path in filed.earlier.items() if day >= filed.day - RECENT_ROUNDS * WEEK]
    local = (filed.record_of(path) for path in recent if not path.is_relative_to(filed.hub.repository.path))
    return any(record is None or record.provenance.kind != "live" for record in local)


def _chart(day: date, view: SignalView, place: int, current: Floats, earlier: Mapping[int, Floats]) -> Chart:
    fan = view.fans[place, 1:]
    top = highest(current, interval(fan, 95)[1], *earlier.values())
    y = Axis.up_to(top, partial(tick, view.signal), view.signal.unit)
    chart = Chart(say.measure(view.signal), Axis.of_weeks(day, int(_CHART[0]), int(_CHART[-1])), y)
    for age, values in earlier.items():
        chart.line(f"season-{age}", _CHART, values)
    chart.fan("ours", HORIZONS, fan, widths=[95, 50])
    chart.dots("ours", HORIZONS, fan[:, MEDIAN])
    chart.line("reported", _CHART, current)
    chart.dots("reported", _CHART, current)
    return chart
