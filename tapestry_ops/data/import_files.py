"""The rows of a CSV or Parquet file of releases, still as text."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.errors import TapestryError
from tapestry_ops.data import tables

COLUMNS = ("as_of", "target", "target_end_date", "location", "observation")
MAX_ROWS = 50_000_000


def read_rows(path: Path) -> pd.DataFrame:
    """The `COLUMNS`. `as_of` is blank if the file has none."""
    if path.suffix.lower() in (".parquet", ".pq"):
        table = _read_parquet(tables.read_bytes(path), str(path))
    else:
        table = tables.read_table(path, COLUMNS[1:], COLUMNS[:1])
    if table.empty:
        raise TapestryError(f"{path} has a header but no rows. Export it again with its data.")
    return table


def _read_parquet(content: bytes, name: str) -> pd.DataFrame:
    """Like `read_table`, indexed by row number. Observations stay numbers if that is what they are."""
    try:
        file = pq.ParquetFile(pa.BufferReader(content))
        if file.metadata.num_rows > MAX_ROWS:
            raise TapestryError(f"{name} is over the limit of {MAX_ROWS:,} rows. Split it by as_of.")
        stored = {tables.column_name(column): column for column in file.schema_arrow.names}
        stored = {"target_end_date": stored.get("date", "")} | stored
        if lacking := [column for column in COLUMNS[1:] if not stored.get(column)]:
            raise TapestryError(f"{name} has no column named {lacking[0]}. It needs {', '.join(COLUMNS)}.")
        wanted = [column for column in COLUMNS if column in stored]
        file = pq.ParquetFile(pa.BufferReader(content), read_dictionary=[stored[each] for each in wanted])
        columns = {column: _column(file.read([stored[column]])[0], column) for column in wanted}
    except (pa.ArrowException, OSError) as error:
        raise TapestryError(f"{name} is not a readable Parquet file ({error}). Export it again.") from None
    table = pd.DataFrame({"as_of": ""} | columns, pd.RangeIndex(1, file.metadata.num_rows + 1), copy=False)
    table.attrs = {"place": f"{name}, row"}
    return table


def _column(column: pa.ChunkedArray, name: str) -> "pd.Categorical[str] | Floats":
    if name == "observation" and (pa.types.is_floating(column.type) or pa.types.is_integer(column.type)):
        return np.asarray(column.cast(pa.float64()).to_numpy())
    encoded = column.dictionary_encode().combine_chunks()
    texts = pd.Index([*(str(value).strip() for value in encoded.dictionary.to_pylist()), ""])
    return pd.Categorical(texts).take(encoded.indices.cast(pa.int32()).fill_null(-1).to_numpy())
