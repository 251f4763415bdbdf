"""How the pages spell numbers, dates and signals."""

import math
from datetime import date, datetime

from tapestry_ops.core.signals import SIGNALS, Signal
from tapestry_ops.core.weeks import EASTERN

_DASH = "\N{EN DASH}"


def label(signal: Signal) -> str:
    return "Admissions" if signal.is_count else "ED visits"


def target_label(target: str) -> str:
    """Another hub's target keeps its own name."""
    return label(SIGNALS[target]) if target in SIGNALS else target


def noun(signal: Signal) -> str:
    return "admissions" if signal.is_count else "ED visits"


def amount(signal: Signal, value: float) -> str:
    if math.isnan(value):
        return _DASH
    return f"{value:,.0f}" if signal.is_count else f"{value:.2%}"


def span(signal: Signal, low: float, high: float) -> str:
    return f"{amount(signal, low)}{_DASH}{amount(signal, high)}"


def tick(signal: Signal, value: float) -> str:
    """Short enough for an axis."""
    if not signal.is_count:
        return f"{100 * value:g}%"
    return f"{value / 1000:g}k" if value >= 1000 else f"{value:g}"


def ratio(value: float | None, digits: int = 3) -> str:
    return _DASH if value is None or math.isnan(value) else f"{value:.{digits}f}"


def percent(value: float | None) -> str:
    return _DASH if value is None or math.isnan(value) else f"{value:.0%}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def month_and_day(day: date) -> str:
    return f"{day:%b} {day.day}"


def eastern(instant: datetime) -> str:
    local = instant.astimezone(EASTERN)
    return f"{local:%a} {month_and_day(local)} {local:%Y, %H:%M} Eastern"
