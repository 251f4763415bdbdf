"""A file's cells as text, which is how the hub compares them.

Each column is held as integer codes into its distinct values. A rule is tested once per distinct value
and then spread over the rows, so the cost follows the file and not the hub's allowed combinations.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tapestry_ops.core.arrays import Bools, Floats, Ints
from tapestry_ops.hub.config import iso_date, spell
from tapestry_ops.hub.validation.results import first_few, quoted

EMPTY = ""
"""The text of a cell that is empty, NA or null."""
_NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity|nan)$"


class Column:
    def __init__(self, cells: pa.ChunkedArray) -> None:
        self.type = cells.type
        if pa.types.is_dictionary(cells.type):
            cells = cells.cast(cells.type.value_type)
        encoded = cells.combine_chunks().dictionary_encode(null_encoding="encode")
        self._distinct = encoded.dictionary
        self._filled_text = self._distinct.drop_null().cast(pa.string())
        self.codes: Ints = np.from_dlpack(encoded.indices).astype(np.int32, copy=False)

    @cached_property
    def labels(self) -> list[str]:
        """The text of each distinct value. A stored empty string is not a null, and is shown as such."""
        return [EMPTY if value is None else spell(value) or '""' for value in self._distinct.to_pylist()]

    def text(self, row: int) -> str:
        return self.labels[int(self.codes[row])]

    def shown(self, row: int) -> str:
        return quoted(self.text(row)) if self.text(row) else "empty"

    def map(self, function: Callable[[str], Any], dtype: type) -> np.ndarray[Any, Any]:
        """`function` of each row's text."""
        return np.array([function(label) for label in self.labels], dtype)[self.codes]

    def isin(self, allowed: Collection[str]) -> Bools:
        return self.map(set(allowed).__contains__, bool)

    @cached_property
    def days(self) -> Floats:
        """Each row's date as a day number, or NaN."""
        return self.map(lambda text: date.toordinal(day) if (day := iso_date(text)) else np.nan, float)

    @property
    def numbers(self) -> Floats:
        """Each row's number, or NaN."""
        return self._parsed[0]

    @property
    def not_numeric(self) -> Bools:
        """The rows that are filled with something other than a number."""
        return self._parsed[1]

    @cached_property
    def _parsed(self) -> tuple[Floats, Bools]:
        # Values are nearly all distinct, so unlike ids they are parsed without a Python loop.
        filled = _indices(self._distinct.is_valid())
        text = pc.ascii_trim(self._filled_text, " \t")
        is_number = pc.match_substring_regex(text, _NUMBER)
        parsed = filled[_indices(is_number)]
        numbers = np.full(len(self._distinct), np.nan)
        numbers[parsed] = np.from_dlpack(text.filter(is_number).cast(pa.float64()))
        other = np.zeros(len(numbers), bool)
        other[filled] = True
        other[parsed] = False
        return numbers[self.codes], other[self.codes]


def _indices(mask: pa.BooleanArray) -> Ints:
    # Arrow's own to_numpy imports pandas, which takes longer than checking a whole file.
    return np.flatnonzero(np.from_dlpack(mask.cast(pa.int8())))


@dataclass(frozen=True)
class Table:
    names: list[str]
    """The header, repeats included."""
    columns: dict[str, Column]
    size: int
    csv: bytes | None
    """The source, for a CSV file. Other formats have types, and no lines."""

    def __getitem__(self, name: str) -> Column:
        return self.columns[name]

    def groups(self, names: Iterable[str], rows: Ints) -> Ints:
        """For each of `rows`, a number from 0 that it shares with the rows equal to it in these columns."""
        return group_numbers([self[name].codes[rows] for name in names], len(rows))

    def place(self, row: int) -> str:
        return f"row {row + 1}" if self.csv is None else f"line {self._lines[row + 1]}"

    def describe(self, row: int, names: Iterable[str]) -> str:
        cells = ", ".join(f"{name} {self[name].shown(row)}" for name in names)
        return f"{self.place(row)} ({cells})" if cells else self.place(row)

    def examples(self, rows: Ints, names: Sequence[str]) -> str:
        return first_few((self.describe(row, names) for row in rows), len(rows))

    @cached_property
    def _lines(self) -> Ints:
        return filled_lines(self.csv or b"")


def filled_lines(source: bytes) -> Ints:
    """The numbers of the lines that are not blank: the header's, then each row's."""
    return np.flatnonzero(np.fromiter(map(len, source.splitlines()), int)) + 1


def group_numbers(keys: Iterable[Ints], size: int) -> Ints:
    """Number the distinct combinations of non-negative `keys` from 0."""
    combined, span = np.zeros(size, np.int64), 1
    for key in keys:
        width = int(key.max(initial=0)) + 1
        if span * width >= 2**62:
            combined, span = np.unique(combined, return_inverse=True)[1], size
        combined, span = combined * width + key, span * width
    return np.unique(combined, return_inverse=True)[1]


def first_rows(groups: Ints) -> Ints:
    """Where each group first appears."""
    return np.unique(groups, return_index=True)[1]


def distinct_counts(groups: Ints, keys: Ints) -> Ints:
    """How many distinct keys each group holds."""
    return np.bincount(groups[first_rows(group_numbers([groups, keys], len(groups)))])


def repeats(groups: Ints) -> Bools:
    """Whether each row's group has appeared before it."""
    return np.asarray(first_rows(groups)[groups] != np.arange(len(groups)))
