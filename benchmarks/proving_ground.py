"""Score ensembles on nine real seasons: python -m benchmarks.proving_ground ENSEMBLE... --data DIR"""

import argparse
import os
import time
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

os.environ.setdefault("OMP_NUM_THREADS", "1")

import numpy as np
import pandas as pd

from tapestry_ops.backtest.results import read_tasks
from tapestry_ops.backtest.run import Backtest
from tapestry_ops.backtest.scores import summarise
from tapestry_ops.core.errors import TapestryError
from tapestry_ops.data.imports import read_releases
from tapestry_ops.workspace.create import create_workspace
from tapestry_ops.workspace.fetch import fetch
from tapestry_ops.workspace.models import find_ensemble
from tapestry_ops.workspace.workspace import Workspace

HUBS = ("flusight-2022", "flusight", "covid", "covid-summer", "rsv")
PHASES = ["growing", "peak", "falling"]


def workspace_of(hub, data, folder, imports):
    """The workspaces share their bundles, since equal fits are made once."""
    root = folder / hub
    if not root.exists():
        root.mkdir(parents=True)
        (folder / "bundles").mkdir(exist_ok=True)
        (root / "bundles").symlink_to(folder / "bundles")
        fetch(workspace := create_workspace(root, "Proving", [data / "hubs" / f"{hub}.bundle"]))
        for path in sorted(data.glob("releases/*.parquet")) if imports and hub != "flusight-2022" else ():
            workspace.archive.add(read_releases(path))
    return Workspace.open(root)


def biases(tasks):
    """How far the states' medians were above the truth, by what the nation was doing in the target week."""
    weeks = tasks.reference_date + pd.to_timedelta(7 * tasks.horizon, "D")
    nation = tasks.truth[tasks.location == "US"].groupby(weeks).first()
    is_rising = nation.rolling(3, center=True, min_periods=1).mean().diff().bfill() > 0
    phases = pd.Series(np.select([nation >= 0.85 * nation.max(), is_rising], ["peak", "growing"], "falling"))
    errors = np.log1p(tasks["q0.5"]) - np.log1p(tasks.truth)
    by_phase = errors[tasks.location != "US"].groupby(weeks.map(phases.set_axis(nation.index))).mean()
    return np.expm1(by_phase.reindex(PHASES)).to_dict()


def seasons_of(workspace, hub, name, seeds):
    ensemble = find_ensemble(workspace, name)
    backtest = Backtest(workspace, ensemble, seeds=seeds or ensemble.backtest_seeds)
    print(f"{backtest.run(rank=False).label}: {backtest.folder}", flush=True)
    tasks = read_tasks(backtest.folder)
    tasks = tasks.assign(season="2026") if hub == "covid-summer" else tasks
    scores = {(score.season, score.target.endswith("hosp")): score for score in summarise(tasks)}
    for (season, is_admissions), score in scores.items():
        if is_admissions and score.tasks:
            yield {
                "season": f"{hub} {season}",
                "share": score.tasks / score.offered,
                **score.model_dump(include={"native", "log", "cover50", "cover95"}),
                "ed": getattr(scores.get((season, False)), "native", None),
                **biases(tasks[(tasks.season == season) & (tasks.target == score.target)]),
            }


def chosen_without_each_season(tables):
    """Each season's score for the ensemble that is best on the others, by their mean and their worst."""
    scores = pd.concat(tables)[["native", "log"]].unstack(0).dropna().stack().swaplevel()
    for season in scores.index.unique(1):
        others = scores.drop(season, level=1).groupby(level=0)
        best = (2 * others.mean().mean(axis=1) + others.max().max(axis=1)).idxmin()
        yield {"season": season, "chosen": best, **scores.loc[best, season]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ensembles", nargs="+", help="names or TOML files; several are also compared")
    parser.add_argument("--data", type=Path, required=True, help="with hubs/, releases/ and fluview/")
    parser.add_argument("--seeds", type=int, nargs="+", default=(), help="default: the backtest's")
    parser.add_argument("--hubs-only", action="store_true", help="do not import releases/")
    parser.add_argument("--keep", type=Path, help="a folder for the workspaces, to resume or inspect them")
    given, started = parser.parse_args(), time.monotonic()
    data, rows = given.data.resolve(), {name: [] for name in given.ensembles}
    os.environ |= {"TAPESTRY_OFFLINE": "1", "TAPESTRY_FLUVIEW": str(data / "fluview")}
    with nullcontext(given.keep) if given.keep else TemporaryDirectory() as folder:
        for hub in HUBS:
            workspace = workspace_of(hub, data, Path(folder).resolve(), not given.hubs_only)
            for name in given.ensembles:
                try:
                    rows[name] += seasons_of(workspace, hub, name, given.seeds)
                except TapestryError as error:
                    print(f"{name} cannot be scored on {hub}: {error}")

    tables = {name: pd.DataFrame(found).set_index("season").astype(float) for name, found in rows.items()}
    for name, table in tables.items():
        summary = pd.DataFrame({"mean": table.mean(), "worst": table[["native", "log"]].max()}).T
        print(f"\n{name}, prospective: relative WIS and coverage of admissions, ED, and the medians' bias")
        print(pd.concat([table, summary]).to_string(float_format="{:.3f}".format, na_rep=""))
    if len(tables) > 1:
        chosen = pd.DataFrame(chosen_without_each_season(tables)).set_index("season")
        print(f"\nChosen without each season in turn\n{chosen.round(3)}")
        print(f"mean {chosen.native.mean():.3f} / {chosen.log.mean():.3f}")
    print(f"\n{time.monotonic() - started:.0f} s")


if __name__ == "__main__":
    main()
