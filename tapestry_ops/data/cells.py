"""The values that a release states, as plain arrays, and their Parquet files."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping, Sequence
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

if TYPE_CHECKING:
    import pandas as pd

    from tapestry_ops.data.catalogue import Shelved

EPOCH = date(1970, 1, 1)
NO_DATE = -(2**24)


def to_date(day: int) -> date:
    return EPOCH + timedelta(days=int(day))


def positions(codes: Iterable[str], among: Sequence[str]) -> Ints:
    """Where each code stands in `among`, or -1."""
    index = {code: position for position, code in enumerate(among)}
    return np.array([index.get(code, -1) for code in codes], np.int32)


@dataclass(frozen=True, eq=False)
class Cells:
    """One entry per stated value, in order of week and then location."""

    days: Ints
    """Each value's week, in days since 1970."""
    locations: Ints
    """Positions in `codes`."""
    values: Floats
    coverage: Floats
    codes: tuple[str, ...]
    """In sorted order. Some may be unused."""

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice | Ints | Bools) -> Cells:
        return Cells(
            self.days[rows], self.locations[rows], self.values[rows], self.coverage[rows], self.codes
        )

    @property
    def keys(self) -> Ints:
        """A number for each week and location, which rises in the cells' order."""
        return np.asarray(self.days.astype(np.int64) * len(self.codes) + self.locations)

    def values_for(self, other: Cells) -> Floats:
        """What these cells state for each week and location of `other`, or NaN."""
        locations = positions(other.codes, self.codes)[other.locations]
        keys, wanted = self.keys, other.days.astype(np.int64) * len(self.codes) + locations
        rows = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        return np.asarray(np.where((keys[rows] == wanted) & (locations >= 0), self.values[rows], np.nan))

    def digest(self) -> str:
        """A hash of the content, whatever the order and the spelling of the rows that it came from."""
        codes = np.array([code.encode() for code in self.codes], dtype=bytes)[self.locations]
        padded = codes.astype(f"S{np.strings.str_len(codes).max(initial=2)}")
        coverage = np.where(np.isnan(self.coverage), -1.0, self.coverage)
        parts = (self.days.astype("<i4"), padded, self.values.astype("<f8"), coverage.astype("<f8"))
        return hashlib.sha256(b"".join(part.tobytes() for part in parts)).hexdigest()[:32]


class CellStore:
    """Reads releases' cells, opening each file once."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files: dict[str, Cells] = {}

    def read(self, entry: Shelved) -> Cells:
        if entry.file not in self._files:
            self._files[entry.file] = read_cells(self._folder / entry.file)
        return self._files[entry.file][entry.start : entry.stop]


def all_codes(parts: Iterable[Cells]) -> tuple[str, ...]:
    return tuple(sorted({code for codes in {part.codes for part in parts} for code in codes}))


def stated_cells(table: pd.DataFrame) -> tuple[Cells, int]:
    """A release's table as cells, and the number of its rows that named no location."""
    spelled, spellings = table["location"].factorize()
    texts = list(map(str, spellings.tolist()))
    codes = tuple(sorted(text for text in texts if text))
    locations = positions([*texts, ""], codes)[spelled]
    weeks = table["week"].to_numpy().astype("datetime64[D]")
    days = np.where(np.isnat(weeks), NO_DATE, weeks.astype(np.int64)).astype(np.int32)
    values = table["value"].to_numpy(float, na_value=np.nan) + 0.0  # Adding zero turns -0.0 into 0.0.
    coverage = np.full(len(table), np.nan)
    if "coverage" in table:
        shares = table["coverage"].to_numpy(float, na_value=np.nan)
        coverage = np.where((shares >= 0) & (shares <= 1), shares, np.nan)
    cells = Cells(days, locations, values, coverage, codes)[(locations >= 0) & ~np.isnan(values)]
    return cells[np.argsort(cells.keys, kind="stable")], int((locations < 0).sum())


def write_cells(path: Path, releases: Mapping[str, Cells]) -> None:
    """Write releases, by id, one after another in a table that any Parquet reader can open."""
    parts, codes = releases.values(), all_codes(releases.values())
    numbers = np.repeat(np.arange(len(parts), dtype=np.int32), [len(part) for part in parts])
    locations = np.concatenate([positions(part.codes, codes)[part.locations] for part in parts])
    table = pa.table(
        {
            "release": pa.DictionaryArray.from_arrays(numbers, list(releases)),
            "week": pa.array(np.concatenate([part.days for part in parts])).cast(pa.date32()),
            "location": pa.DictionaryArray.from_arrays(locations, codes),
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
        spelled = table["location"].combine_chunks()
        texts = spelled.dictionary.to_pylist()
        codes = tuple(sorted(texts))
        locations = positions(texts, codes)[spelled.indices.to_numpy()]
        days = table["week"].cast(pa.int32()).to_numpy()
        return Cells(days, locations, table["value"].to_numpy(), table["coverage"].to_numpy(), codes)
    except (OSError, KeyError, ValueError, pa.ArrowException) as error:
        raise TapestryError(
            f"The archive's file {path} is missing or damaged ({error}). Restore the archive from a backup, "
            "or move it aside and fetch and import again."
        ) from error
