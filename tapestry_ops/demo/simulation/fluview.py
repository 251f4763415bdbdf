"""Simulated ILINet and laboratory histories, laid out like the CDC's FluView exports."""

import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from epiweeks import Week

from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.locations import NAMES
from tapestry_ops.demo.simulation.epidemics import PLACES, POPULATIONS, admission_rates, season_weeks

_TITLE = "SIMULATED DATA"
_KEYS = "REGION TYPE,REGION,YEAR,WEEK"
_ILI = (
    "% WEIGHTED ILI,%UNWEIGHTED ILI,AGE 0-4,AGE 25-49,AGE 25-64,AGE 5-24,AGE 50-64,AGE 65,"
    "ILITOTAL,NUM. OF PROVIDERS,TOTAL PATIENTS"
)
_CLINICAL = "TOTAL SPECIMENS,TOTAL A,TOTAL B,PERCENT POSITIVE,PERCENT A,PERCENT B"
_COMBINED = "TOTAL SPECIMENS,PERCENT POSITIVE"


def write_fluview(folder: Path, seasons: range, locations: Sequence[str], rng: np.random.Generator) -> None:
    rates = admission_rates("flu", seasons, rng)
    patients = np.broadcast_to(POPULATIONS // 200, rates.shape).astype(int)
    specimens = patients // 20
    ill = rng.binomial(patients, 0.01 + 0.15 * rates / (rates + 20))
    positive = rng.binomial(specimens, 0.45 * rates / (rates + 8))
    counts = np.stack([ill, patients, positive, specimens], axis=-1)

    states = {f"States,{NAMES[code]}": counts[:, i] for i, code in enumerate(PLACES) if code in locations}
    folder.mkdir(parents=True, exist_ok=True)
    _write_export(folder / "FluViewPhase2Data_state.zip", seasons, states)
    _write_export(folder / "FluViewPhase2Data_national.zip", seasons, {"National,X": counts.sum(axis=1)})


def _write_export(path: Path, seasons: range, regions: dict[str, Floats]) -> None:
    weeks = [Week.fromdate(week) for week in season_weeks(seasons)]
    ili, clinical, combined = ([_TITLE, f"{_KEYS},{columns}"] for columns in (_ILI, _CLINICAL, _COMBINED))
    for region, counts in regions.items():
        for week, (ill, patients, positive, specimens) in zip(weeks, counts.tolist(), strict=True):
            key, percent = f"{region},{week.year},{week.week}", f"{100 * positive / specimens:.2f}"
            ili.append(f"{key},X,{100 * ill / patients:.5f},X,X,X,X,X,X,{ill},{patients // 300},{patients}")
            if week.weektuple() < (2015, 40):
                combined.append(f"{key},{specimens},{percent}")
            else:
                clinical.append(f"{key},{specimens},{positive},0,{percent},{percent},0")
    tables = {
        "ILINet.csv": ili,
        "ICL_NREVSS_Clinical_Labs.csv": clinical,
        "ICL_NREVSS_Combined_prior_to_2015_16.csv": combined,
    }
    exported = (seasons.stop, 8, 31, 12, 0, 0)
    with zipfile.ZipFile(path, "w") as export:
        for name, lines in tables.items():
            export.writestr(zipfile.ZipInfo(name, exported), "\n".join(lines) + "\n")
