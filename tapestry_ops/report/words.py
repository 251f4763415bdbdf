"""How the pages spell numbers, dates and signals."""

import math
import re
from datetime import date, datetime

from tapestry_ops.core.choices import FLUSIGHT_ONLY
from tapestry_ops.core.geography import Geography
from tapestry_ops.core.series import Series
from tapestry_ops.core.signals import SIGNALS
from tapestry_ops.core.weeks import EASTERN

_DASH = "\N{EN DASH}"
_TARGETS = {name: "admissions" if signal.is_count else "ED visits" for name, signal in SIGNALS.items()} | {
    target: output.replace("-", " ") for output, target in FLUSIGHT_ONLY.items()
}


def plain(text: str) -> str:
    """With words in place of the CDC hubs' names for their targets."""
    return re.sub("|".join(_TARGETS), lambda name: _TARGETS[name[0]], text)


def noun(series: Series | str) -> str:
    return plain(series if isinstance(series, str) else series.name)


def label(series: Series | str) -> str:
    return noun(series)[:1].upper() + noun(series)[1:]


def amount(series: Series, value: float) -> str:
    if math.isnan(value):
        return _DASH
    spelling = {"count": "{:,.0f}", "share": "{:.2%}", "percent": "{:.2f}%"}.get(series.measure, "{:,.2f}")
    return spelling.format(value)


def span(series: Series, low: float, high: float) -> str:
    return f"{amount(series, low)}{_DASH}{amount(series, high)}"


def change(series: Series, difference: float) -> str:
    """With its sign. A share's is in percentage points."""
    size = amount(series, abs(difference)).replace("%", " points")
    return f"{'-' if difference < -series.unit / 2 else '+'}{size}"


def tick(series: Series, value: float) -> str:
    """Short enough for an axis."""
    if series.measure in ("share", "percent"):
        return f"{100 * value / series.ceiling:g}%"
    return f"{value / 1000:g}k" if value >= 1000 else f"{value:g}"


def total_first(geography: Geography) -> tuple[str, ...]:
    """The places in the order in which pages show them."""
    return (*filter(None, [geography.total]), *sorted(geography.parts, key=geography.names.__getitem__))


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
