"""The one reader of tables that people save by hand or from a spreadsheet."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from typing import NoReturn

import numpy as np
import pandas as pd

from tapestry_ops.core.errors import TapestryError, UsageError
from tapestry_ops.core.locations import location_code
from tapestry_ops.data import spellings

MAX_BYTES = 2**30
_DELIMITERS = ",;\t|"
_TITLE_LINES = 50
_SPARE_COLUMNS = 2


def read_table(
    path: Path, required: Sequence[str], optional: Sequence[str] = (), typed_number: str = ""
) -> pd.DataFrame:
    """The named columns as trimmed text, indexed by line number. An absent optional column is all blank.

    Titles above the header, blank rows, `#` comments, repeated headers and other columns are left out.
    `typed_number` names a column of numbers typed by hand, which a comma may have split in two.
    """
    content = read_bytes(path)
    titles, delimiter, header = _find_header(path, content, required)
    rows = _read_rows(path, content, titles, delimiter, len(header))
    columns = {}
    for name in (*required, *optional):
        if header.count(name) > 1:
            raise TapestryError(f"{path} has two columns named {name}. Delete or rename one.")
        columns[name] = _as_text(rows[header.index(name)]) if name in header else ""
    table = pd.DataFrame(columns, index=rows.index)
    table.attrs = {"place": f"{path}, line", "delimiter": delimiter}
    if delimiter == "," and typed_number in filter(None, header):
        _refuse_split_numbers(table[typed_number], _as_text(rows[header.index(typed_number) + 1]))
    return table


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise TapestryError(f"{path} is over the limit of 1 GB. Split it, or save it as Parquet.")
        return path.read_bytes()
    except OSError as error:
        raise UsageError(f"Could not read {path}: {error.strerror}. Check the path.") from None


def parse_dates(column: "pd.Series[str]", blank_ok: bool = False) -> "pd.Series[pd.Timestamp]":
    """Days, as datetime64. The whole column decides whether 1/2/2026 has its day or its month first."""
    codes, texts = column.factorize()
    advice = "Write dates like 2026-01-31."
    days = _settle(column, list(texts), spellings.DATE_READINGS, "a date", advice, blank_ok)
    return pd.Series(np.array(days, "datetime64[D]").astype("datetime64[s]")[codes], column.index)


def parse_numbers(column: "pd.Series[str]") -> "pd.Series[float]":
    """Floats, with NaN for a blank or NA. The whole column decides between decimal point and comma."""
    codes, texts = column.factorize()
    commas_likely = column.attrs.get("delimiter") == ";" or any(
        re.search(r",|\..*\.", text) for text in texts
    )
    readings = spellings.NUMBER_READINGS if commas_likely else spellings.NUMBER_READINGS[:1]
    advice = "Write numbers like 1234 or 0.0125, with no thousands separator."
    numbers = _settle(column, list(texts), readings, "a number", advice, blank_ok=True)
    return pd.Series(np.array(numbers, float)[codes], column.index)


def parse_locations(column: "pd.Series[str]", blank_ok: bool = False) -> "pd.Series[str]":
    """Location codes from FIPS numbers, postal abbreviations or names. A blank becomes missing."""
    codes, texts = column.factorize()
    advice = "Write a state's name, postal abbreviation or FIPS code, or US."
    found = _settle(column, list(texts), [location_code], "a location", advice, blank_ok)
    return pd.Series(np.array(found, object)[codes], column.index)


def refuse(column: "pd.Series[str]", text: str, problem: str) -> NoReturn:
    """Raise an error that names the first line on which the column holds `text`."""
    line = column.index[(column == text).to_numpy()][0]
    shown = repr(text if len(text) <= 60 else f"{text[:57]}...") if text else "is blank, which"
    raise TapestryError(f"{column.attrs.get('place', 'Line')} {line}: {column.name} {shown} {problem}")


def _refuse_split_numbers(column: "pd.Series[str]", next_cells: "pd.Series[str]") -> None:
    is_split = column.str.fullmatch(r"\d+") & next_cells.str.match(r"[\d.]+\s*%?$|\d{3}\b|\d+\s*%")
    for line in column.index[is_split]:
        refuse(
            column.loc[[line]],
            column[line],
            f"is followed by {next_cells[line]!r}, as if a comma had split one number. Write it with no "
            "comma, like 1420 or 0.025. If the next cell is a note, start it with a word.",
        )


def _settle[T](
    column: "pd.Series[str]",
    texts: list[str],
    readings: Sequence[Callable[[str], T | None]],
    kind: str,
    advice: str,
    blank_ok: bool,
) -> list[T | None]:
    """Read distinct texts in the way that suits them all. Refuse if none does, or if two disagree."""
    results: list[list[T | None]] = [[] for _ in readings]
    misfits: list[list[str]] = [[] for _ in readings]
    for text in texts:
        may_be_missing = blank_ok and spellings.is_blank(text)
        meanings = [read(text) for read in readings]
        if not may_be_missing and all(meaning is None for meaning in meanings):
            refuse(column, text, f"is not {kind}. {advice}")
        for meaning, result, misfit in zip(meanings, results, misfits, strict=True):
            result.append(meaning)
            if meaning is None and not may_be_missing:
                misfit.append(text)
    suitable = [result for result, misfit in zip(results, misfits, strict=True) if not misfit]
    if not suitable:
        refuse(column, min(misfits, key=len)[0], f"is not written like the rest of its column. {advice}")
    for other in suitable[1:]:
        for text, first, second in zip(texts, suitable[0], other, strict=True):
            if first != second:
                refuse(column, text, f"could mean {first} or {second}. {advice}")
    return suitable[0]


def column_name(text: str) -> str:
    return re.sub(r"[\s._-]+", "_", text.strip().casefold())


def _find_header(path: Path, content: bytes, required: Sequence[str]) -> tuple[list[str], str, list[str]]:
    """The lines above the header, the delimiter, and the header's names."""
    start = io.StringIO(content[: 2**16].decode("utf-8-sig", errors="replace"), newline=None)
    lines = list(islice(start, _TITLE_LINES))
    best: list[str] = []
    for number, line in enumerate(lines):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            header = [column_name(cell) for cell in cells]
            if set(required) <= set(header):
                return lines[:number], delimiter, header
            best = max(best, header, key=lambda names: len(set(required) & set(names)))
    if best:
        lacking = ", ".join(name for name in required if name not in best)
        raise TapestryError(f"{path} has no column named {lacking}. Its header needs {', '.join(required)}.")
    try:
        content.decode("utf-8")
    except UnicodeDecodeError as error:
        raise TapestryError(f"{path} cannot be read: {error}. Open it, and save as UTF-8 CSV.") from None
    raise TapestryError(
        f"{path} has no header row with the columns {', '.join(required)}. Add one, and save as UTF-8 CSV."
    )


