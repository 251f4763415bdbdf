"""Reading a forecast file as the hub does, with no repair: what the hub cannot read is refused by name."""

import codecs
import csv
import re
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.hub.validation.results import quoted
from tapestry_ops.hub.validation.table import Column, Table, filled_lines

FORMATS = ("csv", "parquet", "arrow")
MAX_BYTES = 250_000_000
MAX_ROWS = 10_000_000
MAX_COLUMNS = 100
_SEPARATORS = {";": "semicolons", "\t": "tabs", "|": "vertical bars"}


class UnreadableError(TapestryError):
    """The file is not a table."""


def read_table(path: Path, file_format: str) -> Table:
    if file_format not in FORMATS:
        raise UnreadableError(f"A {quoted(file_format)} file cannot be read. Save it as CSV or Parquet.")
    try:
        _require_at_most(MAX_BYTES, path.stat().st_size, "bytes")
        source = path.read_bytes().removeprefix(codecs.BOM_UTF8) if file_format == "csv" else None
        cells = _read_typed(path, file_format) if source is None else _read_csv(source)
        _require_at_most(MAX_ROWS, len(cells), "rows")
        if not len(cells):
            raise UnreadableError("The file has a header and no rows. Write the forecasts to it.")
        columns = dict(zip(cells.column_names, map(Column, cells.columns), strict=True))
    except (pa.ArrowException, csv.Error, OSError) as error:
        cause = quoted(getattr(error, "strerror", None) or str(error))
        raise UnreadableError(f"The file cannot be read as {file_format}: {cause}. Write it again.") from None
    return Table(cells.column_names, columns, len(cells), source)


def _require_at_most(limit: int, count: int, unit: str) -> None:
    if count > limit:
        raise UnreadableError(
            f"The file has {count:,} {unit}, past the limit of {limit:,}. Check that it is the right file."
        )


def _read_typed(path: Path, file_format: str) -> pa.Table:
    if file_format == "arrow":
        return pa.ipc.open_file(path.read_bytes()).read_all()
    with pyarrow.parquet.ParquetFile(path) as file:
        _require_at_most(MAX_ROWS, file.metadata.num_rows, "rows")
        _require_at_most(MAX_COLUMNS, file.metadata.num_columns, "columns")
        return file.read()


def _read_csv(source: bytes) -> pa.Table:
    names = _header(source)
    ragged = []

    def stop_at(row: pyarrow.csv.InvalidRow) -> str:
        ragged.append(row)
        return "error"

    try:
        return pyarrow.csv.read_csv(
            pa.BufferReader(source),
            pyarrow.csv.ReadOptions(use_threads=False),
            pyarrow.csv.ParseOptions(invalid_row_handler=stop_at),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=["", "NA"],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
    row = ragged[0]
    raise UnreadableError(
        f"Line {filled_lines(source)[row.number - 1]} has {row.actual_columns} fields and the header has "
        f"{row.expected_columns}: {quoted(row.text)}. Remove row numbers, notes, stray quotes "
        "and commas inside numbers."
    )


def _header(source: bytes) -> list[str]:
    try:
        text = source.decode("utf-8")
    except UnicodeDecodeError as error:
        raise UnreadableError(
            f"Line {_line_at(source, error.start)} is not UTF-8 text. Save the file as CSV in UTF-8."
        ) from None
    first = re.search(r"[^\r\n]+", text)
    if first is None:
        raise UnreadableError("The file is empty. Write the forecasts to it.")
    if "\0" in first[0]:
        raise UnreadableError("The file is not UTF-8 text. Save it as CSV in UTF-8.")
    if "output_type" not in first[0].lower() and (start := source.find(b"output_type")) >= 0:
        raise UnreadableError(f"The header is on line {_line_at(source, start)}. Delete the lines above it.")
    names = next(csv.reader([first[0]]))
    for separator, plural in _SEPARATORS.items():
        if len(names) == 1 and separator in first[0]:
            raise UnreadableError(
                f"The columns are separated by {plural}. The hub needs commas, and a point in decimals."
            )
    _require_at_most(MAX_COLUMNS, len(names), "columns")
    return names


def _line_at(source: bytes, offset: int) -> int:
    return len(source[: offset + 1].splitlines())
