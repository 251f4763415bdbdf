"""What the second stage makes of signals that are planted in a copy of a workspace's archive.

    python benchmarks/covariates.py WORKSPACE [ENSEMBLE...]

The signals are made from the final admissions of 2025-26, so the figures show what the stage can find, and
say nothing of accuracy. Each is a ratio to the same ensemble without the signal, with one seed.
"""

import shutil
import subprocess
import sys
import time
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

import tapestry_ops as ops
from tapestry_ops.backtest.run import Backtest
from tapestry_ops.core.quantiles import MEDIAN, wis
from tapestry_ops.ensemble.second_stage import adjust
from tapestry_ops.workspace.models import find_ensemble

ADMISSIONS, ED = "wk inc flu hosp", "wk inc flu prop ed visits"


def planted(truth: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Each as `[week, place]`. A week's value comes out on the Wednesday after it."""
    rng, ahead = np.random.default_rng(1), truth.shift(-1)

    def noise() -> pd.DataFrame:
        return pd.DataFrame(rng.normal(size=truth.shape), truth.index, truth.columns)

    return {
        "next_week": ahead,
        "undated": ahead,
        "rescaled": ahead * rng.lognormal(0, 3, truth.shape[1]),
        "standardised": (ahead - ahead.mean()) / ahead.std(),
        "logarithm": np.log1p(ahead),
        "no_history": ahead[ahead.index >= "2025-11-15"],
        "a_third_of_places": ahead.iloc[:, ::3],
        "one_place": ahead[["39"]],
        "a_fifth_blank": ahead.mask(noise() > 0.84),
        "two_weeks_ahead": truth.shift(-2),
        "noise_of_20_percent": ahead * np.exp(0.2 * noise()),
        "this_week": truth,
        **{f"noise_{n}": noise() + 5 * n for n in range(2)},
        **{f"random_walk_{n}": np.exp(0.2 * noise().cumsum()) for n in range(2)},
        **{f"shared_walk_{n}": (0 * noise()).add(noise().iloc[:, 0].cumsum(), axis=0) for n in range(3)},
    }


def plant(source: Path, copy: Path) -> None:
    shutil.copytree(source, copy, ignore=shutil.ignore_patterns("backtests", "trials"))
    final = ops.open_workspace(copy).data(series=ADMISSIONS)
    truth = final.pivot(index="target_end_date", columns="location", values="observation")
    paths = []
    for name, values in planted(truth.loc["2025-03-01":]).items():
        rows = values.stack().dropna().rename("observation").reset_index().assign(target=name)
        rows = rows if name == "undated" else rows.assign(as_of=rows.target_end_date + pd.Timedelta(days=4))
        rows.to_csv(path := copy / f"{name}.csv", index=False)
        paths.append(path)
        with (copy / "tapestry.toml").open("a") as settings:
            settings.write(f"\n[series.{name}]\n" + "lag_days = 4\n" * (name == "undated"))
    subprocess.run([sys.executable, "-m", "tapestry_ops", "import", *paths], cwd=copy, check=True)


def measure(copy: Path, name: str) -> None:
    workspace = ops.open_workspace(copy)
    ensemble = find_ensemble(workspace, name)
    replay = Backtest(workspace, ensemble, seasons=[2025], seeds=ensemble.backtest_seeds[:1]).replay()
    forecaster, tasks, kept = replay.forecaster, replay.tasks, {}
    predictor = forecaster.predictor(replay.bundles[forecaster.plan(date(2026, 1, 10))])

    def first(snapshot):
        if snapshot.digest not in kept:
            kept[snapshot.digest] = predictor.forecast(snapshot, paths=False, keep=True).quantiles
        return kept[snapshot.digest]

    def losses(covariates: list[str]) -> np.ndarray:
        """`[kind of loss, round, place, signal, horizon]`"""
        snapshots = [forecaster.snapshot(day) for day in tasks.dates]
        places = [snapshots[0].locations.index(code) for code in tasks.grid.geography.codes]
        made = np.array([adjust(covariates, first(each), each, first)[0][places] for each in snapshots])
        logs = wis(np.log1p(made), np.log1p(tasks.truth))
        return np.array([np.abs(made[..., MEDIAN] - tasks.truth), wis(made, tasks.truth), logs])

    plain = losses([])
    print(f"\n{name:22} horizon 0: error  WIS  log WIS | all horizons: WIS  log WIS  ED | CPU-s a round")
    for series in [*workspace.settings.series, ED]:
        start, found = time.process_time(), losses([series])
        held = np.isin(tasks.grid.geography.codes, workspace.archive.history([series]).locations())
        held &= np.array(tasks.grid.geography.codes) != "US"
        new, old = (np.nansum(each[:, :, held], axis=(1, 2)) for each in (found, plain))
        ratios = [*(new / old)[:, 0, 0], *(new.sum(-1) / old.sum(-1))[[1, 2, 1], [0, 0, 1]]]
        seconds = (time.process_time() - start) / len(tasks.dates)
        print(f"{series:26}", *(f"{ratio:8.3f}" for ratio in ratios), f"{seconds:8.2f}", flush=True)


if __name__ == "__main__":
    if not (folder := Path(sys.argv[1]).resolve().with_suffix(".planted")).exists():
        plant(Path(sys.argv[1]), folder)
    for each in sys.argv[2:] or ["system4"]:
        measure(folder, each)
