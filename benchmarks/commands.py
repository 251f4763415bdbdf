"""Each user command as a whole process: wall time, CPU time and the largest process's memory."""

import os
import subprocess
import sys
import time
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from tapestry_ops.core.locations import LOCATIONS
from tapestry_ops.core.signals import signals_of

CHECKOUT = Path(__file__).parents[1]
ROUND = ("--date", "2026-01-07")
SMALL = ("demo", "--seeds", "1")
TODAY = ("-m", "tapestry_ops")
WEDNESDAY = (
    "-c",
    "import time_machine; time_machine.travel('2026-01-07T18:00-05:00').start();"
    "from tapestry_ops.cli.main import main; main()",
)


class Timer:
    """Runs each command with this checkout, and shows its CPU time over that of another checkout.

    The two take turns, since a machine's speed can drift twofold within minutes. Each has its own folder.
    """

    def __init__(self, root, against):
        self.ours, self.sources = root / "ours", {root / "theirs": against} if against else {}
        self.sources[self.ours] = CHECKOUT
        for folder in self.sources:
            (folder / "real").mkdir(parents=True)

    def __call__(self, where, *arguments, label=None, allowed=(0,), on=TODAY, times=1, alone=False):
        """A command that changes nothing may be run several `times`, of which the quickest counts."""
        call = [sys.executable, "-P", *on, *map(str, arguments)]
        roots = [self.ours] if alone else self.sources
        turns = [[self._once(call, root, where, allowed) for root in roots] for _ in range(times)]
        *theirs, (cpu, wall, megabytes) = map(min, zip(*turns, strict=True))
        ratio = f"{cpu / theirs[0][0]:7.2f} of the other's" if theirs else ""
        figures = f"{wall:7.2f} s wall{cpu:7.2f} s CPU{megabytes:7.0f} MB{ratio}"
        print(f"  {label or arguments[0]:32}{figures}", flush=True)

    def _once(self, call, root, where, allowed):
        environment = os.environ | {"PYTHONPATH": str(self.sources[root])}
        if where == "demo":
            environment["TAPESTRY_HUBS__FLUSIGHT__FORK"] = str(root / "fork")
        with (root / "log.txt").open("w+") as log:
            started = time.perf_counter()
            process = subprocess.Popen(call, cwd=root / where, stdout=log, stderr=log, env=environment)
            _, status, usage = os.wait4(process.pid, 0)
            if os.waitstatus_to_exitcode(status) not in allowed:
                log.seek(0)
                sys.exit(log.read())
        return usage.ru_utime + usage.ru_stime, time.perf_counter() - started, usage.ru_maxrss / 1024


def week(run, where, hub):
    run(where, "fetch", label="fetch, nothing new", times=3)
    run(where, "train", *SMALL, *ROUND, label="train, 2 small members")
    run(where, "forecast", "--ensemble", *SMALL, *ROUND, "--out", "out")
    file = next((run.ours / where / "out").glob("model-output/*/*.csv")).relative_to(run.ours / where)
    run(where, "validate", file, "--hub", hub, "--ignore-window", allowed=(0, 1), times=3)
    for label in ("backtest, one season", "backtest, again"):
        run(where, "backtest", *SMALL, "--season", "2025-26", label=label)
    for command in ("status", "doctor", "run", "--help"):
        run(where, command, allowed=(0, 1), times=3)


def live_round(run):
    """In the demo's workspace, with its round open and a fork on disk."""
    run("demo", "train", "demo", *ROUND, label="train, the other 4 members")
    run("demo", "run", "--fit", "never", label="run, new data", on=WEDNESDAY)
    run("demo", "run", "--fit", "never", label="run, nothing new", on=WEDNESDAY, times=3)
    run("demo", "schedule", "--once", "--fit", "never", label="schedule --once")
    for root in run.sources:
        metadata = next(root.glob("demo/submissions/*/model-metadata/*"))
        metadata.write_text(metadata.read_text().replace("TODO", "filled"))
    run("demo", "submit", on=WEDNESDAY)


