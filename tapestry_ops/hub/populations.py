"""A hub's places and their populations, from its auxiliary file."""

import csv
import math
from collections.abc import Sequence
from pathlib import Path

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.geography import Geography, Place
from tapestry_ops.core.locations import STATES, UNITED_STATES, US

LOCATIONS_FILE = "auxiliary-data/locations.csv"
_Row = dict[str, str]


def read_populations(hub_dir: Path) -> dict[str, float]:
    """Population by location code."""
    path, geography = hub_dir / LOCATIONS_FILE, read_geography(hub_dir)
    if not path.is_file():
        raise TapestryError(f"{path} is missing, and it holds the populations. Update your copy of the hub.")
    for code, row in _read_rows(path).items():
        if geography.find(code) and not _population(row):
            problem = f"{row.get('population', '')!r} is not a population"
            raise TapestryError(f"{path}, line {row['#']}: {problem}. Update your copy of the hub.")
    if not geography.populations:
        raise TapestryError(f"{path} has no `location` column of codes. Update your copy of the hub.")
    return geography.populations


def read_geography(hub_dir: Path, asked: Sequence[str] = ()) -> Geography:
    """The places in the hub's file, and any others that it has `asked` for.

    Columns are found by name. A hub of US states gets them all, and its codes may have lost a leading zero.
    """
    rows = dict.fromkeys(asked, _Row()) | _read_rows(hub_dir / LOCATIONS_FILE)
    places = [
        Place(
            code,
            row.get("location_name") or code,
            population=_population(row),
            parent=_parent(row),
        )
        for code, row in rows.items()
    ]
    states = {str(UNITED_STATES.find(place.code)): place for place in places if _is_state(place)}
    others = [place for place in places if not _is_state(place)]
    if len(states) >= len(others) and not {place.code for place in others} & set(asked):
        return UNITED_STATES.with_populations({code: place.population or 0 for code, place in states.items()})
    return Geography(tuple(places), US if US in rows else None).with_siblings()


def _read_rows(path: Path) -> dict[str, _Row]:
    """By code, each with its line number under "#"."""
    text = path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""
    reader = csv.DictReader(text.splitlines(), restval="")
    rows = {row.get("location", "").strip(): row | {"#": str(reader.line_num)} for row in reader}
    return {code: row for code, row in rows.items() if code not in ("", "NA")}


def _is_state(place: Place) -> bool:
    """Other countries number their regions too, so a name must agree with the code."""
    code = UNITED_STATES.find(place.code)
    return (
        (place.code.isdigit() or place.code == US)
        and code is not None
        and UNITED_STATES.find(place.name) == code
    )


def _parent(row: _Row) -> str | None:
    found = (UNITED_STATES.find(row.get(column, "")) for column in ("state", "state_abb"))
    return next((code for code in found if code in STATES), None)


def _population(row: _Row) -> float | None:
    try:
        population = float(row.get("population", ""))
    except ValueError:
        return None
    return population if 0 < population < math.inf else None
