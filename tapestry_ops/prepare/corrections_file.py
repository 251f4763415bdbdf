"""Reading corrections.csv, as a person or a spreadsheet saves it."""

import math
import re
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import NoReturn, get_args

import pandas as pd

from tapestry_ops.core.signals import DISEASES, SIGNALS
from tapestry_ops.core.weeks import EASTERN, saturday_of
from tapestry_ops.data import tables
from tapestry_ops.prepare.corrections import Action, Correction, Corrections

_REQUIRED = ("entered", "location", "signal", "week", "action")
_OPTIONAL = ("value", "reason")
_ACTIONS: dict[str, Action] = {action: action for action in get_args(Action)} | {"keep as reported": "keep"}
_SERIES = (
    {"": tuple(SIGNALS)}
    | {disease: tuple(s.name for s in SIGNALS.values() if s.disease == disease) for disease in DISEASES}
    | {text: (s.name,) for s in SIGNALS.values() for text in (s.name, f"{s.disease} {s.kind}")}
)
_TIME_OF_DAY = re.compile(r"\d{1,2}:\d\d.*")
_LONGEST_EXTENSION = timedelta(days=3)
"""How long after its reference date a round has ever been open."""
_OLDEST_WEEK, _FURTHEST_ROUND = timedelta(weeks=61), timedelta(weeks=40)
_HIGHEST_ED_SHARE = 0.25


def read_corrections(path: Path) -> Corrections:
    """An absent or empty file has none."""
    if not path.exists() or not tables.read_bytes(path).strip():
        return Corrections()
    table = tables.read_table(path, _REQUIRED, _OPTIONAL, typed_number="value")
    columns = zip(
        table.index,
        tables.parse_dates(table["entered"]),
        tables.parse_locations(table["location"]),
        tables.parse_dates(table["week"]),
        tables.parse_numbers(table["value"]),
        strict=True,
    )
    entries, latest = [], dict[object, datetime]()
    for line, day, location, week, value in columns:
        row = _Row(table, line)
        entry = row.correction(day.date(), location, week.date(), value)
        # A line with no time of day still follows that day's earlier lines about the same report.
        key = entry.entered.astimezone(EASTERN).date(), location, entry.series, entry.week
        if key in latest and not _TIME_OF_DAY.search(row.text("entered")):
            entry = replace(entry, entered=latest[key])
        latest[key] = max(entry.entered, latest.get(key, entry.entered))
        entries.append(entry)
    return Corrections(tuple(entries))


@dataclass(frozen=True)
class _Row:
    """One line of the file. A correction that would silently do nothing, or the wrong thing, is refused."""

    table: pd.DataFrame
    line: int

    def correction(self, day: date, location: str, week: date, value: float) -> Correction:
        action = _ACTIONS.get(self.words("action"))
        if action is None:
            self.refuse("action", f"is not an action. Write one of: {', '.join(get_args(Action))}.")
        series = _SERIES.get(self.words("signal"), ())
        if not series or (len(series) > 1 and action != "withhold"):
            self.refuse("signal", "is not one signal. Write it like 'flu admissions' or 'covid ed'.")
        self.check_week(action, week, day)
        self.check_value(action, series[0], value)
        entered, place = self.instant(day), f"{self.table.attrs['place']} {self.line}"
        return Correction(
            entered, action, location, series, saturday_of(week), value, self.text("reason"), place
        )

    def check_week(self, action: Action, week: date, entered: date) -> None:
        if not entered - _OLDEST_WEEK < week < entered + _FURTHEST_ROUND:
            self.refuse(
                "week", f"is too far from entered, {entered}, for a forecast to read. Check both years."
            )
        if action == "withhold":
            if entered > saturday_of(week) + _LONGEST_EXTENSION:
                self.refuse("week", f"names a round that had closed. Did you mean {saturday_of(entered)}?")
        elif week != saturday_of(week) or week > entered:
            self.refuse("week", f"is not the end of a week reported by {entered}. Write the week's Saturday.")

    def check_value(self, action: Action, series: str, value: float) -> None:
        if action != "set":
            if not math.isnan(value):
                self.refuse("value", f"is not used by '{action}'. Leave it blank, or use 'set'.")
        elif SIGNALS[series].is_count:
            if not (value >= 0 and value % 1 == 0) or re.search(r"%|^\d{1,3}\.000$", self.text("value")):
                self.refuse("value", "is not a whole number of admissions. Write it like 1234.")
        elif not 0 <= value <= _HIGHEST_ED_SHARE:
            self.refuse("value", "is not a believable share of ED visits. Write it like 0.025 or 2.5%.")

    def instant(self, day: date) -> datetime:
        """A day alone counts from its start, in time for that day's runs. Times default to Eastern."""
        clock = _TIME_OF_DAY.search(self.text("entered"))
        try:
            instant = pd.Timestamp(f"{day} {clock[0] if clock else '00:00'}").to_pydatetime()
        except ValueError:
            self.refuse("entered", "has an unreadable time. Write it like 2026-01-07 14:30, in Eastern time.")
        return instant if instant.tzinfo else instant.replace(tzinfo=EASTERN)

    def text(self, column: str) -> str:
        return str(self.table.at[self.line, column])

    def words(self, column: str) -> str:
        return tables.column_name(self.text(column)).replace("_", " ")

    def refuse(self, column: str, problem: str) -> NoReturn:
        tables.refuse(self.table[column].loc[[self.line]], self.text(column), problem)
