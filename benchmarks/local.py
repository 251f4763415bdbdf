"""`local` on real data, and its speed. Run it inside a workspace or outside one.

python -m benchmarks.local metrocast CLONE OUT [states]    # files for `tapestry-ops score OUT --hub CLONE`
python -m benchmarks.local ili FLUVIEW_FOLDER
python -m benchmarks.local speed
"""

import io
import os
import subprocess
import sys
import tempfile
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

import tapestry_ops as ops
from tapestry_ops.core.locations import STATES
from tapestry_ops.core.weeks import weeks_between
from tapestry_ops.data.feeds.fluview import fluview_releases
from tapestry_ops.hub.profile import read_profile


def metrocast(clone: str, out: str, states: str = "") -> None:
    """Each round from the hub's file as it stood at the deadline."""
    profile, git = read_profile(Path(clone)), ["git", "-C", clone]
    Path(out).mkdir(parents=True, exist_ok=True)
    for day in weeks_between(date(2025, 11, 22), date(2026, 5, 23)):
        due = pd.Timestamp(day) + pd.Timedelta(days=2 if day == date(2025, 12, 27) else -3, hours=20)
        before = f"--before={due.tz_localize('America/New_York').isoformat()}"
        commit = subprocess.check_output(
            [*git, "rev-list", "-1", "--first-parent", before, "HEAD"], text=True
        )
        text = subprocess.check_output([*git, "show", f"{commit.strip()}:target-data/latest-data.csv"])
        rows = pd.read_csv(io.BytesIO(text)).dropna().query("observation >= 0")
        rows = rows.rename(columns={"target_end_date": "date", "observation": "value"})
        rows["state"] = rows.location.map(profile.geography.parents) if states else ""
        made = ops.local(rows, day).to_frame()
        made["target"] = made.location.map(rows.groupby("location").target.last())
        made[made.output_type_id.isin(profile.levels)].to_csv(Path(out, f"{day}-our-local.csv"), index=False)


def ili(folder: str) -> None:
    """The page's own replay of two blocks of 12 rounds a season, on the states' final ILI."""
    rows = fluview_releases(Path(folder), Path(), offline=True)[0].table.rename(columns={"week": "date"})
    rows = rows[rows.location.isin(STATES)]
    for year in range(2022, 2026):
        blocks = pd.concat(ops.local(rows, f"{year}-{day}").replay.to_frame() for day in ("01-15", "04-09"))
        print(
            f"{year - 1}-{year % 100}", blocks.query("horizon == 'all'").iloc[:, 1:].mean().round(3).to_dict()
        )


def speed() -> None:
    rng = np.random.default_rng(0)
    for places, days, step in (
        (100, 1092, 7),
        (100, 1092, 7),
        (3000, 1092, 7),
        (3000, 730, 1),
        (5001, 1092, 7),
    ):
        dates = pd.date_range(end="2026-01-03", periods=days // step, freq=f"{step}D")
        wave = np.exp(1.5 * np.cos(2 * np.pi * dates.day_of_year.to_numpy() / 365))
        rows = pd.MultiIndex.from_product([range(places), dates], names=["location", "date"]).to_frame()
        rows["value"] = rng.poisson(np.outer(rng.lognormal(2, 1.5, places), wave)).ravel()
        rows["state"] = np.array(STATES)[rows.location % len(STATES)]
        with tempfile.TemporaryDirectory() as folder:
            rows.to_csv(file := Path(folder, "places.csv"), index=False)
            command = [sys.executable, "-m", "tapestry_ops", "local", file, "--out", folder]
            child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            _, status, used = os.wait4(child.pid, 0)
        seconds, outcome = used.ru_utime + used.ru_stime, "refused" if status else "forecast"
        print(f"{places}, {len(rows):,} rows: {outcome}, {seconds:.1f} CPU-s, {used.ru_maxrss / 1e6:.2f} GB")


if __name__ == "__main__":
    {"metrocast": metrocast, "ili": ili, "speed": speed}[sys.argv[1]](*sys.argv[2:])
