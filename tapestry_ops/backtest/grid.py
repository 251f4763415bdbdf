"""Hub-format quantiles as one array, `[round, location, signal, horizon, level]`. NaN is not forecast."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from tapestry_ops.core.arrays import Bools, Floats, Ints
from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.locations import STATES_AND_US
from tapestry_ops.core.quantiles import LEVELS
from tapestry_ops.core.signals import Signal
from tapestry_ops.core.weeks import HORIZONS

_COLUMNS = ["location", "target", "horizon", "output_type", "output_type_id", "value"]


def empty_grid(rounds: int, signals: Sequence[Signal]) -> Floats:
    return np.full((rounds, len(STATES_AND_US), len(signals), len(HORIZONS), len(LEVELS)), np.nan)


def quantiles_in(
    rows: pd.DataFrame,
    targets: Sequence[str],
    locations: Sequence[str] = STATES_AND_US,
    horizons: Sequence[int] = HORIZONS,
) -> Floats:
    """One round's rows. A task counts only if it states each of the 23 levels once."""
    return _arrange(rows, targets, locations, horizons)[0]


def count_spoilt(path: Path, signals: Sequence[Signal]) -> int:
    """How many tasks a file has rows for that `quantiles_in` must leave out."""
    grid, stated = _arrange(_read(path), [signal.name for signal in signals], STATES_AND_US, HORIZONS)
    return int((stated & np.isnan(grid[..., 0])).sum())


def _arrange(
    rows: pd.DataFrame, targets: Sequence[str], locations: Sequence[str], horizons: Sequence[int]
) -> tuple[Floats, Bools]:
    """The quantiles, and which tasks have any row."""
    rows = rows[rows.output_type == "quantile"]
    cells = np.array(
        [
            pd.Index(locations).get_indexer(pd.Index(rows.location)),
            pd.Index(targets).get_indexer(pd.Index(rows.target)),
            _positions(rows.horizon, horizons),
            _positions(rows.output_type_id, LEVELS.tolist()),
        ]
    )
    wanted = (cells >= 0).all(axis=0)
    grid = np.full((len(locations), len(targets), len(horizons), len(LEVELS)), np.nan)
    at = np.ravel_multi_index(tuple(cells[:, wanted]), grid.shape)
    grid.flat[at] = pd.to_numeric(rows.value, errors="coerce").to_numpy(float)[wanted]
    times = np.bincount(at, minlength=grid.size).reshape(grid.shape)
    is_sound = ((times == 1) & np.isfinite(grid)).all(axis=-1, keepdims=True)
    return np.where(is_sound, grid, np.nan), np.asarray(times.any(axis=-1))


def files_by_round(folder: Path) -> dict[date, Path]:
    files = sorted(path for suffix in ("csv", "parquet") for path in folder.glob(f"????-??-??-*.{suffix}"))
    return {date.fromisoformat(path.name[:10]): path for path in files}


def read_quantiles(folder: Path, dates: Sequence[date], signals: Sequence[Signal]) -> Floats:
    """One model's files for these rounds."""
    files, grid = files_by_round(folder), empty_grid(len(dates), signals)
    for row, day in enumerate(dates):
        if day in files:
            grid[row] = quantiles_in(_read(files[day]), [signal.name for signal in signals])
    return grid


def _read(path: Path) -> pd.DataFrame:
    """Only the columns that scoring needs, unchecked: a ranking reads thousands of accepted files."""
    text = dict.fromkeys(_COLUMNS[:-1], pa.string())
    try:
        if path.suffix == ".csv":
            options = pyarrow.csv.ConvertOptions(column_types=text, include_columns=_COLUMNS)
            table = pyarrow.csv.read_csv(path, convert_options=options)
        else:
            table = pyarrow.parquet.ParquetFile(path).read(_COLUMNS).select(_COLUMNS)
    except (pa.ArrowException, KeyError) as error:
        raise TapestryError(f"{path} is not a forecast file: {error}. Restore it from the hub.") from None
    rows: pd.DataFrame = table.to_pandas()
    return rows


def _positions(column: pd.Series, numbers: Sequence[float]) -> Ints:
    """Where each cell, a number or its text, is in `numbers`, or -1."""
    codes, distinct = pd.factorize(column)
    found = pd.to_numeric(pd.Series(distinct, dtype=object), errors="coerce").to_numpy(float).round(6)
    return np.append(pd.Index(np.round(numbers, 6), dtype=float).get_indexer(pd.Index(found)), -1)[codes]
