"""Reading one version of a file in a hub's target-data folder."""

from collections.abc import Sequence

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import csv

from tapestry_ops.core.geography import Geography

_TYPES = {
    "as_of": pa.date32(),
    "target": pa.string(),
    "week": pa.date32(),
    "location": pa.string(),
    "value": pa.float64(),
}
_VALUES = ("observation", "value", "oracle_value")


def read_target_data(content: bytes, path: str, geography: Geography, dates: Sequence[str]) -> pd.DataFrame:
    """The columns `week`, `location` and `value`, with `target` and `as_of` if the file has them.

    The week is in the first column named in `dates`. A location outside `geography` becomes missing. Raises
    ValueError if the file is no such table.
    """
    try:
        stored = _read(pa.BufferReader(content), path)
        names = {name: name for name in ("as_of", "target") if name in stored.column_names}
        for name, choices in {"week": dates, "location": ["location"], "value": _VALUES}.items():
            found = [choice for choice in choices if choice in stored.column_names]
            if not found:
                raise ValueError(f"it has no column named {' or '.join(choices)}")
            names[name] = found[0]
        table = pa.table({name: stored[column].cast(_TYPES[name]) for name, column in names.items()})
    except (pa.ArrowException, OSError, KeyError) as error:
        raise ValueError(str(error)) from None
    rows: pd.DataFrame = table.to_pandas(date_as_object=False, strings_to_categorical=True, use_threads=False)
    return rows.assign(location=rows["location"].map(geography.find, na_action="ignore"))


def column_names(content: bytes, path: str) -> list[str]:
    """Raises ValueError if the file is no table."""
    file = pa.BufferReader(content)
    return list((pq.read_schema(file) if path.endswith(".parquet") else csv.open_csv(file).schema).names)


def _read(file: pa.BufferReader, path: str) -> pa.Table:
    if path.endswith(".parquet"):
        return pq.ParquetFile(file).read(use_threads=False)
    options = csv.ConvertOptions(column_types={"location": pa.string(), "target": pa.string()})
    return csv.read_csv(file, csv.ReadOptions(use_threads=False), convert_options=options)
