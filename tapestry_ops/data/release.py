"""A release: one publication of one series by one feed."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import AfterValidator

from tapestry_ops.core.weeks import EASTERN

if TYPE_CHECKING:
    import pandas as pd

Instant = Annotated[datetime, AfterValidator(lambda when: when.astimezone(UTC))]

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
    seen: datetime | None = None
    """When a release that is dated only by its day was out, if we know that."""
    undated: bool = False
    """Whether its values came with no release date. `published` is then the time of the import."""
    origin: str | None = None
    """The hub and the version of its file, by which we notice that the hub has taken the release back."""


@dataclass(frozen=True)
class ReleaseInfo:
    """A release in the archive. `id` depends only on the series, source, stated date and content."""

    id: str
    series: str
    source: str
    published: Instant
    label: str
    first_week: date
    last_week: date


@dataclass(frozen=True)
class Quarantined:
    """A broken release, which the archive remembers and never uses."""

    id: str
    series: str
    source: str
    published: Instant
    label: str
    reason: str

    def __str__(self) -> str:
        when = self.published.astimezone(EASTERN)
        return (
            f"{self.series} from {self.source} ({self.label}, {when:%Y-%m-%d %H:%M} Eastern): {self.reason}"
        )


@dataclass(frozen=True)
class Retraction:
    """A line of the archive's record: a release taken out of use or, with `undo`, put back."""

    release: str
    entered: Instant
    reason: str
    by: Literal["user", "hub", "check"]
    since: Instant | None = None
    """What was known before this instant still includes the release. With None, nothing does."""
    undo: bool = False

    def __str__(self) -> str:
        return f"{'restored' if self.undo else 'retracted'} {self.release}: {self.reason}"


@dataclass
class AddReport:
    added: int = 0
    already_held: int = 0
    quarantined: list[Quarantined] = field(default_factory=list)
    rows_dropped: int = 0
    """Rows of the added releases that named no hub location, such as regions and territories."""
    values_dropped: int = 0
    """Their few impossible values, such as a negative count."""
    retractions: list[Retraction] = field(default_factory=list)
    """Those that the addition caused, and those in force on releases that were offered again."""
    ids: set[str] = field(default_factory=set)
    """Of the sound releases offered, whether added or already held."""

    def __add__(self, other: AddReport) -> AddReport:
        return AddReport(
            self.added + other.added,
            self.already_held + other.already_held,
            self.quarantined + other.quarantined,
            self.rows_dropped + other.rows_dropped,
            self.values_dropped + other.values_dropped,
            self.retractions + other.retractions,
            self.ids | other.ids,
        )

    @property
    def details(self) -> list[str]:
        """An indented line for each release that is not in use."""
        quarantined = [f"  quarantined: {release}" for release in self.quarantined]
        return quarantined + [f"  {retraction}" for retraction in self.retractions]

    def __str__(self) -> str:
        counts = f"{self.added} added, {self.already_held} already held, {len(self.quarantined)} quarantined"
        dropped = {"rows with no location": self.rows_dropped, "impossible values": self.values_dropped}
        return counts + "".join(f", {count:,} {what} dropped" for what, count in dropped.items() if count)
