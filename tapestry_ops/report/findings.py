"""What needs a look before a forecast is sent: here, what the run itself found.

A warning that comes every week is soon ignored. So a state that never reports is only noted.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from tapestry_ops.engine.files import Written
from tapestry_ops.prepare.screening.flags import EVERYWHERE, Flag
from tapestry_ops.report.filed import Filed
from tapestry_ops.report.signal_view import SignalView
from tapestry_ops.report.words import noun, plain

Level = Literal["stop", "look", "note"]
GRAVITY: tuple[Level, ...] = ("stop", "look", "note")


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


def of_the_run(written: Written, filed: Filed, views: Sequence[SignalView]) -> list[Finding]:
    provenance, screened = written.provenance, written.snapshot.screened
    cut = {n.text: n.location for n in written.forecast.notes if n.kind in ("capped", "left out")}
    others = [flag for flag in screened.flags if not flag.needs_look]
    absent = {(flag.series, flag.location): flag for flag in others if flag.kind == "absent"}
    in_file = {
        (view.signal.name, code): view.is_forecast(place)
        for view in views
        for place, code in enumerate(view.geography.codes)
        if filed.is_asked(view.signal, code)
    }
    names = written.snapshot.geography.names
    return [
        Finding(
            "stop",
            "Why this is a fallback",
            "If there is time, wait for the data or mend the cause, and forecast again.",
            [Item(plain(provenance.fallback))] if provenance.fallback else [],
        ),
        Finding(
            "look",
            "Reports that screening cannot settle",
            "The forecast may be far out. Check the source, and settle them in corrections.csv.",
            [_item(flag) for flag in screened.needs_look],
        ),
        Finding(
            "look",
            "Screened or corrected reports",
            "To overrule screening or withhold a location, add a row to corrections.csv and forecast again.",
            [_item(flag) for flag in others if flag.kind != "absent"],
        ),
        Finding(
            "note",
            "Locations that do not report",
            "",
            [
                Item(f"{flag.message} It is forecast from estimates.", code)
                if in_file[series, code]
                else Item(f"{names[code]} {noun(series)}: there are no reports, and no forecast.", code)
                for (series, code), flag in absent.items()
                if (series, code) in in_file
            ],
        ),
        Finding("look", "Capped or left out", "", [Item(plain(text), code) for text, code in cut.items()]),
        Finding("look", "Withheld locations", "They are not in the file.", list(_withheld(written))),
        Finding(
            "note",
            "Notes on the model and its data",
            "",
            [Item(plain(note)) for note in provenance.notes if note not in cut],
        ),
    ]


def _item(flag: Flag) -> Item:
    return Item(flag.message, None if flag.kind in EVERYWHERE else flag.location)


def _withheld(written: Written) -> Iterator[Item]:
    snapshot = written.snapshot
    for signal in snapshot.signals:
        withheld = snapshot.corrections.withheld(snapshot.reference_date, signal.name)
        for code in (code for code in snapshot.locations if code in withheld):
            yield Item(f"{snapshot.geography.names[code]} {noun(signal)}: withheld by a correction.", code)