def _read_rows(path: Path, content: bytes, titles: list[str], delimiter: str, width: int) -> pd.DataFrame:
    text = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig", errors="replace")
    for _ in titles:
        text.readline()
    advice = (
        f"Write numbers with no {delimiter!r} in them, put double quotes around any other cell that holds "
        "one, and close every quote."
    )
    try:
        rows = pd.read_csv(
            text,
            sep=delimiter,
            names=list(range(width + _SPARE_COLUMNS)),
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        found = re.search(r"(line|row) (\d+)", str(error))
        place = f"{path}, line {len(titles) + int(found[2]) + (found[1] == 'row')}" if found else path
        raise TapestryError(f"{place}: the cells do not fit the header. {advice}") from None
    rows.index += len(titles) + 1
    rows = pd.DataFrame({at: _trimmed(rows[at]) for at in rows})
    header, blank = rows.iloc[0], rows == ""
    repeats_header = np.logical_and.reduce([rows[at] == name for at, name in enumerate(header)])
    skipped = blank.all(axis=1) | rows[0].str.startswith("#") | repeats_header
    last_named = int(np.flatnonzero(header != "")[-1])
    overfull = ~blank.iloc[:, last_named + 1 :].all(axis=1) & ~skipped
    if overfull.any():
        raise TapestryError(f"{path}, line {overfull.idxmax()}: there are more cells than headings. {advice}")
    return pd.DataFrame(rows[~skipped])


def _trimmed(column: "pd.Series[str]") -> "pd.Series[str]":
    """Strip spaces, and the ="01" or '01 with which spreadsheets keep a leading zero."""
    codes, texts = column.factorize()
    bare = [re.sub(r"""^="(.*)"$|^'(?=\d)""", r"\1", text.strip()) for text in texts]
    return pd.Series(pd.Categorical(bare).take(codes), column.index)


def _as_text(column: "pd.Series[str]") -> "pd.Series[str]":
    """Many times faster than `astype(str)`, which converts every row."""
    return pd.Series(column.cat.categories.take(column.cat.codes.to_numpy()), column.index)
