"""Screen a hub's releases at every Wednesday deadline, and compare the repairs with the final values.

Usage: python benchmarks/screening.py HUB_CLONE...
"""

import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from tapestry_ops.core.panel import Panel
from tapestry_ops.core.signals import SIGNALS, signals_of
from tapestry_ops.core.weeks import WEEK, season_name, season_of, usual_deadline, weeks_between
from tapestry_ops.data.archive import Archive
from tapestry_ops.data.history import History
from tapestry_ops.data.hub_feed import fetch_hub
from tapestry_ops.hub.repository import HubRepository
from tapestry_ops.prepare.screening import drop_false_zeros, screen

WEEKS = weeks_between(date(2023, 10, 7), date(2026, 5, 23))


def views(history: History) -> Iterator[Panel]:
    """Each deadline's view that has its newest week. Before its first release, ED is a stand-in."""
    first_ed = history.first_complete(history.series[1])
    for week in WEEKS:
        deadline, span = usual_deadline(week + WEEK), (week - 59 * WEEK, week)
        panel = history.as_of(deadline, *span)
        if first_ed and first_ed.published > deadline:
            panel.values[:-1, :, 1] = history.as_of(first_ed.published, *span).values[:-1, :, 1]
        if not np.isnan(panel.values[-1, :, 0]).all():
            yield panel


def measure(history: History) -> None:
    final = drop_false_zeros(history.as_of(None, WEEKS[0], WEEKS[-1]))  # Some are never mended.
    rounds, repairs = [], []
    for panel in views(history):
        started = time.process_time()
        screened = screen(panel)
        milliseconds = 1000 * (time.process_time() - started)
        flags = [flag for flag in screened.flags if flag.week == panel.last_week and flag.kind != "late"]
        standing = [flag for flag in flags if flag.kind in ("absent", "missing", "false zero")]
        cells = (~np.isnan(panel.values[-1]).all(0)).sum() * len(panel.locations)
        rounds.append(
            (
                season_name(season_of(panel.last_week)),
                cells,
                len(flags),
                len(standing),
                bool(screened.needs_look),
                milliseconds,
            )
        )
        for flag in flags:
            truth = final[flag.series][final.index(flag.week), final.locations.index(flag.location)]
            if np.isnan(truth) or "doubted" in flag.kind:
                continue
            unit = SIGNALS[flag.series].unit
            errors = np.abs(np.log((np.array([flag.reported, flag.used]) + unit) / (truth + unit)))
            repairs.append((flag.kind, *errors, errors[1] > errors[0]))

    table = pd.DataFrame(rounds, columns=["season", "cells", "flagged", "gaps", "looks", "ms"])
    seasons = table.groupby("season")[["cells", "flagged", "gaps", "looks"]].sum()
    seasons.loc["all"] = seasons.sum()
    seasons["% flagged"] = 100 * seasons["flagged"] / seasons["cells"]
    seasons["% without gaps"] = 100 * (seasons["flagged"] - seasons["gaps"]) / seasons["cells"]
    errors = pd.DataFrame(repairs, columns=["kind", "before", "after", "worse"]).groupby("kind")
    print(f"{history.series[0]}: {len(table)} rounds, median {table['ms'].median():.1f} ms of CPU a call")
    print(seasons.round(2), end="\n\n")
    summary = errors.agg({"kind": "size", "before": "mean", "after": "mean", "worse": "sum"})
    print(summary.rename(columns={"kind": "cells"}).round(2), end="\n\n")


if __name__ == "__main__":
    for source in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as folder:
            repository, archive = (
                HubRepository(source, Path(folder), offline=True),
                Archive(Path(folder, "archive")),
            )
            fetch_hub(repository, archive)
            measure(archive.history([signal.name for signal in signals_of(repository.disease)]))
