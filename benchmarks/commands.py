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
    """Runs one checkout's commands, and shows each one's CPU time over that of an `earlier` timer's."""

    def __init__(self, source, earlier=None):
        self.source, self.earlier = source, earlier.seconds if earlier else {}
        self.seconds, self.section = {}, ""

    def begin(self, section):
        self.section = section
        print(section)

    def __call__(self, folder, *arguments, label=None, allowed=(0,), on=TODAY, times=1):
        """A command that changes nothing may be run several `times`, of which the quickest counts."""
        call, label = [sys.executable, "-P", *on, *map(str, arguments)], label or arguments[0]
        cpu, wall, megabytes = min(self._once(call, folder, allowed) for _ in range(times))
        self.seconds[self.section, label] = cpu
        before = self.earlier.get((self.section, label))
        ratio = f"{cpu / before:7.2f} of the other's" if before else ""
        print(f"  {label:32}{wall:7.2f} s wall{cpu:7.2f} s CPU{megabytes:7.0f} MB{ratio}", flush=True)

    def _once(self, call, folder, allowed):
        started, environment = time.perf_counter(), os.environ | {"PYTHONPATH": str(self.source)}
        with (folder / "log.txt").open("w+") as log:
            process = subprocess.Popen(call, cwd=folder, stdout=log, stderr=log, env=environment)
            _, status, usage = os.wait4(process.pid, 0)
            if os.waitstatus_to_exitcode(status) not in allowed:
                log.seek(0)
                sys.exit(log.read())
        return usage.ru_utime + usage.ru_stime, time.perf_counter() - started, usage.ru_maxrss / 1024


def week(run, folder, hub):
    run(folder, "fetch", label="fetch, nothing new", times=3)
    run(folder, "train", *SMALL, *ROUND, label="train, 2 small members")
    run(folder, "forecast", "--ensemble", *SMALL, *ROUND, "--out", "out")
    file = next((folder / "out").glob("model-output/*/*.csv"))
    run(folder, "validate", file, "--hub", hub, "--ignore-window", allowed=(0, 1), times=3)
    for label in ("backtest, one season", "backtest, again"):
        run(folder, "backtest", *SMALL, "--season", "2025-26", label=label)
    for command in ("status", "doctor", "run", "--help"):
        run(folder, command, allowed=(0, 1), times=3)


def live_round(run, folder):
    """In the demo's workspace, with its round open and a fork on disk."""
    run(folder, "train", "demo", *ROUND, label="train, the other 4 members")
    run(folder, "run", "--fit", "never", label="run, new data", on=WEDNESDAY)
    run(folder, "run", "--fit", "never", label="run, nothing new", on=WEDNESDAY, times=3)
    run(folder, "schedule", "--once", "--fit", "never", label="schedule --once")
    metadata = next(folder.glob("submissions/*/model-metadata/*"))
    metadata.write_text(metadata.read_text().replace("TODO", "filled"))
    run(folder, "submit", on=WEDNESDAY)


def switch(run, folder):
    (folder / "ensembles").mkdir()
    (folder / "ensembles/wider.toml").write_text('extends = "demo"\ntail_stretch = 0.1\n')
    run(folder, "backtest", "demo", label="backtest, 5 seeds, all seasons")
    run(folder, "backtest", "wider", label="backtest, a new mixture")
    run(folder, "compare", "wider", "demo", times=3)
    run(folder, "promote", "wider", "--dry-run", allowed=(0, 1), on=WEDNESDAY)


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


def main(data, system2, against):
    earlier = None
    if against:
        print(f"== {against}")
        every_command(earlier := Timer(against), data, system2)
        print("== This checkout")
    every_command(Timer(CHECKOUT, earlier), data, system2)


def every_command(run, data, system2):
    os.environ["TAPESTRY_OFFLINE"] = "1"
    for name in ("TAPESTRY_FLUVIEW", "PYTHONDONTWRITEBYTECODE"):
        os.environ.pop(name, None)
    for role in ("AUTHOR", "COMMITTER"):
        os.environ |= {f"GIT_{role}_NAME": "benchmarks", f"GIT_{role}_EMAIL": "benchmarks@example.org"}
    with TemporaryDirectory() as temporary:
        root = Path(temporary)
        run.begin("The demo's simulated hub (150 releases)")
        run(root, "demo", "--out", "demo")
        week(run, root / "demo", "simulated/hub")
        subprocess.run(
            ["git", "clone", "-q", "--bare", root / "demo/simulated/hub", root / "fork"], check=True
        )
        os.environ["TAPESTRY_HUBS__FLUSIGHT__FORK"] = str(root / "fork")
        live_round(run, root / "demo")
        switch(run, root / "demo")

        run.begin("The same with 1,500 more releases")
        subprocess.run(
            [
                sys.executable,
                "-c",
                f"from {__name__} import *; daily_releases(sys.argv[1], 1500)",
                root / "many.parquet",
            ],
            check=True,
        )  # In a process of its own, since children inherit this one's peak memory.
        run(root / "demo", "import", root / "many.parquet")
        week(run, root / "demo", "simulated/hub")
        live_round(run, root / "demo")
        del os.environ["TAPESTRY_HUBS__FLUSIGHT__FORK"]
        if not data:
            return

        run.begin("The real FluSight hub")
        os.environ["TAPESTRY_FLUVIEW"] = str(data / "fluview")
        subprocess.run(["git", "clone", "-q", data / "hubs/flusight.bundle", root / "hub"], check=True)
        (real := root / "real").mkdir()
        run(real, "init", "--team", "Bench", "--hub", root / "hub")
        run(real, "fetch")
        if run.source == CHECKOUT:
            run(real, "forecast", *ROUND, label="first forecast, System4")
            run(real, "forecast", "--date", "2026-03-04", label="a later one")
        week(run, real, root / "hub")
        run(real, "train", "system3", *ROUND, label="train System3")
        run(real, "forecast", "--ensemble", "system3", *ROUND, label="forecast, System3")
        for ensemble in ("system3", "system4") if run.source == CHECKOUT else ():
            subprocess.run([sys.executable, "-m", "benchmarks.python_api", real, ensemble], check=True)
        if system2:
            run(real, "train", "system2", *ROUND, label="train System2, 80 members")
            run(real, "forecast", "--ensemble", "system2", *ROUND, label="forecast, System2")
        run(real, "import", *(data / "releases").glob("*.parquet"))
