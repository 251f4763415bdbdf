"""The populations that a hub uses for its rates and limits."""

import csv
import math
from pathlib import Path

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.locations import location_code


def read_populations(hub_dir: Path) -> dict[str, float]:
    """Population by location code. Columns are found by name, and codes may have lost their leading zero."""
    path = hub_dir / "auxiliary-data" / "locations.csv"
    if not path.is_file():
        raise TapestryError(f"{path} is missing, and it holds the populations. Update your copy of the hub.")
    rows = csv.DictReader(path.read_text(encoding="utf-8-sig", errors="replace").splitlines(), restval="")
    populations = {}
    for row in rows:
        code = location_code(row.get("location", ""))
        if code:
            populations[code] = _population(row.get("population", ""), f"{path}, line {rows.line_num}")
    if not populations:
        raise TapestryError(f"{path} has no `location` column of FIPS codes. Update your copy of the hub.")
    return populations


def _population(text: str, place: str) -> float:
    try:
        population = float(text)
    except ValueError:
        population = math.nan
    if not 0 < population < math.inf:
        raise TapestryError(f"{place}: {text!r} is not a population. Update your copy of the hub.")
    return population
