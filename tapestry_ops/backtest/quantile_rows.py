"""Finding hub files, and reading their quantile rows. A season has thousands, so pandas is kept out of it."""

import csv
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any, Self

import pandas as pd
import pyarrow as pa
import pyarrow.compute
import pyarrow.csv
import pyarrow.parquet

from tapestry_ops.core.arrays import Floats, Ints
from tapestry_ops.core.errors import TapestryError
from tapestry_ops.hub.validation.reading import FORMATS, read_table


@dataclass(frozen=True, eq=False)
class Coded:
    """A column as its distinct cells, and each row's position among them. An empty cell has -1."""

    codes: Ints
    distinct: list[Any]

    @classmethod
    def of(cls, column: "pd.Series[Any] | pa.ChunkedArray") -> Self:
        if isinstance(column, pd.Series):
            codes, distinct = pd.factorize(column)
            return cls(codes, distinct.tolist())
        encoded = column.combine_chunks().dictionary_encode()
        return cls(encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary.to_pylist())


@dataclass(frozen=True, eq=False)
class QuantileRows:
    round: Coded
    location: Coded
    target: Coded | None
    horizon: Coded
    level: Coded
    values: Floats


def round_of(path: Path) -> date | None:
    """The date with which a hub file's name starts, or None if it is not named like one."""
    with suppress(ValueError):
        if path.suffix[1:] in FORMATS and path.name[4:11:3] == "---":
            return date.fromisoformat(path.name[:10])
    return None


def files_by_round(folder: Path) -> dict[date, Path]:
    """One model's files, oldest first."""
    return {day: path for path in sorted(folder.glob("*")) if (day := round_of(path))}


def read_rows(path: Path, round_column: str) -> QuantileRows:
    ids = [round_column, "location", "target", "horizon", "output_type_id"]
    try:
        table = read_columns(path, [*ids, "output_type", "value"])
        table = table.filter(pyarrow.compute.equal(table["output_type"], "quantile"))
        day, location, target, horizon, level = (
            None if name == "target" and name not in table.column_names else Coded.of(table[name])
            for name in ids
        )
        value = table["value"]
        value = pyarrow.compute.ascii_trim_whitespace(value) if value.type == pa.string() else value
        values = value.cast(pa.float64(), safe=False).to_numpy()
    except (pa.ArrowException, KeyError, OSError, UnicodeError, csv.Error) as error:
        lacking = {*ids, "output_type", "value"} - {"target", *read_table(path, path.suffix[1:]).names}
        cause = f"It has no column named {', '.join(sorted(lacking))}" if lacking else str(error)
        raise TapestryError(f"{cause}. `tapestry-ops validate` says what else is wrong.") from None
    assert day and location and horizon and level
    return QuantileRows(day, location, target, horizon, level, values)


def read_columns(path: Path, names: list[str]) -> pa.Table:
    """Those of these columns that a file has. A CSV file's are text."""
    if path.suffix == ".parquet":
        with pyarrow.parquet.ParquetFile(path) as file:
            return file.read(names, use_threads=False)
    if path.suffix == ".arrow":
        return pa.ipc.open_file(path.read_bytes()).read_all()
    with path.open(encoding="utf-8-sig", newline="") as text:
        header = next(csv.reader(text), [])
    options = pyarrow.csv.ConvertOptions(
        column_types=dict.fromkeys(names, pa.string()),
        include_columns=[name for name in names if name in header],
        null_values=["", "NA"],
        strings_can_be_null=True,
    )
    return pyarrow.csv.read_csv(path, pyarrow.csv.ReadOptions(use_threads=False), convert_options=options)
