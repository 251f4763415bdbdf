"""Telling the user what screening did."""

import math
from dataclasses import dataclass
from datetime import date
from typing import Literal

from tapestry_ops.core.locations import NAMES
from tapestry_ops.core.signals import SIGNALS

FlagKind = Literal[
    "false zero", "partial", "spike", "missing", "absent", "late", "total", "set", "set aside", "kept"
]

_CAUSES: dict[FlagKind, str] = {
    "false zero": "{reported} is a false zero",
    "partial": "{reported} looks like a partial report",
    "spike": "{reported} looks like a false spike",
    "missing": "there is no report",
    "absent": "there is no usable report in this or any recent week",
    "late": "no location has reported",
    "total": "{reported} rests on state reports that were changed",
    "set": "a correction replaces {reported}",
    "set aside": "a correction sets {reported} aside",
    "kept": "a correction keeps {reported} as reported",
}


@dataclass(frozen=True)
class Flag:
    """One finding. A late release concerns every location, and is flagged once, under the US."""

    location: str
    series: str
    week: date
    kind: FlagKind
    reported: float
    """NaN if nothing was reported."""
    used: float
    """NaN if the cell is left missing."""
    message: str
    needs_look: bool = False
    """The forecast may be far out whatever screening did, so a person should see this before it is sent."""


def make_flag(location: str, series: str, week: date, kind: FlagKind, reported: float, used: float) -> Flag:
    signal = SIGNALS[series]

    def spell(value: float) -> str:
        if math.isnan(value):
            return "the missing report"
        return f"{value:,.0f}" if signal.is_count else f"{value:.2%}"

    if math.isnan(used):
        outcome = "It is left missing."
    else:
        outcome = "It is estimated from the other signal." if kind == "late" else f"Using {spell(used)}."
    place = "All" if kind == "late" else NAMES[location]
    subject = f"{place} {signal.disease} {'admissions' if signal.is_count else 'ED visits'}"
    message = f"{subject}, week ending {week}: {_CAUSES[kind].format(reported=spell(reported))}. {outcome}"
    return Flag(location, series, week, kind, reported, used, message)
