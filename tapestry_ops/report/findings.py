"""What needs a look before a forecast is sent.

A warning that comes every week is soon ignored. So a state that never reports, or the few misses that any
calibrated forecast has, is only noted.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tapestry_ops.core.arrays import Bools, Floats
from tapestry_ops.core.locations import NAMES, US
from tapestry_ops.core.quantiles import MEDIAN
from tapestry_ops.engine.files import Written
from tapestry_ops.report.charts import interval
from tapestry_ops.report.signal_view import PLACES, SignalView
from tapestry_ops.report.words import amount, noun, span
from tapestry_ops.snapshot.snapshot import Snapshot

Level = Literal["stop", "look", "note"]
_GRAVITY: tuple[Level, ...] = ("stop", "look", "note")

_FACTOR = 2
_SMALL = 20
"""In a signal's units. It is added to both sides of a ratio, so that 3 to 9 admissions is no leap."""
_TOO_MANY_MISSES = 0.2


@dataclass(frozen=True)
class Item:
    text: str
    location: str | None = None


@dataclass(frozen=True)
class Finding:
    level: Level
    title: str
    advice: str
    items: Sequence[Item]


def findings_of(written: Written, views: Sequence[SignalView]) -> list[Finding]:
    """The gravest first."""
    findings = [
        *_of_the_run(written, views),
        Finding(
            "look",
            "Forecasts far from the newest week",
            "The first median is over twice, or under half, the newest value.",
            [item for view in views for item in _leaps(view)],
        ),
        Finding(
            "look",
            "Big moves from last week's forecast",
            "The median for the reference week has more than doubled or halved.",
            [item for view in views for item in _moves(view)],
        ),
        *_of_last_week(views),
    ]
    return sorted((f for f in findings if f.items), key=lambda finding: _GRAVITY.index(finding.level))


def _of_the_run(written: Written, views: Sequence[SignalView]) -> list[Finding]:
    provenance, flags = written.provenance, written.snapshot.screened.flags
    cut = {n.text: n.location for n in written.forecast.notes if n.kind in ("capped", "left out")}
    return [
        Finding(
            "stop",
            "Why this is a fallback",
            "If there is time, wait for the data or mend the cause, and forecast again.",
            [Item(provenance.fallback)] if provenance.fallback else [],
        ),
        Finding(
            "look",
            "Screened or corrected reports",
            "To overrule screening or withhold a location, add a row to corrections.csv and forecast again.",
            [Item(f.message, None if f.kind == "late" else f.location) for f in flags if f.kind != "absent"],
        ),
        Finding(
            "note",
            "Locations that do not report",
            "They are forecast from estimates.",
            [Item(flag.message, flag.location) for flag in flags if flag.kind == "absent"],
        ),
        Finding("look", "Capped or left out", "", [Item(*note) for note in cut.items()]),
        Finding(
            "look",
            "Withheld locations",
            "They are not in the file.",
            list(_withheld(written.snapshot, views)),
        ),
        Finding(
            "note",
            "Notes on the model and its data",
            "",
            [Item(note) for note in provenance.notes if note not in cut],
        ),
    ]


def _of_last_week(views: Sequence[SignalView]) -> list[Finding]:
    """Only the nation's misses need a look, unless the states' are too many to be chance."""
    misses = [item for view in views for item in _misses(view)]
    judged = sum(np.isfinite(view.last_fans[:, 0, MEDIAN] + _newest(view)).sum() for view in views)
    advice = f"{len(misses)} of {judged} intervals missed; about {0.05 * judged:.0f} should."
    if len(misses) > _TOO_MANY_MISSES * judged:
        return [Finding("look", "Last week's forecast missed in many places", advice, misses)]
    return [
        Finding("look", "Last week's national forecast missed", "", [m for m in misses if m.location == US]),
        Finding("note", "Where last week's forecast missed", advice, [m for m in misses if m.location != US]),
    ]


def _withheld(snapshot: Snapshot, views: Sequence[SignalView]) -> Iterator[Item]:
    for view in views:
        for code in sorted(snapshot.corrections.withheld(snapshot.reference_date, view.signal.name)):
            yield _item(view, PLACES.index(code), "withheld by a correction")


def _leaps(view: SignalView) -> Iterator[Item]:
    signal, newest, median = view.signal, _newest(view), view.fans[:, 1, MEDIAN]
    nowcast = view.nowcast[:, -1]
    for i in np.flatnonzero(_far_apart(view, newest, median)).tolist():
        text = (
            f"the median is {amount(signal, median[i])}, after {amount(signal, newest[i])} in the newest week"
        )
        yield _item(
            view, i, text if np.isnan(nowcast[i]) else f"{text} (nowcast {amount(signal, nowcast[i])})"
        )


def _moves(view: SignalView) -> Iterator[Item]:
    signal, before, now = view.signal, view.last_fans[:, 1, MEDIAN], view.fans[:, 1, MEDIAN]
    for i in np.flatnonzero(_far_apart(view, before, now)).tolist():
        yield _item(
            view, i, f"the median is {amount(signal, now[i])}, and last week was {amount(signal, before[i])}"
        )


def _misses(view: SignalView) -> Iterator[Item]:
    """First reports run low, so one that the nowcast brings inside the interval is no miss."""
    signal, newest, nowcast = view.signal, _newest(view), view.nowcast[:, -1]
    low, high = interval(view.last_fans[:, 0], 95)
    outside = (np.fmax(newest, nowcast) < low) | (np.fmin(newest, nowcast) > high)
    for i in np.flatnonzero(outside & ~np.isnan(newest)).tolist():
        side, bounds = "below" if newest[i] < low[i] else "above", span(signal, low[i], high[i])
        yield _item(view, i, f"{amount(signal, newest[i])} is {side} last week's 95% interval ({bounds})")


def _newest(view: SignalView) -> Floats:
    """The newest week after screening, so that one bad report is not raised three times."""
    screened = view.screened[:, -1]
    return np.where(np.isnan(screened), view.reported[:, -1], screened)


def _far_apart(view: SignalView, one: Floats, other: Floats) -> Bools:
    small = _SMALL * view.signal.unit
    return np.asarray(np.maximum(one, other) + small > _FACTOR * (np.minimum(one, other) + small))


def _item(view: SignalView, place: int, text: str) -> Item:
    return Item(f"{NAMES[PLACES[place]]} {noun(view.signal)}: {text}.", PLACES[place])
