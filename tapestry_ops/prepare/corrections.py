"""The user's dated corrections, which overrule the reports and screening."""

import math
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Literal, Self

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.panel import Panel
from tapestry_ops.core.weeks import EASTERN

Action = Literal["set", "set aside", "keep", "withhold"]


@dataclass(frozen=True)
class Correction:
    entered: datetime
    action: Action
    location: str
    series: tuple[str, ...]
    week: date
    """The week of the report or, to withhold, the round's reference date."""
    value: float = math.nan
    reason: str = ""
    place: str = field(default="A correction", compare=False)
    """Its file and line."""


@dataclass(frozen=True)
class Corrections:
    entries: tuple[Correction, ...] = ()

    def before(self, deadline: datetime) -> Self:
        """Those entered by `deadline`, so that a replay knows only what the user knew."""
        return type(self)(tuple(entry for entry in self.entries if entry.entered <= deadline))

    def in_force(self, now: datetime) -> Self:
        """All of them, for a live round. One dated after today is a mistake, and is refused."""
        today = now.astimezone(EASTERN).date()
        for entry in self.entries:
            if (day := entry.entered.astimezone(EASTERN).date()) > today:
                raise TapestryError(
                    f"{entry.place}: entered {day} is in the future. Write the day on which you added the "
                    f"line, in Eastern time. Today is {today}."
                )
        return self

    def withheld(self, reference_date: date, series: str) -> frozenset[str]:
        """The locations to leave out of a round's forecasts of one signal."""
        return frozenset(
            entry.location
            for entry in self.entries
            if entry.action == "withhold" and entry.week == reference_date and series in entry.series
        )

    def to_cells(self, panel: Panel, series: str) -> list[Correction]:
        """The corrections to one series of `panel`, oldest first, so that a later one prevails."""
        return [
            entry
            for entry in sorted(self.entries, key=lambda entry: entry.entered)
            if entry.action != "withhold"
            and series in entry.series
            and entry.location in panel.locations
            and panel.first_week <= entry.week <= panel.last_week
        ]
