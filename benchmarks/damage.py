"""Damage sound real weeks at random, and count the forecasts that stay near or are marked for a look.

Usage: python benchmarks/damage.py WORKSPACE [ENSEMBLE] [CASES]
"""

import sys
from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.quantiles import MEDIAN
from tapestry_ops.core.weeks import weeks_between
from tapestry_ops.engine.forecaster import Forecaster
from tapestry_ops.prepare.screening.estimates import to_level
from tapestry_ops.snapshot.snapshot import Snapshot
from tapestry_ops.workspace.models import find_ensemble
from tapestry_ops.workspace.workspace import Workspace

ROUNDS = weeks_between(date(2025, 11, 22), date(2026, 4, 11))
FACTORS = {"zeros": [0], "scale": [0.1, 0.25, 4, 10], "units": [0.01, 100], "swap": [1]}
NEAR = 2
"""Every location's median at horizon 0 is within this factor, after adding 10 admissions or 0.1%."""


def damage(values: Floats, rng: np.random.Generator) -> dict[str, object]:
    """Spoil `values[week, location, signal]`, whose last location is the US, and say how."""
    kind, is_everywhere = rng.choice(list(FACTORS)), rng.random() < 0.35
    factor, signals = rng.choice(FACTORS[kind]), [[0], [1], [0, 1]][rng.integers(3)]
    age, length = rng.choice([0, 0, 0, 1, 2, 3, 5]), rng.choice([1, 1, 1, 2, 4, 8])
    weeks, states = values[len(values) - age - length : len(values) - age], values.shape[1] - 1
    chosen = rng.permutation(states)[: states if is_everywhere else 1 + (kind == "swap")]
    for signal in signals:
        weeks[:, chosen, signal] = factor * weeks[:, np.roll(chosen, int(kind == "swap")), signal]
    if rng.random() < 0.5:  # The total was made from the damaged reports.
        weeks[:, -1, signals] *= factor if is_everywhere else 1
        weeks[:, -1, 0] = np.nansum(weeks[:, :-1, 0], 1)
    weeks[..., 0], weeks[..., 1] = weeks[..., 0].round(), weeks[..., 1].clip(max=1)
    return {
        "kind": kind,
        "factor": factor,
        "all": is_everywhere,
        "signals": signals,
        "age": age,
        "weeks": length,
    }


def trials(forecaster: Forecaster, rounds: Sequence[date], cases: int) -> Iterator[dict[str, object]]:
    """A case is marked only by a finding that the undamaged week does not have."""

    def outcome(snapshot: Snapshot) -> tuple[Floats, set[tuple[str, str, str]]]:
        medians = forecaster.forecast(snapshot).quantiles[:, :, 0, MEDIAN]
        marks = {(flag.location, flag.series, flag.kind) for flag in snapshot.screened.needs_look}
        return to_level(medians / [signal.unit for signal in snapshot.signals]), marks

    rng, sound = np.random.default_rng(0), {day: outcome(forecaster.snapshot(day)) for day in rounds}
    for case in range(cases):
        snapshot = forecaster.snapshot(day := rounds[case % len(rounds)])
        how = damage(values := snapshot.reported.values.copy(), rng)
        medians, marks = outcome(snapshot.altered(reported=snapshot.reported.with_values(values)))
        off = float(np.exp(np.nanmax(np.abs(medians - sound[day][0]))))
        yield how | {"round": day, "off": off, "near": off < NEAR, "marked": bool(marks - sound[day][1])}


if __name__ == "__main__":
    root, name, count = [*sys.argv[1:], *("system4", "1000")[len(sys.argv) - 2 :]]
    workspace = Workspace.open(Path(root))
    ensemble = find_ensemble(workspace, name)
    two_seeds = Forecaster(workspace, workspace.hub("flusight"), ensemble, ensemble.backtest_seeds[:2])
    table = pd.DataFrame(trials(two_seeds, ROUNDS, int(count)))
    print(pd.crosstab(table["near"], table["marked"], margins=True, normalize=True).round(3), end="\n\n")
    print(table[~table["near"] & ~table["marked"]].round(2).to_string())
