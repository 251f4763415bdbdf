"""A forecast: one round's labelled quantiles, what each recipe said, and notes on it all."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import TYPE_CHECKING, Literal

import numpy as np

from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.quantiles import average
from tapestry_ops.core.series import Series

if TYPE_CHECKING:
    import pandas as pd

NOWCAST_WEEKS = 8


@dataclass(frozen=True)
class Note:
    """Something to know about a forecast. `left out` is whatever was asked for and is not there."""

    kind: Literal["left out", "capped", "model", "data"]
    text: str
    location: str | None = None


def left_out(what: str, why: object) -> Note:
    return Note("left out", f"left out {what}: {why}")


@dataclass(frozen=True, eq=False)
class Prediction:
    """What one recipe's members say, for a snapshot's locations and signals. The first axis is the member."""

    quantiles: Floats
    """`[member, location, signal, horizon, level]`, at `HORIZONS` and `LEVELS`. NaN is not forecast."""
    paths: Floats | None = None
    """`[member, location, signal, horizon, draw]`. A draw is one path through every location and week."""
    nowcasts: Floats | None = None
    """`[member, location, signal, week]`: the newest `NOWCAST_WEEKS`, corrected."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Forecast:
    reference_date: date
    locations: tuple[str, ...]
    signals: tuple[Series, ...]
    quantiles: Floats
    """`[location, signal, horizon, level]`, with counts rounded, before a hub's caps."""
    recipes: Mapping[str, Prediction] = field(default_factory=dict)
    weights: Mapping[str, float] = field(default_factory=dict)
    """Each recipe's share of this round's forecast."""
    recent_scores: Mapping[str, float] = field(default_factory=dict)
    """Each recipe's loss on the last weeks, if the weights came from that."""
    notes: tuple[Note, ...] = ()
    rows: pd.DataFrame | None = field(default=None, repr=False)
    """The hub's rows, once `outputs.table.lay_out` has made them."""

    @property
    def nowcast(self) -> Floats | None:
        """`[location, signal, week]`: the mean of the members' nowcasts, if any makes one."""
        made = [recipe.nowcasts for recipe in self.recipes.values() if recipe.nowcasts is not None]
        return average(np.concatenate(made)) if made else None

    def to_frame(self) -> pd.DataFrame:
        """The rows of the hub's file, in its columns."""
        assert self.rows is not None
        return self.rows.copy()
