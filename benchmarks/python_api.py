"""CPU time of the Python API: python -m benchmarks.python_api WORKSPACE ENSEMBLE"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import tapestry_ops as ops
from tapestry_ops.data.release import Release
from tapestry_ops.workspace.create import create_workspace


def show(label, work, times=3):
    def once():
        started = time.process_time()
        work()
        return time.process_time() - started

    print(f"  {label:32}{min(once() for _ in range(times)):21.2f} s CPU", flush=True)


def with_series(folder, hub, places):
    """A workspace with 20 releases of four years of a made-up series."""
    create_workspace(folder, "Bench", [hub])
    with (folder / "tapestry.toml").open("a") as settings:
        settings.write('[series.made]\nplaces = "any"\n')
    workspace, weeks = ops.open_workspace(folder), pd.date_range("2022-01-01", periods=220, freq="7D")
    cells = pd.MultiIndex.from_product([weeks, map(str, range(places))], names=["week", "location"])
    table = cells.to_frame(index=False).assign(value=np.arange(len(cells)))
    workspace.archive.add(
        Release("made", "import", week.tz_localize("UTC").to_pydatetime(), "made", table[table.week < week])
        for week in weeks[-20:]
    )
    return workspace


def main(folder, ensemble):
    workspace = ops.open_workspace(folder)
    forecast = workspace.forecast("2026-01-07", ensemble).to_frame()
    show(f"a second forecast(), {ensemble}", lambda: workspace.forecast("2026-01-14", ensemble), times=1)
    show("data()", workspace.data)
    data = workspace.data()
    for copies in (10, 100):
        rows = pd.concat(forecast.assign(model_id=str(number)) for number in range(copies))
        show(f"score(), {len(rows):,} rows", lambda rows=rows: ops.score(rows, data))
    for places in (300, 3000):
        with tempfile.TemporaryDirectory() as other:
            made = with_series(Path(other), workspace.hub("flusight").settings.source, places)
            show(f"data(), {len(made.data()):,} rows", made.data)


if __name__ == "__main__":
    main(*sys.argv[1:])
