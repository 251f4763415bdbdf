"""Which bundle serves a round, and what it may be fitted on."""

import io
import os
import subprocess
import sys
import tarfile
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tapestry_ops.core.locations import LOCATIONS
from tapestry_ops.core.weeks import WEEK, deadline_on, weeks_between
from tapestry_ops.data.release import Release
from tapestry_ops.engine.forecaster import Forecaster
from tapestry_ops.members.neural.settings import NetworkRecipe
from tapestry_ops.workspace.models import find_ensemble

DAY, ADMISSIONS = date(2026, 1, 10), "wk inc flu hosp"
RELEASED = "ab0d831"


def forecaster(workspace, name="tiny", **changes):
    ensemble = find_ensemble(workspace, name).model_copy(update=changes)
    return Forecaster(workspace, workspace.hub("flusight"), ensemble)


def release(workspace, series, day, first, last, value, source="import"):
    cells = pd.MultiIndex.from_product([pd.to_datetime(weeks_between(first, last)), LOCATIONS])
    table = cells.to_frame(index=False, name=["week", "location"]).assign(value=value)
    assert workspace.archive.add([Release(series, source, deadline_on(day), "test", table)]).added


def test_a_seasons_bundle_outlasts_an_import_and_an_upgrade(workspace, monkeypatch):
    fitted = forecaster(workspace).bundle(DAY).manifest
    release(workspace, ADMISSIONS, date(2025, 9, 1), date(2022, 9, 3), date(2022, 12, 31), 5.0)
    assert forecaster(workspace).plan(DAY).id != fitted.id
    key = find_ensemble(workspace, "tiny").key
    monkeypatch.setattr(NetworkRecipe, "fit_version", 99)
    monkeypatch.setattr(Forecaster, "fit", lambda *_: pytest.fail("a fit was started"))
    assert forecaster(workspace).bundle(DAY + 9 * WEEK).manifest == fitted
    assert find_ensemble(workspace, "tiny").key != key
    quick = Forecaster(workspace, workspace.hub("flusight"), find_ensemble(workspace, "tiny"), [1])
    assert quick.bundle(DAY).manifest.members == fitted.members[::2]


def test_a_fit_takes_earlier_seasons_from_a_release_after_the_cut_off_but_not_after_the_deadline(workspace):
    def training(day):
        return forecaster(workspace).plan(day).trainings["A"]

    before = training(DAY)
    release(workspace, ADMISSIONS, date(2026, 1, 2), date(2022, 8, 6), date(2023, 5, 6), 5.0, "nhsn")
    assert training(DAY).seasons == [2022, *before.seasons] != before.seasons
    assert training(DAY - WEEK - WEEK).digest == before.digest
    backfilled = training(DAY).digest
    release(workspace, ADMISSIONS, date(2026, 1, 3), date(2022, 7, 30), date(2023, 6, 3), 6.0, "nhsn")
    assert training(DAY).digest == backfilled, "a few more weeks are no reason to look past the cut-off"


def test_a_round_due_on_30_september_takes_the_bundle_that_is_there(workspace):
    due_then, next_week = date(2026, 10, 3), date(2026, 10, 10)
    assert forecaster(workspace).serving(due_then).manifest == forecaster(workspace).serving(DAY).manifest
    assert forecaster(workspace).serving(next_week) is None


@pytest.mark.parametrize("name", ["flusurv", "kinsa"])
def test_a_covariates_later_revision_changes_neither_a_fit_nor_a_replay(workspace, name):
    recipes = {"A": NetworkRecipe(inputs={"covariates": [name]})}

    def seen():
        made = forecaster(workspace, recipes=recipes)
        known = made.snapshot(DAY).known([name], date(2025, 10, 4)).values
        return made.plan(DAY).covariates, made.plan(DAY).id, np.nanmax(known)

    release(workspace, name, date(2025, 9, 5), date(2023, 8, 5), date(2025, 8, 30), 2.0, name)
    release(workspace, name, date(2026, 1, 5), date(2023, 8, 5), date(2025, 12, 27), 3.0, name)
    before = seen()
    release(workspace, name, date(2026, 1, 9), date(2023, 8, 5), date(2026, 1, 3), 4.0, name)
    assert before[::2] == ((name,), 3.0) and seen()[:2] == before[:2]
    assert (
        np.nanmax(
            forecaster(workspace).snapshot(DAY).known([name], date(2025, 10, 4), date(2025, 12, 27)).values
        )
        == 3
    )


@pytest.mark.slow
def test_a_workspace_of_the_released_version_forecasts_with_no_refit(tmp_path, monkeypatch, cli):
    source = subprocess.run(
        ["git", "-C", Path(__file__).parents[2], "archive", RELEASED], capture_output=True
    )
    if source.returncode:
        pytest.skip(f"this checkout lacks commit {RELEASED}")
    with tarfile.open(fileobj=io.BytesIO(source.stdout)) as files:
        files.extractall(tmp_path / "old", filter="data")
    monkeypatch.chdir(tmp_path)

    def old(*arguments):
        call, path = [sys.executable, "-P", "-m", "tapestry_ops", *arguments], str(tmp_path / "old")
        return subprocess.check_output(call, env=os.environ | {"PYTHONPATH": path}, text=True).strip()

    old("demo")
    monkeypatch.chdir("demo")
    Path("ensembles").mkdir()
    retired = 'epochs = 6, calibrate = true }\nnowcaster.model = "neural"'
    for name, settings in (("one", retired), ("two", "epochs = 3, patience = 0 }")):
        recipe = f"training = {{ rate = 0.01, {settings}\nnetwork.width = 8"
        Path(f"ensembles/{name}.toml").write_text(f"seeds = [1]\n[recipes.A]\n{recipe}")
        old("backtest", name, "--no-rank")
    old("train", "one")
    old("promote", "one", "--override", "test")
    before = Path(old("forecast", "--date", "2026-01-07", "--out", "old")).read_text().splitlines()

    monkeypatch.setattr(Forecaster, "fit", lambda *_: pytest.fail("a fit was started"))
    after = Path(cli("forecast", "--date", "2026-01-07", "--out", "new")[1].strip()).read_text().splitlines()
    assert len(after) == len(before) and len(set(after) & set(before)) > 0.9 * len(before), (
        "screening differs"
    )
    assert cli("compare", "one", "two")[0] == 0
    assert "Current: one" in cli("promote", "two", "--dry-run")[1]
    assert "can no longer be fitted" in cli("train", "one", "--date", "2026-01-07", "--refit")[2]
