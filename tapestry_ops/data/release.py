"""A release: one publication of one series by one feed."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import date, datetime
from typing import TYPE_CHECKING

from tapestry_ops.core.signals import COVARIATES, ILI, POSITIVITY, SIGNALS
from tapestry_ops.core.weeks import EASTERN

if TYPE_CHECKING:
    import pandas as pd

SERIES = (*SIGNALS, *COVARIATES, ILI, POSITIVITY)
HUB = "hub"
IMPORT = "import"
DATED_SOURCES = (HUB, IMPORT)
"""Sources that keep a history of dated releases. Any other is a live feed, which shows only its newest."""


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
    problem: str | None = None
    """Why the publication could not be read, if so. The archive then quarantines it."""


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

    def __str__(self) -> str:
        when = self.published.astimezone(EASTERN)
        return (
            f"{self.series} from {self.source} ({self.label}, {when:%Y-%m-%d %H:%M} Eastern): {self.reason}"
        )


@dataclass
class AddReport:
    added: int = 0
    already_held: int = 0
    quarantined: list[Quarantined] = field(default_factory=list)
    rows_dropped: int = 0
    """Rows of the added releases that named no hub location, such as regions and territories."""
    values_dropped: int = 0
    """Their few impossible values, such as a negative count."""

    def __add__(self, other: AddReport) -> AddReport:
        return AddReport(
            self.added + other.added,
            self.already_held + other.already_held,
            self.quarantined + other.quarantined,
            self.rows_dropped + other.rows_dropped,
            self.values_dropped + other.values_dropped,
        )

    def __str__(self) -> str:
        counts = f"{self.added} added, {self.already_held} already held, {len(self.quarantined)} quarantined"
        dropped = {"rows with no location": self.rows_dropped, "impossible values": self.values_dropped}
        return counts + "".join(f", {count:,} {what} dropped" for what, count in dropped.items() if count)
