"""Telling the user what screening did."""

import math
from dataclasses import dataclass
from datetime import date
from typing import Literal

from tapestry_ops.core.geography import Geography
from tapestry_ops.core.series import Series
from tapestry_ops.core.signals import Signal

FlagKind = Literal[
    "false zero",
    "partial",
    "coverage",
    "spike",
    "doubted",
    "break",
    "all doubted",
    "missing",
    "absent",
    "late",
    "total",
    "mismatch",
    "set",
    "set aside",
    "kept",
]
BY_USER = ("set", "set aside", "kept")
EVERYWHERE = ("late", "break", "all doubted")

_CAUSES: dict[FlagKind, str] = {
    "false zero": "{reported} is a false zero",
    "partial": "{reported} looks like a partial report",
    "coverage": "{reported} comes from fewer hospitals than usual",
    "spike": "{reported} looks like a false spike",
    "doubted": "{reported} is out of step with the other data, which suggest {rival}",
    "break": "most locations jumped at once, as no epidemic does ({place} reports {reported})",
    "all doubted": "most locations are out of step ({place} reports {reported}, where {rival} was expected)",
    "missing": "there is no report",
    "absent": "there is no usable report in this or any recent week",
    "late": "few locations or none have reported",
    "total": "{reported} rests on local reports that were changed",
    "mismatch": "{reported} disagrees with the locations that make it up",
    "set": "a correction replaces {reported}",
    "set aside": "a correction sets {reported} aside",
    "kept": "a correction keeps {reported} as reported",
}


@dataclass(frozen=True)
class Flag:
    """One finding. One that concerns every location is flagged once, under the total if there is one."""

    location: str
    series: str
    week: date
    """The last of the weeks that it concerns."""
    kind: FlagKind
    reported: float
    """NaN if nothing was reported."""
    used: float
    """NaN if the cell is left missing."""
    message: str
    needs_look: bool = False
    """The forecast may be far out whatever screening did, so a person should see this before it is sent."""


def make_flag(
    geography: Geography,
    location: str,
    signal: Series,
    week: date,
    weeks: int,
    kind: FlagKind,
    needs_look: bool,
    reported: float,
    used: float,
    rival: float,
) -> Flag:
    """For `weeks` weeks up to `week`, whose values these are. `rival` is a doubted report's other reading."""

    def spell(value: float) -> str:
        if math.isnan(value):
            return "the missing report"
        return {"count": f"{value:,.0f}", "share": f"{value:.2%}"}.get(signal.measure, f"{value:g}")

    if math.isnan(used):
        outcome = "It is left missing."
    elif kind == "late":
        outcome = "It is estimated from the other signal."
    else:
        outcome = f"Using {spell(used)}." if math.isnan(rival) else "The forecast covers both."
    place = geography.names.get(location, location)
    cause = _CAUSES[kind].format(place=place, reported=spell(reported), rival=spell(rival))
    span = "week" if weeks == 1 or kind == "absent" else f"{weeks} weeks"
    message = (
        f"{'All' if kind in EVERYWHERE else place} {label(signal)}, {span} ending {week}: {cause}. {outcome}"
    )
    return Flag(location, signal.name, week, kind, reported, used, message, needs_look)


def label(signal: Series) -> str:
    if isinstance(signal, Signal):
        return f"{signal.disease} {'admissions' if signal.is_count else 'ED visits'}"
    return signal.name
