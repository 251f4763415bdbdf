"""A release: one publication of one series by one feed."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import date, datetime
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

HUB = "hub"
IMPORT = "import"
DATED_SOURCES = (HUB, IMPORT)
"""Sources that say when they published. Any other is a live feed, dated by when we polled it."""


@dataclass(frozen=True, eq=False)
class Release:
    """`table` has the columns `week` (Saturdays), `location` (codes) and `value` (NaN: not stated).

    It may also have `coverage`, the share of hospitals reporting, from 0 to 1.
    """

    series: str
    source: str
    published: datetime
    label: str
    table: pd.DataFrame


@dataclass(frozen=True)
class ReleaseInfo:
    """A release in the archive. `id` depends only on the series, source, publication time and content."""

    id: str
    series: str
    source: str
    published: datetime
    label: str
    first_week: date
    last_week: date


@dataclass(frozen=True)
class Quarantined:
    """A broken release, which the archive remembers and never uses."""

    id: str
    series: str
    source: str
    published: datetime
    label: str
    reason: str
