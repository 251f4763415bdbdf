"""What needs a look before a forecast is sent.

A warning that comes every week is soon ignored. So what any calibrated forecast does now and then, such as
missing in a few places, is only noted.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tapestry_ops.core.arrays import Bools, Floats
from tapestry_ops.core.locations import NAMES, US
from tapestry_ops.core.quantiles import MEDIAN
from tapestry_ops.report.charts import interval
from tapestry_ops.report.outlook import PLACES, Outlook
from tapestry_ops.report.words import amount, label, span
from tapestry_ops.workspace.forecaster import RoundInputs
from tapestry_ops.workspace.provenance import Provenance

Level = Literal["stop", "look", "note"]
LEVELS: tuple[Level, ...] = ("stop", "look", "note")

_FACTOR = 2
_SMALL = 20
"""In a signal's units. It is added to both sides of a ratio, so that 3 to 9 admissions is no leap."""
_TOO_MANY_MISSES = 0.2


@dataclass(frozen=True)
class Item:
    text: str
    location: str | None = None


@dataclass(frozen=True)
class Finding:
    level: Level
    title: str
    advice: str
    items: Sequence[Item]


def findings_of(provenance: Provenance, inputs: RoundInputs, outlooks: Sequence[Outlook]) -> list[Finding]:
    """The gravest first."""
    misses = [item for outlook in outlooks for item in _misses(outlook)]
    judged = sum(np.isfinite(o.last_fans[:, 0, MEDIAN] + _newest(o)).sum() for o in outlooks)
    grave = len(misses) > _TOO_MANY_MISSES * judged or any(item.location == US for item in misses)
    caps = [note for note in provenance.notes if "capped" in note]
    findings = [
        Finding(
            "stop",
            "This is a fallback",
            "If there is time, wait for the data or mend the cause, and forecast again.",
            [Item(provenance.fallback)] if provenance.fallback else [],
        ),
        Finding(
            "look",
            "Reports changed by screening or by a correction",
            "To overrule screening or withhold a location, add a row to corrections.csv and forecast again.",
            [
                Item(flag.message, None if flag.kind == "late" else flag.location)
                for flag in inputs.screened.flags
            ],
        ),
        Finding(
            "look",
            "Quantiles capped at the hub's limit",
            "The model asked for more than the hub takes.",
            [_located(note) for note in caps],
        ),
        Finding("look", "Withheld locations", "They are not in the file.", list(_withheld(inputs, outlooks))),
        Finding(
            "look",
            "Forecasts far from the newest week",
            "The first median is over twice, or under half, the newest value.",
            [item for outlook in outlooks for item in _leaps(outlook)],
        ),
        Finding(
            "look",
            "Big moves from last week's forecast",
            "The median for the reference week has more than doubled or halved.",
            [item for outlook in outlooks for item in _moves(outlook)],
        ),
        Finding(
            "look" if grave else "note",
            "The newest week fell outside last week's 95% interval",
            f"A calibrated forecast would miss about {0.05 * judged:.0f} of these {judged}.",
            misses,
        ),
        Finding(
            "note",
            "Notes on the model and its data",
            "",
            [_located(n) for n in provenance.notes if n not in caps],
        ),
    ]
    return sorted((f for f in findings if f.items), key=lambda finding: LEVELS.index(finding.level))


def _located(note: str) -> Item:
    return Item(note, next((code for code, name in NAMES.items() if note.startswith(f"{name}, ")), None))


def _withheld(inputs: RoundInputs, outlooks: Sequence[Outlook]) -> Iterator[Item]:
    for outlook in outlooks:
        for code in sorted(inputs.corrections.withheld(inputs.round.reference_date, outlook.signal.name)):
            yield _item(outlook, PLACES.index(code), "withheld by a correction")


def _leaps(outlook: Outlook) -> Iterator[Item]:
    signal, newest, median = outlook.signal, _newest(outlook), outlook.fans[:, 1, MEDIAN]
    for i in np.flatnonzero(_far_apart(outlook, newest, median)):
        yield _item(
            outlook, i, f"from {amount(signal, newest[i])} to a median of {amount(signal, median[i])}"
        )


def _moves(outlook: Outlook) -> Iterator[Item]:
    signal, before, now = outlook.signal, outlook.last_fans[:, 1, MEDIAN], outlook.fans[:, 1, MEDIAN]
    for i in np.flatnonzero(_far_apart(outlook, before, now)):
        yield _item(outlook, i, f"{amount(signal, before[i])} last week, now {amount(signal, now[i])}")


def _misses(outlook: Outlook) -> Iterator[Item]:
    signal, newest = outlook.signal, _newest(outlook)
    low, high = interval(outlook.last_fans[:, 0], 95)
    for i in np.flatnonzero((newest < low) | (newest > high)):
        side = "below" if newest[i] < low[i] else "above"
        yield _item(outlook, i, f"{amount(signal, newest[i])} is {side} {span(signal, low[i], high[i])}")


def _newest(outlook: Outlook) -> Floats:
    """The newest week after screening, so that one bad report is not raised three times."""
    screened = outlook.screened[:, -1]
    return np.where(np.isnan(screened), outlook.reported[:, -1], screened)


def _far_apart(outlook: Outlook, one: Floats, other: Floats) -> Bools:
    small = _SMALL * outlook.signal.unit
    return np.asarray(np.maximum(one, other) + small > _FACTOR * (np.minimum(one, other) + small))


def _item(outlook: Outlook, place: int, text: str) -> Item:
    return Item(f"{NAMES[PLACES[place]]}, {label(outlook.signal)}: {text}", PLACES[place])
