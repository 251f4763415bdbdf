"""What moved a forecast since last week: revisions, the new week, and the model's view of what follows.

This is bookkeeping, and runs no member again. Last week's median is carried along, first in proportion to
the revision of the week that it started from, then to the surprise in the new week. The rest is the model's.
"""

from collections.abc import Iterator

import numpy as np

from tapestry_ops.core.quantiles import MEDIAN
from tapestry_ops.core.weeks import WEEK, usual_deadline
from tapestry_ops.report.filed import Filed
from tapestry_ops.report.signal_view import SignalView
from tapestry_ops.report.words import amount, change, month_and_day


def since_last_week(filed: Filed, view: SignalView, place: int) -> Iterator[str]:
    signal, new = view.signal, view.expected[place, -1]
    older, newest, ahead = (month_and_day(filed.day + weeks * WEEK) for weeks in (-2, -1, 0))
    then, now = _start_then_and_now(filed, view, place)
    revision = (
        f"the week ending {older} was taken as {amount(signal, then)}, and now as {amount(signal, now)}"
    )
    arrival = f"the week ending {newest} is taken as {amount(signal, new)}"
    (foreseen, old), median = view.last_fans[place, :2, MEDIAN], view.fans[place, 1, MEDIAN]
    if np.isnan(foreseen + old + median + new):
        yield "Since last week (there is no forecast from then to compare with):"
        yield f"  Revisions: {revision}."
        yield f"  New data: {arrival}."
        return

    def scaled(value: float, to: float, of: float) -> float:
        """A unit is added, so that a week of zero has a ratio."""
        return (
            value
            if np.isnan(to + of)
            else (value + signal.unit) * (to + signal.unit) / (of + signal.unit) - signal.unit
        )

    step = signal.unit
    revised, surprised = (
        max(round(scaled(old, *pair) / step), 0) * step for pair in ((now, then), (new, foreseen))
    )
    yield (
        f"Since last week, the median for {ahead} has gone from {amount(signal, old)} to "
        f"{amount(signal, median)} ({change(signal, median - old)}). By proportion:"
    )
    yield f"  Revisions: {change(signal, revised - old)}, as {revision}."
    yield (
        f"  New data: {change(signal, surprised - revised)}, as {arrival}, where last week's median was "
        f"{amount(signal, foreseen)}, or {amount(signal, scaled(foreseen, now, then))} with the revision."
    )
    yield f"  The model: {change(signal, median - surprised)}, from its new view of the growth ahead."


def _start_then_and_now(filed: Filed, view: SignalView, place: int) -> tuple[float, float]:
    """Last week's newest value, like for like: as each forecast took it or, failing that, as reported."""
    day, name, code = filed.day - WEEK, view.signal.name, view.geography.codes[place]
    last = filed.record_of(filed.earlier[day]) if day in filed.earlier else None
    trace = last.workings.traces.get(name, {}).get(code) if last and last.workings else None
    if trace and trace.nowcast[-1] is not None and code in view.traces:
        return trace.nowcast[-1], view.expected[place, -2]
    if code in view.traces:
        return np.array(view.traces[code].reported_before, float)[-2], view.reported[place, -2]
    known = filed.history.as_of(last.instant if last else usual_deadline(day), day - WEEK, day - WEEK, [code])
    return known[name].item(), view.reported[place, -2]
