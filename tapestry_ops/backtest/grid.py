"""Hub-format quantiles as one array, `[round, location, series, horizon, level]`. NaN is not forecast."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tapestry_ops.backtest.quantile_rows import Coded, QuantileRows, read_rows
from tapestry_ops.core.arrays import Bools, Floats, Ints
from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.geography import Geography
from tapestry_ops.core.locations import PUERTO_RICO, STATES_AND_US, UNITED_STATES
from tapestry_ops.core.quantiles import LEVELS
from tapestry_ops.core.series import Series
from tapestry_ops.core.weeks import HORIZONS

_USUAL_LEVELS = tuple(LEVELS.tolist())


def scored_places(geography: Geography) -> Geography:
    """A hub's places without Puerto Rico, which CDC's evaluations leave out."""
    left_out = PUERTO_RICO, UNITED_STATES.names[PUERTO_RICO]
    return geography.select(code for code, name in geography.names.items() if (code, name) != left_out)


@dataclass(frozen=True, eq=False)
class Stated:
    """What some files say of a grid's tasks."""

    quantiles: Floats
    spoilt: Bools
    """The tasks that have rows, but do not state each level once, with a finite value."""
    unreadable: dict[Path, str] = field(default_factory=dict)
    """Why each such file was left out."""
    names: set[str] = field(default_factory=set)
    """Every target and location that they have quantiles for, as spelt there, on the grid or not."""


@dataclass(frozen=True)
class Grid:
    """The tasks of a round that are scored, and the levels that each must state."""

    series: tuple[Series, ...]
    geography: Geography = field(default_factory=lambda: scored_places(UNITED_STATES))
    horizons: tuple[int, ...] = HORIZONS
    levels: tuple[float, ...] = _USUAL_LEVELS
    round_column: str = "reference_date"

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.geography.codes), len(self.series), len(self.horizons), len(self.levels)

    def empty(self, rounds: int) -> Floats:
        return np.full((rounds, *self.shape), np.nan)

    def arrange(self, rows: pd.DataFrame) -> Floats:
        """One round's rows."""
        names = [series.name for series in self.series]
        return quantiles_in(rows, names, self.geography.codes, self.horizons, self.levels)

    def read(self, paths: Sequence[Path], dates: Sequence[date]) -> Stated:
        """One model's files. They are not validated: a ranking reads thousands that a hub has accepted."""
        cells, unreadable, names = [np.zeros(0, int)], {}, set[str]()
        values: list[Floats] = [np.zeros(0)]
        for path in paths:
            try:
                rows = read_rows(path, self.round_column)
                at = self._positions(rows, dates)
            except TapestryError as error:
                unreadable[path] = f"{path} is not a forecast file. {error}"
                continue
            names.update(map(str, rows.location.distinct + (rows.target.distinct if rows.target else [])))
            wanted = (at >= 0).all(axis=0)
            cells.append(np.ravel_multi_index(tuple(at[:, wanted]), (len(dates), *self.shape)))
            values.append(rows.values[wanted])
        filled = fill(self.empty(len(dates)), np.concatenate(cells), np.concatenate(values))
        return Stated(*filled, unreadable, names)

    def _positions(self, rows: QuantileRows, dates: Sequence[date]) -> Ints:
        """Each row's place on each axis, or -1. A hub with one target need not have a column for it."""
        if rows.target is None and len(self.series) > 1:
            raise TapestryError("It has no column named target. Add one.")
        names, only = [series.name for series in self.series], np.zeros(len(rows.values), int)
        return np.array(
            [
                _find(rows.round, dates, _day),
                _find(rows.location, self.geography.codes, lambda cell: self.geography.find(str(cell))),
                _find(rows.target, names, lambda cell: str(cell).strip()) if rows.target else only,
                _find(rows.horizon, self.horizons, _number),
                _find(rows.level, [_number(level) for level in self.levels], _number),
            ]
        )


def quantiles_in(
    rows: pd.DataFrame,
    targets: Sequence[str],
    locations: Sequence[str] = STATES_AND_US,
    horizons: Sequence[int] = HORIZONS,
    levels: Sequence[float] = _USUAL_LEVELS,
) -> Floats:
    """One round's rows as `[location, target, horizon, level]`. A task must state each level once."""
    rows = rows[rows.output_type == "quantile"]
    at = np.array(
        [
            _find(Coded.of(rows.location), locations, str),
            _find(Coded.of(rows.target), targets, str),
            _find(Coded.of(rows.horizon), horizons, _number),
            _find(Coded.of(rows.output_type_id), [_number(level) for level in levels], _number),
        ]
    )
    wanted = (at >= 0).all(axis=0)
    grid = np.full((len(locations), len(targets), len(horizons), len(levels)), np.nan)
    values = pd.to_numeric(rows.value, errors="coerce").to_numpy(float)
    return fill(grid, np.ravel_multi_index(tuple(at[:, wanted]), grid.shape), values[wanted])[0]


def fill(grid: Floats, cells: Ints, values: Floats) -> tuple[Floats, Bools]:
    """`grid[..., level]` with the sound tasks filled in at these flat positions, and which are spoilt."""
    grid.reshape(-1)[cells] = values
    times = np.bincount(cells, minlength=grid.size).reshape(grid.shape)
    spoilt = times.any(axis=-1) & ~((times == 1) & np.isfinite(grid)).all(axis=-1)
    grid[spoilt] = np.nan
    return grid, spoilt


def _find(column: Coded, wanted: Sequence[object], meaning: Callable[[Any], object]) -> Ints:
    """Where the meaning of each cell is in `wanted`, or -1."""
    positions = {value: position for position, value in enumerate(wanted)}
    return np.array([*(positions.get(meaning(cell), -1) for cell in column.distinct), -1])[column.codes]


def _number(cell: str | float) -> float:
    try:
        return round(float(cell), 6)
    except ValueError:
        return math.nan


def _day(cell: object) -> date:
    try:
        return date.fromisoformat(str(cell).strip()[:10])
    except ValueError:
        raise TapestryError(f"{cell!r} is not a date as hubs write it. Write it like 2026-01-31.") from None
