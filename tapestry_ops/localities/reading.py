"""Reading a user's file, as a spreadsheet saves it, into weekly values by place."""

from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path

import numpy as np
import pandas as pd

from tapestry_ops.core.arrays import Floats, empty_newest_weeks
from tapestry_ops.core.errors import TapestryError, UsageError
from tapestry_ops.core.geography import Geography
from tapestry_ops.core.series import Measure
from tapestry_ops.core.weeks import WEEK
from tapestry_ops.data.tables import column_name, parse_dates, read_table
from tapestry_ops.localities.cells import read_places, read_values
from tapestry_ops.localities.weeks import KEPT_WEEKS, day_of, days_between_reports, to_weeks, week_ends

REQUIRED, OPTIONAL = ("date", "location", "value"), ("state", "population")
MAX_PLACES, MAX_MEGABYTES = 5000, 100
_EPOCH = date(1970, 1, 1).toordinal()


@dataclass(frozen=True, eq=False)
class Reports:
    source: str
    geography: Geography
    values: Floats
    """`[week, place]`, up to the week before the reference date. NaN is missing."""
    reference_date: date
    """The last day of the first week to forecast."""
    measure: Measure
    notes: tuple[str, ...]


def read_reports(given: Path | pd.DataFrame, day: date | None = None) -> Reports:
    """The weeks before the one that holds `day` or, by default, up to the newest."""
    source, table = ("the table", _as_text(given)) if isinstance(given, pd.DataFrame) else _read(given)
    if table.empty:
        raise TapestryError(f"There are no rows in {source}. Export it again with its data.")
    if (count := table["location"].str.casefold().nunique()) > MAX_PLACES:
        raise TapestryError(
            f"There are {count:,} places in {source}, over the limit of {MAX_PLACES:,}. Split it."
        )
    days = parse_dates(table["date"]).to_numpy("datetime64[D]").astype(int) + _EPOCH
    geography, places, notes = read_places(table)
    cells, is_percent = read_values(table["value"])
    rows = cells.assign(day=days, place=places).sort_values(["place", "day"], kind="stable")
    if rows["value"].isna().all():
        raise TapestryError(f"Every value in {source} is blank or suppressed. Export it again with its data.")
    spacing = days_between_reports(rows.drop_duplicates(["place", "day"]), source)
    rows["week"] = week_ends(rows["day"], spacing)
    last, span = _last_week(rows, day, source, notes), [day_of(each) for each in (days.min(), days.max())]
    rows = rows[rows["week"].between(last - 7 * (KEPT_WEEKS - 1), last)]
    if rows.empty:
        raise UsageError(f"The dates of {source} run from {span[0]} to {span[1]}. Give a date near them.")
    rows = _stated_once(rows, "day" if spacing == 1 else "week", source, notes)
    is_count = not is_percent and bool((rows["value"][~rows["is_bounded"]].dropna() % 1 == 0).all())
    values, omits_zeros = to_weeks(rows, len(geography.codes), last, spacing, is_count)
    if day is None and (unfinished := empty_newest_weeks(values)):
        values, last = values[:-unfinished], last - 7 * unfinished
    if spacing == 1:
        notes.append(
            f"Days are {'summed' if is_count else 'averaged'} into whole weeks that end on Saturday."
        )
    elif moved := int((rows["week"] != rows["day"]).sum()):
        notes.append(f"Dates that are no {day_of(last):%A} count as the nearest one (rows: {moved:,}).")
    if omits_zeros:
        notes.append("There are many counts of 1 and none of 0, so a date with no row counts as 0.")
    if bounded := int(rows["is_bounded"].sum()):
        notes.append(f"A value such as <5 counts as the middle of what it allows (rows: {bounded:,}).")
    measure: Measure = "percent" if is_percent else "count" if is_count else "rate"
    return Reports(source, geography, values, day_of(last) + WEEK, measure, tuple(notes))


def _read(path: Path) -> tuple[str, pd.DataFrame]:
    if path.is_file() and path.stat().st_size > MAX_MEGABYTES * 1e6:
        raise TapestryError(f"{path} is over the limit of {MAX_MEGABYTES} MB. Keep only its last 80 weeks.")
    return path.name, read_table(path, REQUIRED, OPTIONAL)


def _as_text(frame: pd.DataFrame) -> pd.DataFrame:
    frame = frame.rename(columns=lambda name: column_name(str(name))).reset_index(drop=True)
    if wrong := [name for name in REQUIRED if list(frame.columns).count(name) != 1]:
        raise UsageError(f"The table needs one column named {wrong[0]}. It takes {', '.join(REQUIRED)}.")
    table = frame.reindex(columns=[*REQUIRED, *OPTIONAL]).astype("string").fillna("").astype(object)
    table = pd.DataFrame({name: table[name].str.strip() for name in table})
    table.attrs = {"place": "The table, row"}
    return table


def _stated_once(rows: pd.DataFrame, unit: str, source: str, notes: list[str]) -> pd.DataFrame:
    """A row that only repeats another, or leaves it blank, is dropped. A rare near repeat is a revision."""
    key = ["place", unit]
    if not rows.duplicated(key).any():
        return rows
    groups = rows.groupby(key)["value"]
    low, high = groups.transform("min"), groups.transform("max")
    differs = high > low
    if (clashes := differs & ((high > 1.1 * low) | (differs.mean() > 0.02)) & rows["value"].notna()).any():
        first, second = sorted(rows[clashes].drop_duplicates([*key, "value"]).index[:2])
        raise TapestryError(
            f"Lines {first} and {second} of {source} give one place two values for the same {unit}. Keep one "
            "row for each place and date: add up age groups and the like, or give each a name of its own."
        )
    if differs.any():
        notes.append(
            f"Rows that nearly repeat each other, such as line {differs.idxmax()}, count as their mean."
        )
    mean = (low + high) / 2
    return rows.assign(value=mean.round().where((low % 1 == 0) & (high % 1 == 0), mean)).drop_duplicates(key)


def _last_week(rows: pd.DataFrame, day: date | None, source: str, notes: list[str]) -> int:
    stated = rows.dropna(subset="value")
    weeks, today = np.unique(stated["week"]), datetime.now(UTC).date().toordinal()
    newest = int(weeks[-1])
    if day:
        return day.toordinal() + (newest - day.toordinal()) % 7 - 7
    if newest > today + 7 and len(weeks) > 1 and newest - weeks[-2] > 28:
        line = stated["week"].idxmax()
        raise TapestryError(f"Line {line} of {source} is dated {day_of(newest)}, in the future. Correct it.")
    if today + 1 < newest <= today + 7:
        notes.append(f"The week ending {day_of(newest)} is not over, so it is forecast and not read.")
        return newest - 7
    return newest
