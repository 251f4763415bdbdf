"""Files of many releases, with a row for each `as_of`, `target`, `target_end_date` and `location`."""

import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd

from tapestry_ops.core.arrays import Bools
from tapestry_ops.core.geography import Geography
from tapestry_ops.core.locations import LOCATIONS, UNITED_STATES
from tapestry_ops.core.series import Series
from tapestry_ops.core.signals import BUILT_IN
from tapestry_ops.core.weeks import EASTERN, deadline_on
from tapestry_ops.data import spellings, tables
from tapestry_ops.data.import_files import read_rows
from tapestry_ops.data.release import IMPORT, Release

_BUILT_IN = dict.fromkeys(BUILT_IN.values(), UNITED_STATES)
_LONGEST_CODE = 100
_NOT_FORECAST = re.compile(
    r"(hhs ?)?region ?\d+|as|gu|mp|vi|60|66|69|78|american samoa|guam|northern mariana islands"
    r"|(u\.?s\.? )?virgin islands",
    re.IGNORECASE,
)


def read_releases(path: Path, places: Mapping[Series, Geography | None] = _BUILT_IN) -> list[Release]:
    """The releases in a CSV or Parquet file: one for each series and `as_of` day.

    Each counts as published at 23:00 Eastern on its day, or now if that is earlier. `places` has the series
    that the file may state, each with its geography, or with None if any place will do.
    """
    table, now, releases = read_rows(path), datetime.now(UTC), []
    table["week"] = tables.parse_dates(table["target_end_date"])
    table["day"] = _days(table["as_of"], now)
    observations = table["observation"]
    is_number = pd.api.types.is_float_dtype(observations)
    table["value"] = observations if is_number else tables.parse_numbers(observations)
    for series, is_own in _series(table["target"], list(places)):
        rows = table if is_own.all() else table[is_own]
        locations = _locations(rows["location"], places[series])
        values = rows["value"] if is_number else _values(rows, series)
        stated = pd.DataFrame({"week": rows["week"], "location": locations, "value": values}, copy=False)
        if _is_undated(rows, series):
            releases.append(Release(series.name, IMPORT, now, path.name, stated, undated=True))
        for day, members in stated.groupby(rows["day"]).indices.items():
            published, part = deadline_on(pd.Timestamp(str(day)).date()), stated.take(np.asarray(members))
            part = part.reset_index(drop=True)  # Row numbers would be a third of its memory.
            releases.append(
                Release(series.name, IMPORT, published, path.name, part, seen=min(now, published))
            )
    return sorted(releases, key=lambda release: (release.published, release.series))


def _days(column: "pd.Series[str]", now: datetime) -> "pd.Series[pd.Timestamp]":
    days, today = tables.parse_dates(column, blank_ok=True), now.astimezone(EASTERN).date()
    if len(ahead := column[days > pd.Timestamp(today)]):
        problem = (
            f"lies in the future: today is {today} in Eastern time. Give the day that the data came out."
        )
        tables.refuse(ahead, ahead.iloc[0], problem)
    return days


def _is_undated(rows: pd.DataFrame, series: Series) -> bool:
    blank = rows["as_of"][rows["day"].isna()]
    if len(blank) and (len(blank) < len(rows) or series.is_target):
        problem = f"is not a date. Give every row of {series.name} an as_of: the day that the data came out."
        tables.refuse(blank, blank.iloc[0], problem)
    return len(blank) > 0


def _series(targets: "pd.Series[str]", known: list[Series]) -> Iterator[tuple[Series, Bools]]:
    """Each of the `known` that has rows, and which those are."""
    codes, texts = targets.factorize()
    positions = {_plain(series.name): position for position, series in enumerate(known)}
    for text in texts:
        if _plain(text) not in positions:
            names = ", ".join(series.name for series in known)
            advice = f"Declare yours as [series.NAME] in tapestry.toml, or use one of: {names}."
            tables.refuse(targets, text, f"is not a known series. {advice}")
    meant = np.array([positions[_plain(text)] for text in texts])
    return ((known[position], (meant == position)[codes]) for position in np.unique(meant))


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())


def _locations(column: "pd.Series[str]", geography: Geography | None) -> "pd.Series[str]":
    """Regions and territories that no hub forecasts become missing, which the archive drops and counts."""
    codes, _ = column.factorize()
    firsts = column[~pd.Series(codes, column.index).duplicated()].astype(str)
    if geography and geography.codes == LOCATIONS:
        found = tables.parse_locations(
            firsts.mask(firsts.str.fullmatch(_NOT_FORECAST), ""), blank_ok=True
        ).tolist()
    else:
        found = [_place(firsts, text, geography) for text in firsts]
    return pd.Series(pd.Categorical(found).take(codes), column.index)


def _place(column: "pd.Series[str]", text: str, geography: Geography | None) -> str:
    if geography is None:
        if spellings.is_blank(text) or len(text) > _LONGEST_CODE:
            tables.refuse(column, text, f"is not a place. Give a name of up to {_LONGEST_CODE} characters.")
        return " ".join(text.split())
    advice = f"Write a code or a name from the hub's locations.csv, like {geography.codes[0]}."
    return geography.find(text) or tables.refuse(column, text, f"is not a location. {advice}")


def _values(rows: pd.DataFrame, series: Series) -> "pd.Series[float]":
    """The numbers, where 1.5% has been read as 0.015."""
    column, values = rows["observation"], rows["value"]
    in_percent = column.str.endswith("%")
    for wrong, problem in (
        (in_percent & (series.measure not in ("share", "percent")), "is a percentage. Write a plain number."),
        ((values % 1 > 0) & series.is_count, "is not a whole number. Remove any thousands separator."),
    ):
        if wrong.any():
            tables.refuse(column[wrong], column[wrong].iloc[0], problem)
    return values.mask(in_percent & (series.measure == "percent"), (values * 100).round(10))
