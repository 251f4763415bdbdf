"""The brief's sentences. They use no term of the trade, and their number is bounded, so that they fit."""

from collections.abc import Sequence
from datetime import date

import numpy as np

from tapestry_ops.core.arrays import Bools, Floats, Ints
from tapestry_ops.core.quantiles import MEDIAN
from tapestry_ops.core.series import Disease, Series
from tapestry_ops.core.signals import SIGNALS
from tapestry_ops.core.weeks import HORIZONS, WEEK, season_name, season_of, season_start
from tapestry_ops.outputs import peaks
from tapestry_ops.report.charts import highest, interval
from tapestry_ops.report.filed import Filed
from tapestry_ops.report.other_outputs import chances, peak_sizes
from tapestry_ops.report.signal_view import SignalView
from tapestry_ops.report.words import amount, month_and_day

DISEASES: dict[Disease, str] = {"flu": "Flu", "covid": "COVID-19", "rsv": "RSV"}
_LEVEL, _FEW = 0.1, 3
"""A change is worth a word if it is over this share, and over this many units."""
_MOSTLY_REPORTED = 0.75


def measure(series: Series) -> str:
    """In everyday words, where the target's name allows."""
    if series.measure in ("share", "percent") and "ed visits" in series.name.casefold():
        return "Share of emergency visits" + (" for flu-like illness" if "ILI" in series.name else "")
    return "Hospital admissions" if series.name in SIGNALS else series.name


def between(series: Series, quantiles: Floats, width: int) -> str:
    return " to ".join(amount(series, float(end)) for end in interval(quantiles, width))


def chance(value: float) -> str:
    """Never certain, and no finer than the forecast can bear."""
    if np.isnan(value):
        return "unknown"
    return "under 5%" if value < 0.05 else "over 95%" if value > 0.95 else f"{round(20 * value) * 5}%"


def headline(day: date, view: SignalView, place: int) -> str:
    signal, medians = view.signal, view.fans[place, 1:, MEDIAN]
    start = medians[0] if np.isnan(view.latest(place)) else view.latest(place)
    course = {1: "rise", -1: "fall", 0: "stay about level"}[_direction(signal, start, medians[-1])]
    for turn, way, words in (
        (float(medians.max()), 1, "rise and then fall"),
        (float(medians.min()), -1, "dip and then rise"),
    ):
        if _direction(signal, start, turn) == way == _direction(signal, medians[-1], turn):
            course = words
    subject = measure(signal).replace("Share", "the share").replace("Hospital", "hospital")
    return (
        f"We expect {subject} to {course}. Our best estimate for the week ending "
        f"{month_and_day(day + HORIZONS[-1] * WEEK)} is {amount(signal, medians[-1])}, with a wide range of "
        f"{between(signal, view.fans[place, -1], 95)}."
    )


def standing(day: date, view: SignalView, place: int) -> str:
    signal, (before, now), week = view.signal, view.used[place, -2:], month_and_day(day - WEEK)
    reported, expected = view.reported[place, -1], view.expected[place, -1]
    if np.isnan(reported):
        estimate = "" if np.isnan(now) else f" We estimate {amount(signal, now)}."
        return f"{measure(signal)}: there is no report for the week ending {week}.{estimate}"
    text = f"{measure(signal)}: {amount(signal, now)} in the week ending {week}"
    if not np.isnan(before):
        way = {1: "up from", -1: "down from", 0: "little changed from"}[_direction(signal, before, now)]
        text += f", {way} {amount(signal, before)} the week before"
    if amount(signal, now) != amount(signal, reported):
        return f"{text}. That is our corrected figure; the report was {amount(signal, reported)}."
    if abs(expected - now) > max(0.03 * now, _FEW * signal.unit):
        return f"{text}. We expect about {amount(signal, expected)} once all reports are in."
    return f"{text}."


def cautions(filed: Filed, views: Sequence[SignalView], place: int) -> list[str]:
    traces = [view.traces.get(view.geography.codes[place]) for view in views]
    reasons = {
        "This is a replay or a trial, and not a forecast that was issued.": filed.provenance.kind != "live",
        "Late data or a stand-in model make it less sure than usual.": filed.provenance.fallback,
        "Recent reports are in doubt, so the forecast may be far out.": any(
            t and t.needs_look for t in traces
        ),
    }
    return [text for text, holds in reasons.items() if holds]


def peak(filed: Filed, view: SignalView, place: int, offsets: Ints, season: Floats) -> str:
    """From the season so far, at these weeks from the reference date, and the file's peak targets."""
    signal, code, sentences = view.signal, view.geography.codes[place], []
    if np.isfinite(season).any():
        week = month_and_day(filed.day + int(offsets[np.nanargmax(season)]) * WEEK)
        sentences.append(
            f"The highest week this season so far ended {week}, at {amount(signal, highest(season))}."
        )
    weeks = chances(filed.rows, peaks.WEEK_TARGET).get(code) if signal.is_count else None
    if weeks:
        passed = sum(share for week, share in weeks.items() if week < str(filed.day))
        likeliest = month_and_day(date.fromisoformat(max(weeks, key=weeks.__getitem__)))
        sentences.append(f"The chance that the season's peak has passed is {chance(passed)}.")
        sentences.append(f"The single likeliest peak week ends {likeliest}.")
    if signal.is_count and (sizes := peak_sizes(filed.rows).get(code)) is not None:
        size = f"{amount(signal, sizes[MEDIAN])} (wide range: {between(signal, sizes, 95)})"
        sentences.append(f"Our best estimate of the peak's size is {size}.")
    elif not weeks:
        passes = view.fans[place, 1:, MEDIAN].max() > highest(season)
        sentences.append(
            f"Our best estimates {'reach a' if passes else 'show no'} new high in the next four weeks. "
            "This forecast looks no further, so a later peak is possible."
        )
    return " ".join(sentences)


def earlier_season(
    day: date, signal: Series, age: int, offsets: Ints, values: Floats, in_season: Bools
) -> list[str]:
    """Its name, its value at this point, its peak, and when that came."""
    season = season_of(day) - age
    top = int(np.nanargmax(np.where(in_season, values, np.nan)))
    when = day + int(offsets[top]) * WEEK - (season_start(season_of(day)) - season_start(season))
    is_partial = np.isfinite(values[in_season]).mean() < _MOSTLY_REPORTED
    name = season_name(season) + (" (in part)" if is_partial else "")
    return [
        name,
        amount(signal, values[offsets == -1].item()),
        amount(signal, values[top]),
        month_and_day(when),
    ]


def _direction(signal: Series, before: float, after: float) -> int:
    is_change = abs(after - before) > max(_LEVEL * before, _FEW * signal.unit)
    return int(np.sign(after - before)) if is_change else 0
