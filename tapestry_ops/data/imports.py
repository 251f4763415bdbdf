"""Files of many releases, with a row for each `as_of`, `target`, `target_end_date` and `location`."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.signals import SIGNALS
from tapestry_ops.core.weeks import deadline_on
from tapestry_ops.data import tables
from tapestry_ops.data.release import HUB, IMPORT, SERIES, Release

COLUMNS = ("as_of", "target", "target_end_date", "location", "observation")
MAX_ROWS = 50_000_000
_ED_SERIES = [name for name, signal in SIGNALS.items() if not signal.is_count]
_NOT_FORECAST = re.compile(
    r"(hhs ?)?region ?\d+|as|gu|mp|vi|60|66|69|78|american samoa|guam|northern mariana islands"
    r"|(u\.?s\.? )?virgin islands",
    re.IGNORECASE,
)


def read_releases(path: Path) -> list[Release]:
    """The releases in a CSV or Parquet file. Each counts as published at 23:00 Eastern on its `as_of` day."""
    if path.suffix.lower() in (".parquet", ".pq"):
        table = read_parquet(tables.read_bytes(path), str(path))
    else:
        table = tables.read_table(path, COLUMNS)
    if table.empty:
        raise TapestryError(f"{path} has a header but no rows. Export it again with its data.")
    return split_releases(table, IMPORT, path.name)


def read_parquet(content: bytes, name: str) -> pd.DataFrame:
    """Like `read_table`, indexed by row number. Observations stay numbers if that is what they are."""
    try:
        file = pq.ParquetFile(pa.BufferReader(content))
        if file.metadata.num_rows > MAX_ROWS:
            raise TapestryError(f"{name} is over the limit of {MAX_ROWS:,} rows. Split it by as_of.")
        stored = {tables.column_name(column): column for column in file.schema_arrow.names}
        stored = {"target_end_date": stored.get("date", "")} | stored
        if lacking := [column for column in COLUMNS if not stored.get(column)]:
            raise TapestryError(f"{name} has no column named {lacking[0]}. It needs {', '.join(COLUMNS)}.")
        file = pq.ParquetFile(pa.BufferReader(content), read_dictionary=[stored[each] for each in COLUMNS])
        columns = {column: _column(file.read([stored[column]])[0], column) for column in COLUMNS}
    except (pa.ArrowException, OSError) as error:
        raise TapestryError(f"{name} is not a readable Parquet file ({error}). Export it again.") from None
    table = pd.DataFrame(columns, pd.RangeIndex(1, file.metadata.num_rows + 1), copy=False)
    table.attrs = {"place": f"{name}, row"}
    return table


def split_releases(table: pd.DataFrame, source: str, label: str) -> list[Release]:
    """One release for each series and `as_of` day.

    A user can mend a row without a week, and is asked to. In a hub's file it spoils only its own release.
    """
    series = _series(table["target"])
    rows = pd.DataFrame(
        {
            "week": tables.parse_dates(table["target_end_date"], blank_ok=source == HUB),
            "location": _locations(table["location"]),
            "value": _values(table["observation"], series),
        },
        copy=False,
    )
    days, as_of = tables.parse_dates(table["as_of"]).factorize()
    groups = days * len(SERIES) + series.cat.codes.to_numpy()
    order = np.argsort(groups, kind="stable")
    releases = []
    for members in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
        day, name = divmod(groups[members[0]], len(SERIES))
        published = deadline_on(as_of[day].date())
        releases.append(
            Release(SERIES[name], source, published, label, rows.take(members).reset_index(drop=True))
        )
    return sorted(releases, key=lambda release: (release.published, release.series))


def _column(column: pa.ChunkedArray, name: str) -> "pd.Categorical[str] | Floats":
    if name == "observation" and (pa.types.is_floating(column.type) or pa.types.is_integer(column.type)):
        return np.asarray(column.cast(pa.float64()).to_numpy())
    encoded = column.dictionary_encode().combine_chunks()
    texts = pd.Index([*(str(value).strip() for value in encoded.dictionary.to_pylist()), ""])
    return pd.Categorical(texts).take(encoded.indices.cast(pa.int32()).fill_null(-1).to_numpy())


def _series(targets: "pd.Series[str]") -> "pd.Series[str]":
    codes, texts = targets.factorize()
    names = [" ".join(text.casefold().split()) for text in texts]
    for text, name in zip(texts, names, strict=True):
        if name not in SERIES:
            tables.refuse(targets, text, f"is not a known series. Use one of: {', '.join(SERIES)}.")
    return pd.Series(pd.Categorical(names, SERIES).take(codes), targets.index)


def _locations(column: "pd.Series[str]") -> "pd.Series[str]":
    """Regions and territories that no hub forecasts become missing, which the archive drops and counts."""
    codes, _ = column.factorize()
    firsts = column[~pd.Series(codes, column.index).duplicated()].astype(str)
    known = firsts.mask(firsts.str.fullmatch(_NOT_FORECAST), "")
    return pd.Series(pd.Categorical(tables.parse_locations(known, blank_ok=True)).take(codes), column.index)


def _values(column: "pd.Series[str]", series: "pd.Series[str]") -> "pd.Series[float]":
    if pd.api.types.is_float_dtype(column):
        return column.astype(float)
    values = tables.parse_numbers(column)
    counts = series.isin(set(SIGNALS) - set(_ED_SERIES))
    for wrong, problem in (
        (column.str.endswith("%") & ~series.isin(_ED_SERIES), "is a percentage. Write a plain number."),
        (counts & (values % 1 > 0), "is not a whole number of admissions. Remove any thousands separator."),
    ):
        if wrong.any():
            tables.refuse(column[wrong], column[wrong].iloc[0], problem)
    return values
