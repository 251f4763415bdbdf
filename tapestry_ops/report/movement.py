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
    signal, new, unit = view.signal, view.expected[place, -1], view.signal.unit
    older, newest, ahead = (month_and_day(filed.day + weeks * WEEK) for weeks in (-2, -1, 0))
    (foreseen, old), median = view.last_fans[place, :2, MEDIAN], view.fans[place, 1, MEDIAN]
    then, now = _start_then_and_now(filed, view, place)

    def spelt(value: float) -> str:
        return "unknown" if np.isnan(value) else amount(signal, value)

    def scaled(value: float, to: float, of: float) -> float:
        """A unit is added to each, so that a week of zero has a ratio."""
        ratio = 1 if np.isnan(to + of) else (to + unit) / (of + unit)
        return max(round((value / unit + 1) * ratio) - 1, 0) * unit

    revision = f"the week ending {older} was taken as {spelt(then)}, and now as {spelt(now)}"
    if np.isnan([then, now]).all():
        revision = f"the week ending {older} has no report"
    arrival = f"the week ending {newest} is taken as {spelt(new)}"
    if np.isnan(foreseen + old + median):
        yield "Since last week (there is no forecast from then to compare with):"
        yield from (f"  Revisions: {revision}.", f"  New data: {arrival}.")
        return
    revised = scaled(old, now, then)
    surprised = revised if np.isnan(new) else scaled(old, new, foreseen)
    yield (
        f"Since last week, the median for {ahead} has gone from {spelt(old)} to {spelt(median)} "
        f"({change(signal, median - old)}). By proportion:"
    )
    yield f"  Revisions: {change(signal, revised - old)}, as {revision}."
    yield (
        f"  New data: {change(signal, surprised - revised)}, as {arrival}, where last week's median was "
        f"{spelt(foreseen)}, or {spelt(scaled(foreseen, now, then))} with the revision."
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