def switch(run):
    for root in run.sources:
        (root / "demo/ensembles").mkdir()
        (root / "demo/ensembles/wider.toml").write_text('extends = "demo"\ntail_stretch = 0.1\n')
    run("demo", "backtest", "demo", label="backtest, 5 seeds, all seasons")
    run("demo", "backtest", "wider", label="backtest, a new mixture")
    run("demo", "compare", "wider", "demo", times=3)
    run("demo", "promote", "wider", "--dry-run", allowed=(0, 1), on=WEDNESDAY)


def daily_releases(path, count):
    """Made-up releases of four years each, which revise their newest weeks."""
    rng, weeks = np.random.default_rng(0), pd.date_range("2018-01-06", "2026-01-03", freq="7D")
    truth, tables = rng.integers(50, 60, (len(weeks), len(LOCATIONS))).astype(float), []
    for day in (date(2026, 1, 6) - timedelta(days=ago) for ago in range(count)):
        end = weeks.searchsorted(pd.Timestamp(day))
        values = pd.DataFrame(truth[end - 200 : end].copy(), weeks[end - 200 : end], LOCATIONS)
        values.iloc[-3:] -= rng.integers(0, 5, (3, len(LOCATIONS)))
        rows = values.stack().rename_axis(["target_end_date", "location"]).rename("observation").reset_index()
        tables.append(rows.assign(as_of=pd.Timestamp(day), target=signals_of("flu")[0].name))
    pd.concat(tables).to_parquet(path)


def simulated_hub(run, many):
    print("The demo's simulated hub (150 releases)")
    run(".", "demo", "--out", "demo")
    for root in run.sources:
        subprocess.run(["git", "clone", "-q", "--bare", "demo/simulated/hub", "fork"], cwd=root, check=True)
    week(run, "demo", "simulated/hub")
    live_round(run)
    switch(run)

    print("The same with 1,500 more releases")
    # In a process of its own, since children inherit this one's peak memory.
    code = f"from {__name__} import *; daily_releases(sys.argv[1], 1500)"
    subprocess.run([sys.executable, "-c", code, many], check=True)
    run("demo", "import", many)
    week(run, "demo", "simulated/hub")
    live_round(run)


def real_hub(run, data, hub, system2):
    print("The real FluSight hub")
    os.environ["TAPESTRY_FLUVIEW"] = str(data / "fluview")
    subprocess.run(["git", "clone", "-q", data / "hubs/flusight.bundle", hub], check=True)
    run("real", "init", "--team", "Bench", "--hub", hub)
    run("real", "fetch")
    run("real", "forecast", *ROUND, label="first forecast, System4", alone=True)
    run("real", "forecast", "--date", "2026-03-04", label="a later one", alone=True)
    week(run, "real", hub)
    run("real", "train", "system3", *ROUND, label="train System3")
    run("real", "forecast", "--ensemble", "system3", *ROUND, label="forecast, System3")
    for ensemble in ("system3", "system4"):
        subprocess.run(
            [sys.executable, "-m", "benchmarks.python_api", run.ours / "real", ensemble], check=True
        )
    if system2:
        run("real", "train", "system2", *ROUND, label="train System2, 80 members")
        run("real", "forecast", "--ensemble", "system2", *ROUND, label="forecast, System2")
    run("real", "import", *(data / "releases").glob("*.parquet"))


def main(data, system2, against):
    os.environ["TAPESTRY_OFFLINE"] = "1"
    for name in ("TAPESTRY_FLUVIEW", "PYTHONDONTWRITEBYTECODE"):
        os.environ.pop(name, None)
    for role in ("AUTHOR", "COMMITTER"):
        os.environ |= {f"GIT_{role}_NAME": "benchmarks", f"GIT_{role}_EMAIL": "benchmarks@example.org"}
    with TemporaryDirectory() as temporary:
        run = Timer(root := Path(temporary), against)
        simulated_hub(run, root / "many.parquet")
        if data:
            real_hub(run, data, root / "hub", system2)
