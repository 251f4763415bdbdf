"""Submission files: read into a typed table, and written only if the hub would take them."""

import csv
from collections.abc import Callable, Iterable
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.files import atomic_path
from tapestry_ops.hub.config import OUTPUT_COLUMNS, HubConfig, iso_date, spell
from tapestry_ops.hub.validation.reading import UnreadableError, read_table
from tapestry_ops.hub.validation.results import Check, as_checks, skipped
from tapestry_ops.hub.validation.sequence import check_forecast
from tapestry_ops.hub.validation.table import EMPTY, Table

COLUMNS = ("reference_date", "target", "horizon", "target_end_date", "location", *OUTPUT_COLUMNS)
_MISSING = "NA"


def write_submission(table: pd.DataFrame, path: Path, hub_dir: Path) -> list[Check]:
    """Write `table` as CSV, in its own row order. `path` changes only if the written bytes pass every check.

    The stricter checks apply. The window and the model's metadata don't, as the file is not in the hub yet.
    """
    if path.suffix != ".csv":
        raise TapestryError(f"{path} was not written: submissions are written as CSV. End the name in .csv.")
    config = HubConfig.load(hub_dir)
    with atomic_path(path) as draft:
        _write_csv(table, draft)
        outcomes = check_forecast(path.absolute(), config, now=None, draft=draft)
        outcomes["metadata_exists"] = skipped("the file is not in the hub yet")
        checks = as_checks(path, outcomes, strict=True)
        if failures := [f"\n  {check.check}: {check.message}" for check in checks if check.status == "fail"]:
            raise TapestryError(f"{path} was not written, because it fails these checks:{''.join(failures)}")
    return checks


def _write_csv(table: pd.DataFrame, path: Path) -> None:
    names = _in_order(table.columns)
    cells = [_value_cells(table[name]) if name == "value" else _id_cells(table[name]) for name in names]
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(names)
        writer.writerows(zip(*cells, strict=True))


def _in_order(names: Iterable[str]) -> list[str]:
    return sorted(names, key=lambda name: COLUMNS.index(name) if name in COLUMNS else len(COLUMNS))


def _value_cells(values: pd.Series) -> list[str]:
    """The shortest text that reads back as the same number. Adding zero turns -0 into 0."""
    numbers = pa.array(values.to_numpy(float, na_value=np.nan) + 0.0, from_pandas=True)
    return list(numbers.cast(pa.string()).fill_null(_MISSING).to_pylist())


def _id_cells(ids: pd.Series) -> list[str]:
    codes, distinct = pd.factorize(ids)
    return list(np.array([*map(_spell_id, distinct), _MISSING], object)[codes].tolist())


def _spell_id(value: object) -> str:
    if isinstance(value, float):  # A computed level such as 3 * 0.05 is off in its last digit.
        return spell(float(f"{value:.12g}"))
    return spell(value.date() if isinstance(value, datetime) else value) or _MISSING


def read_submission(path: Path) -> pd.DataFrame:
    """A CSV or Parquet file, typed as `write_submission` takes it. The hub's rules are not checked.

    Dates are `datetime.date` or None, horizon is Int64, and value is float. output_type_id is a float for
    quantiles, and otherwise text or None.
    """
    try:
        table = read_table(path, path.suffix[1:].lower())
        if missing := [name for name in OUTPUT_COLUMNS if name not in table.columns]:
            raise UnreadableError(f"It has no {missing[0]} column. Check that it is a forecast file.")
        return pd.DataFrame({name: _typed(table, name) for name in _in_order(table.columns)})
    except UnreadableError as error:
        raise TapestryError(f"{path}: {error}") from None


def _typed(table: Table, name: str) -> Any:
    column = table[name]

    def require(bad: Any, kind: str) -> None:
        if bad.any():
            examples = table.examples(np.flatnonzero(bad), [name])
            raise UnreadableError(f"{name} must hold {kind}: {examples}. Correct these cells.")

    def mapped(function: Callable[[str], object]) -> pd.Series:
        return pd.Series(column.map(function, object), dtype=object)

    if name == "value":
        require(column.not_numeric, "numbers")
        return column.numbers
    if name == "horizon":
        numbers = column.numbers
        require(
            column.not_numeric | (np.floor(numbers) < numbers) | (np.abs(numbers) > 2**31), "whole numbers"
        )
        return pd.Series(numbers).astype("Int64")
    if name.endswith("_date"):
        require(np.isnan(column.days) & ~column.isin([EMPTY]), "dates written YYYY-MM-DD")
        return mapped(iso_date)
    if name == "output_type_id":
        is_level = table["output_type"].isin(["quantile"])
        require(is_level & column.not_numeric, "a number in quantile rows")
        return mapped(lambda text: text or None).mask(is_level, column.numbers)
    return column.map(lambda text: text or None, object)
