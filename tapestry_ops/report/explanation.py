"""Why one place's forecast is what it is, as text."""

from collections.abc import Iterator
from datetime import date

import numpy as np

from tapestry_ops.backtest.summary import text_table
from tapestry_ops.core.quantiles import MEDIAN
from tapestry_ops.core.weeks import HORIZONS, WEEK
from tapestry_ops.report.charts import interval
from tapestry_ops.report.filed import Filed
from tapestry_ops.report.movement import since_last_week
from tapestry_ops.report.signal_view import PAST, SignalView, views_of
from tapestry_ops.report.words import amount, eastern, label, month_and_day, percent, plain, ratio, span

_WEEKS_SHOWN = 6


def explain(filed: Filed, code: str) -> str:
    provenance, geography = filed.provenance, filed.grid.geography
    elsewhere = tuple(f"{name}, " for other, name in geography.names.items() if other != code)
    lines = [
        f"{geography.names[code]}: {provenance.summary()}",
        f"Made {eastern(provenance.made)}, from what was known on {eastern(filed.instant)}. {filed.path}",
        *([f"A fallback: {plain(provenance.fallback)}"] if provenance.fallback else []),
        *(f"Note: {plain(note)}" for note in provenance.notes if not note.startswith(elsewhere)),
    ]
    if filed.workings is None:
        lines += [flag for flag in provenance.flags if flag.startswith(f"{geography.names[code]} ")]
        lines.append("This file has no workings, so the nowcast and the recipes' medians are unknown.")
    sections = ["\n".join(lines)]
    for view in (view for view in views_of(filed) if filed.is_asked(view.signal, code)):
        sections += [f"== {label(view.signal)} ==", *_sections(filed, view, geography.codes.index(code))]
    return "\n\n".join(filter(None, sections))


def _sections(filed: Filed, view: SignalView, place: int) -> Iterator[str]:
    is_reported = np.isfinite(view.reported[place]).any()
    if is_reported or view.is_forecast(place):
        yield _reports(filed.day, view, place)
        yield "\n".join(_changes(view, place))
    if view.is_forecast(place):
        yield _forecast(filed, view, place)
        yield "\n".join(since_last_week(filed, view, place))
    else:
        yield "It is not in the file." if is_reported else "It has no recent reports, and is not in the file."


def _reports(day: date, view: SignalView, place: int) -> str:
    """The newest weeks, and any earlier one that screening changed."""
    trace = view.traces.get(view.geography.codes[place])
    columns = {"Reported": view.reported[place]}
    if trace:
        columns = {"A week ago": np.array(trace.reported_before, float)} | columns
        columns["After screening"] = view.screened[place]
        if not np.array_equal(view.nowcast, view.screened, equal_nan=True):
            columns["Nowcast"] = view.nowcast[place]
    is_changed = np.abs(view.used[place] - view.reported[place]) > view.signal.unit / 2
    rows = (
        [day + int(PAST[week]) * WEEK, *(amount(view.signal, values[week]) for values in columns.values())]
        for week in np.flatnonzero(is_changed | (PAST >= -_WEEKS_SHOWN))
    )
    return text_table(["Week ending", *columns], rows)


def _changes(view: SignalView, place: int) -> Iterator[str]:
    if (trace := view.traces.get(view.geography.codes[place])) is None:
        return
    yield from trace.flags or ["Screening changed nothing."]
    for entry in trace.corrections:
        reason = " ".join("".join(c if c.isprintable() else " " for c in entry.reason).split())
        yield f"Correction: {entry.action}, {entry.week}. Reason: {reason or 'none given'}"
    if trace.needs_look:
        yield "This needs a look: the forecast may be far out."
    if trace.widening > 1:
        yield f"For the doubt that remains, the intervals are {trace.widening:.2f} times as wide."
    used, expected = (amount(view.signal, values[place, -1]) for values in (view.used, view.expected))
    if used != expected:
        yield f"The nowcast expects the newest week's {used} to be revised to {expected}."


def _forecast(filed: Filed, view: SignalView, place: int) -> str:
    signal, fan, trace = view.signal, view.fans[place, 1:], view.traces.get(view.geography.codes[place])
    scores = filed.workings.recent_scores if filed.workings else {}
    rows = [
        [name, percent(filed.provenance.weights.get(name)), ratio(scores.get(name))]
        + [amount(signal, median) for median in np.array(medians, float)]
        for name, medians in (trace.medians if trace else {}).items()
    ]
    rows.append(["The file", "", "", *(amount(signal, median) for median in fan[:, MEDIAN])])
    for width in (50, 95):
        ends = zip(*interval(fan, width), strict=True)
        rows.append([f"  {width}% interval", "", "", *(span(signal, *pair) for pair in ends)])
    if np.isfinite(last := view.last_fans[place, 1:, MEDIAN]).any():
        rows.append(["Last week's file", "", "", *(amount(signal, median) for median in last)])
    weeks = [month_and_day(filed.day + horizon * WEEK) for horizon in HORIZONS]
    table = [["Median of", "Weight", "Recent score", *weeks], *rows]
    header, *body = table if scores else [[*row[:2], *row[3:]] for row in table]
    return text_table(header, body)
