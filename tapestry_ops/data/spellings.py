"""The ways in which people write dates and numbers. A reading gives None for text that doesn't fit it."""

import re
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import partial

_BLANKS = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "-", "\u2013", "\u2014"})
_TIME = re.compile(r"[T ,]+\d{1,2}:\d\d(:\d\d(\.\d+)?)?\s*([AP]M)?\s*(Z|UTC|[+-]\d\d:?\d\d)?$", re.IGNORECASE)
_FILLERS = re.compile(
    r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|(?<=sep)t\b", re.IGNORECASE
)
_SPREADSHEET_EPOCH = date(1899, 12, 30)
_UNAMBIGUOUS = (
    "%Y %m %d",
    "%Y %b %d",
    *(f"{day} {year}" for day in ("%d %b", "%d %B", "%b %d", "%B %d") for year in ("%Y", "%y")),
)


def is_blank(text: str) -> bool:
    return text.casefold() in _BLANKS


def _read_date(text: str, order: str) -> date | None:
    """`order` is how to take three bare numbers that do not start with a four-digit year."""
    text = _TIME.sub("", text)
    if re.fullmatch(r"[34]\d{4}(\.0+)?|5[0-4]\d{3}(\.0+)?", text):
        return _SPREADSHEET_EPOCH + timedelta(days=int(text[:5]))
    if re.fullmatch(r"\d{8}", text):
        text = f"{text[:4]}-{text[4:6]}-{text[6:]}"
    patterns = [f"{order} %Y", f"{order} %y"]
    if order.startswith("%y"):
        patterns = [order] if "-" in text else []
    words = " ".join(re.findall(r"[^\W\d_]+|\d+", _FILLERS.sub("", text)))
    for pattern in (*_UNAMBIGUOUS, *patterns):
        try:
            day = datetime.strptime(words, pattern).date()  # noqa: DTZ007 (a day has no time zone)
        except ValueError:
            continue
        return day if 1900 <= day.year < 2200 else None
    return None


def _read_number(text: str, point: str, thousands: str) -> float | None:
    """A percentage becomes a share, so 1.5% is 0.015."""
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}\s'\u2019]\d{{3}})+"
    match = re.fullmatch(
        rf"([+\u2212-]?)({grouped}|\d*)(?:[{point}](\d*))?([eE][+-]?\d{{1,2}})?\s*(%?)", text, re.UNICODE
    )
    if not match or not (match[2] or match[3]):
        return None
    whole = re.sub(r"\D", "", match[2])
    number = Decimal(f"{whole or 0}.{match[3] or 0}{match[4] or ''}")
    return float(number.scaleb(-2) if match[5] else number) * (1 if match[1] in ("", "+") else -1)


DATE_READINGS = tuple(partial(_read_date, order=order) for order in ("%m %d", "%d %m", "%y %m %d"))
NUMBER_READINGS = (
    partial(_read_number, point=".", thousands=","),
    partial(_read_number, point=",", thousands="."),
)
