"""The values that a release states, as plain arrays, and their Parquet files."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tapestry_ops.core.arrays import Bools, Floats, Ints
from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.files import atomic_path
from tapestry_ops.core.locations import LOCATIONS

if TYPE_CHECKING:
    import pandas as pd

EPOCH = date(1970, 1, 1)
NO_DATE = -(2**24)
LOCATION_INDEX = {code: index for index, code in enumerate(LOCATIONS)}


def to_date(day: int) -> date:
    return EPOCH + timedelta(days=int(day))


@dataclass(frozen=True, eq=False)
class Cells:
    """One entry per stated value, in order of week and then location."""

    days: Ints
    """Each value's week, in days since 1970."""
    locations: Ints
    """Positions in `LOCATIONS`."""
    values: Floats
    coverage: Floats

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice | Ints | Bools) -> Cells:
        return Cells(self.days[rows], self.locations[rows], self.values[rows], self.coverage[rows])

    @property
    def keys(self) -> Ints:
        """A number for each week and location, which rises in the cells' order."""
        return self.days * len(LOCATIONS) + self.locations

    def digest(self) -> str:
        """A hash of the content, whatever the order and the spelling of the rows that it came from."""
        codes = np.array(LOCATIONS, dtype="S2")[self.locations]
        coverage = np.where(np.isnan(self.coverage), -1.0, self.coverage)
        parts = (self.days.astype("<i4"), codes, self.values.astype("<f8"), coverage.astype("<f8"))
        return hashlib.sha256(b"".join(part.tobytes() for part in parts)).hexdigest()[:32]


def stated_cells(table: pd.DataFrame) -> tuple[Cells, int]:
    """A release's table as cells, and the number of its rows that named no hub location."""
    spelled, spellings = table["location"].factorize()
    locations = np.array([*(LOCATION_INDEX.get(text, -1) for text in spellings), -1], np.int8)[spelled]
    weeks = table["week"].to_numpy().astype("datetime64[D]")
    days = np.where(np.isnat(weeks), NO_DATE, weeks.astype(np.int64)).astype(np.int32)
    values = table["value"].to_numpy(float, na_value=np.nan) + 0.0  # Adding zero turns -0.0 into 0.0.
    coverage = np.full(len(table), np.nan)
    if "coverage" in table:
        shares = table["coverage"].to_numpy(float, na_value=np.nan)
        coverage = np.where((shares >= 0) & (shares <= 1), shares, np.nan)
    cells = Cells(days, locations, values, coverage)[(locations >= 0) & ~np.isnan(values)]
    return cells[np.argsort(cells.keys, kind="stable")], int((locations < 0).sum())


def write_cells(path: Path, releases: Mapping[str, Cells]) -> None:
    """Write releases, by id, one after another in a table that any Parquet reader can open."""
    parts = releases.values()
    positions = np.repeat(np.arange(len(parts), dtype=np.int32), [len(part) for part in parts])
    table = pa.table(
        {
            "release": pa.DictionaryArray.from_arrays(positions, list(releases)),
            "week": pa.array(np.concatenate([part.days for part in parts])).cast(pa.date32()),
            "location": pa.DictionaryArray.from_arrays(
                np.concatenate([part.locations for part in parts]), LOCATIONS
            ),
            "value": np.concatenate([part.values for part in parts]),
            "coverage": np.concatenate([part.coverage for part in parts]),
        }
    )
    with atomic_path(path) as draft:
        pq.write_table(table, draft, compression="zstd", write_page_checksum=True)


def read_cells(path: Path) -> Cells:
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            table = file.read(["week", "location", "value", "coverage"], use_threads=False)
        locations = [
            np.array([LOCATION_INDEX[code] for code in chunk.dictionary.to_pylist()], np.int8)[
                chunk.indices.to_numpy()
            ]
            for chunk in table["location"].chunks
        ]
        days = table["week"].cast(pa.int32()).to_numpy()
        return Cells(days, np.concatenate(locations), table["value"].to_numpy(), table["coverage"].to_numpy())
    except (OSError, KeyError, ValueError, pa.ArrowException) as error:
        raise TapestryError(
            f"The archive's file {path} is missing or damaged ({error}). Restore the archive from a backup, "
            "or move it aside and fetch and import again."
        ) from error
