"""What needs a look in the numbers: a forecast against the data, and against the model's earlier files.

The few misses that any calibrated forecast has are only noted.
"""

from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np

from tapestry_ops.core.arrays import Bools, Floats
from tapestry_ops.core.quantiles import MEDIAN
from tapestry_ops.report.charts import interval
from tapestry_ops.report.findings import Finding, Item
from tapestry_ops.report.signal_view import SignalView
from tapestry_ops.report.words import amount, noun, span

Side = Literal["high", "low"]
_FACTOR = 2
_SMALL = 20
"""In a signal's units. It is added to both sides of a ratio, so that 3 to 9 admissions is no leap."""
_TOO_MANY = 0.2
_RUN = 3


def of_the_numbers(views: Sequence[SignalView]) -> list[Finding]:
    return [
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
        _of_three_weeks(views, "high"),
        _of_three_weeks(views, "low"),
        *_of_last_week(views),
    ]


def _of_last_week(views: Sequence[SignalView]) -> list[Finding]:
    """Only the total's misses need a look, unless the others are too many to be chance."""
    misses = [item for view in views for item in _misses(view)]
    judged = sum(np.isfinite(view.last_fans[:, 0, MEDIAN] + view.used[:, -1]).sum() for view in views)
    advice = f"{len(misses)} of {judged} intervals missed; about {0.05 * judged:.0f} should."
    if len(misses) > _TOO_MANY * judged:
        return [Finding("look", "Last week's forecast missed in many places", advice, misses)]
    national = [miss for miss in misses if miss.location == views[0].geography.total]
    return [
        Finding("look", "Last week's national forecast missed", "", national),
        Finding(
            "note", "Where last week's forecast missed", advice, [m for m in misses if m not in national]
        ),
    ]


def _of_three_weeks(views: Sequence[SignalView], side: Side) -> Finding:
    """By chance, three medians are all on a given side one time in 8, and three 50% intervals one in 64."""
    runs = [item for view in views for item in _runs(view, side, 50)]
    judged = sum(np.isfinite(view.recent[:, -_RUN:, 0, MEDIAN]).all(axis=1).sum() for view in views)
    totals = [
        item for view in views for item in _runs(view, side, 0) if item.location == view.geography.total
    ]
    is_grave = len(runs) > _TOO_MANY * judged or any(item in runs for item in totals)
    return Finding(
        "look" if is_grave else "note",
        f"Too {side} for three weeks running",
        "Each week's first median, against the reports now. A place other than the total is listed if its "
        f"50% interval missed each time, as about {judged / 64:.0f} of {judged} should.",
        [*totals, *(item for item in runs if item not in totals)],
    )


def _runs(view: SignalView, side: Side, width: int) -> Iterator[Item]:
    made, weeks = view.recent[:, -_RUN:, 0], slice(-_RUN, None)
    below, above = _outside(view, weeks, *interval(made, width))
    for i in np.flatnonzero((below if side == "high" else above).all(axis=1)).tolist():
        pairs = zip(made[i, :, MEDIAN], view.used[i, weeks], strict=True)
        yield _item(
            view, i, "; ".join(" against ".join(amount(view.signal, v) for v in pair) for pair in pairs)
        )


def _leaps(view: SignalView) -> Iterator[Item]:
    signal, newest, median = view.signal, view.used[:, -1], view.fans[:, 1, MEDIAN]
    for i in np.flatnonzero(_far_apart(view, newest, median)).tolist():
        first, last, nowcast = (amount(signal, one[i]) for one in (median, newest, view.expected[:, -1]))
        text = f"the median is {first}, after {last} in the newest week"
        yield _item(view, i, text if nowcast == last else f"{text} (nowcast {nowcast})")


def _moves(view: SignalView) -> Iterator[Item]:
    signal, before, now = view.signal, view.last_fans[:, 1, MEDIAN], view.fans[:, 1, MEDIAN]
    for i in np.flatnonzero(_far_apart(view, before, now)).tolist():
        yield _item(
            view, i, f"the median is {amount(signal, now[i])}, and last week was {amount(signal, before[i])}"
        )


def _misses(view: SignalView) -> Iterator[Item]:
    signal, newest, (low, high) = view.signal, view.used[:, -1], interval(view.last_fans[:, 0], 95)
    for side, is_off in zip(("below", "above"), _outside(view, -1, low, high), strict=True):
        for i in np.flatnonzero(is_off).tolist():
            bounds = span(signal, low[i], high[i])
            yield _item(view, i, f"{amount(signal, newest[i])} is {side} last week's 95% interval ({bounds})")


def _outside(view: SignalView, weeks: int | slice, low: Floats, high: Floats) -> tuple[Bools, Bools]:
    """Which weeks came in below, and which above. First reports run low, so the nowcast must agree.

    They are taken after screening, so that one bad report is not raised several times.
    """
    used, expected = view.used[:, weeks], view.expected[:, weeks]
    return np.maximum(used, expected) < low, np.minimum(used, expected) > high


def _far_apart(view: SignalView, one: Floats, other: Floats) -> Bools:
    small = _SMALL * view.signal.unit
    return np.asarray(np.maximum(one, other) + small > _FACTOR * (np.minimum(one, other) + small))


def _item(view: SignalView, place: int, text: str) -> Item:
    code = view.geography.codes[place]
    return Item(f"{view.geography.names[code]} {noun(view.signal)}: {text}.", code)
