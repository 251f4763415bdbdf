import json
import subprocess
import sys
from datetime import date

import numpy as np
import pandas as pd
import pytest
import scoringrules
from hypothesis import given
from hypothesis import strategies as st

from tapestry_ops.backtest.differences import differences
from tapestry_ops.backtest.grid import Grid, quantiles_in
from tapestry_ops.backtest.ranking import Field, pairwise_skill
from tapestry_ops.backtest.scores import Headline, summarise, task_scores
from tapestry_ops.backtest.tasks import Tasks, hub_quantiles
from tapestry_ops.core.quantiles import LEVELS
from tapestry_ops.core.signals import signals_of
from tapestry_ops.core.weeks import WEEK
from tapestry_ops.workspace.create import create_workspace
from tapestry_ops.workspace.fetch import fetch
from tapestry_ops.workspace.workspace import Workspace

SIGNALS = signals_of("flu")
DATES = tuple(date(year, 11, day) + i * WEEK for year, day in ((2024, 23), (2025, 22)) for i in range(12))
TRUTH = np.full((len(DATES), 52, 2, 4), 100.0)


def missing_by(error):
    """All 23 quantiles at one value, which makes WIS the absolute error."""
    return np.repeat((TRUTH + error)[..., None], 23, axis=-1)


TASKS = Tasks(DATES, Grid(SIGNALS), TRUTH, missing_by(10))


@given(st.integers(0, 2**32 - 1), st.sampled_from([0.001, 1, 5000]), st.booleans())
def test_wis_agrees_with_scoringrules(seed, size, rounded):
    rng = np.random.default_rng(seed)
    quantiles, truth = np.sort(rng.gamma(2, size, (20, 23))), rng.gamma(2, size, 20)
    if rounded:
        quantiles, truth = quantiles.round(), truth.round()
    scores = task_scores(quantiles, truth)
    for scale, transform in (("native", np.asarray), ("log", np.log1p)):
        expected = scoringrules.crps_quantile(transform(truth), transform(quantiles), LEVELS)
        np.testing.assert_allclose(scores[scale], expected, rtol=1e-9, atol=1e-12)


@pytest.mark.slow
def test_every_flusight_model_scores_as_the_independent_scorer_says(real_data, real_hubs, tmp_path):
    create_workspace(tmp_path, "Test", [real_hubs["flusight"]])
    workspace = Workspace.open(tmp_path)
    fetch(workspace)
    hub = workspace.hub("flusight")
    tasks, models = Tasks.load(workspace, hub), hub.repository.models()
    # One process for all models, which reads the hub's ensemble and truth once.
    script = (
        "import functools, json, runpy, sys; from pathlib import Path\n"
        "tool = runpy.run_path(sys.argv[1])['summarise'].__globals__; hub = Path(sys.argv[2])\n"
        "truth, score = tool['read_truth'](hub), tool['score_tasks']\n"
        "once = functools.cache(lambda folder: score(folder, truth))\n"
        "tool.update(score_tasks=lambda folder, _: once(folder), read_truth=lambda _: truth)\n"
        "print(json.dumps([tool['summarise'](hub, hub / 'model-output' / m, False).to_dict('records')"
        " for m in sys.argv[3:]]))"
    )
    call = [sys.executable, "-c", script, real_data.parent / "tools/referee", real_hubs["flusight"], *models]
    assert len(models) == 9
    for model, expected in zip(models, json.loads(subprocess.check_output(call)), strict=True):
        scores = summarise(tasks.score(hub_quantiles(workspace, hub, model, tasks.dates)))
        found = [s.model_dump() | {"share": s.tasks / s.offered} for s in scores if s.tasks]
        assert expected and len(found) == len(expected)
        for ours, theirs in zip(found, expected, strict=True):
            assert {key: ours[key] for key in theirs} == pytest.approx(theirs, abs=1e-6), model


def test_each_state_counts_equally_and_the_nation_a_fifth():
    error = np.full(TRUTH.shape, 5.0)
    error[:, 0], error[:, -1] = 56, 20
    table = TASKS.score(missing_by(error))
    assert Headline.of(summarise(table)).native == pytest.approx(0.8 * 0.6 + 0.2 * 2)
    places = {score.group: score.native for score in summarise(table, "location")}
    assert (places["01"], places["02"], places["US"]) == pytest.approx((5.6, 0.5, 2))
    assert {score.group for score in summarise(table, "horizon")} == {"0", "1", "2", "3"}


def test_coverage_includes_the_ends_of_an_interval():
    scores = task_scores(np.tile(np.arange(23.0), (4, 1)), np.array([16, 16.5, 21, 21.5]))
    assert [scores[f"cover{width}"].sum() for width in (50, 80, 95)] == [1, 2, 3]


def test_missing_tasks_and_tiny_denominators_are_reported():
    hub, own = missing_by(10), missing_by(10)
    hub[:, 0], hub[:, 1], own[0] = 100, 100.01, np.nan
    score = summarise(Tasks(DATES, Grid(SIGNALS), TRUTH, hub).score(own))[0]
    assert (score.tasks, score.offered, score.near_zero) == (11 * 208, 12 * 208, ("01", "02"))
    assert score.native == pytest.approx(0.8 * (1000 + 49) / 50 + 0.2)


def test_only_a_task_with_each_level_once_counts():
    rows = pd.DataFrame({"output_type_id": LEVELS.astype(str), "value": 1.0}).assign(
        target=SIGNALS[0].name, horizon="0", output_type="quantile"
    )
    parts = {"01": rows, "02": rows[1:], "04": pd.concat([rows, rows[:1]]), "72": rows}
    grid = quantiles_in(
        pd.concat(part.assign(location=code) for code, part in parts.items()), [s.name for s in SIGNALS]
    )
    assert (grid[0, 0, 0] == 1).all() and np.isfinite(grid).sum() == 23


def test_a_damaged_file_is_named(tmp_path):
    (tmp_path / f"{DATES[0]}-a-b.csv").write_text("one,two\n1,2\n")
    (reason,) = TASKS.grid.read(list(tmp_path.iterdir()), DATES).unreadable.values()
    assert "a-b.csv is not a forecast file. It has no column named horizon, location" in reason


def test_pairwise_skill_compares_each_pair_on_its_own_tasks():
    skill = pairwise_skill(np.array([[1, 10], [2, 20], [4, np.nan]]))
    np.testing.assert_allclose(skill, [0.5, 1, 2])


def test_a_rival_gains_nothing_by_skipping_hard_weeks():
    hard = np.where(np.arange(len(DATES)) % 12 < 2, 50, 5)[:, None, None, None]
    picky, rare = missing_by(np.where(hard == 50, np.nan, 6)), missing_by(np.where(hard == 50, 1, np.nan))
    rivals = {"baseline": missing_by(2 * hard), "better": missing_by(1), "picky": picky, "rare": rare}
    field = Field(TASKS.score(missing_by(hard)), {k: TASKS.score(v) for k, v in rivals.items()}, "baseline")
    ranking = field.rankings()[0]
    assert (ranking.native_rank, ranking.log_rank, ranking.of, len(ranking.rivals)) == (2, 2, 4, 4)
    assert next(rival.pairwise for rival in ranking.rivals if rival.model == "baseline") == 1
    assert 0 < field.scores()[0].pairwise < 1


def test_the_interval_is_paired_and_allows_for_runs_of_weeks():
    rng = np.random.default_rng(0)
    shared = rng.uniform(5, 50, (len(DATES), 1, 1, 1))
    steady = differences(TASKS.score(missing_by(shared + 1)), TASKS.score(missing_by(shared)))[0]
    assert (steady.difference, steady.low, steady.high) == pytest.approx((0.1, 0.1, 0.1))

    def width(pattern):
        errors = 10 + np.resize(pattern, len(DATES))[:, None, None, None]
        found = differences(TASKS.score(missing_by(errors)), TASKS.score(missing_by(10)))[0]
        assert found.low <= 1e-9 and found.high >= -1e-9
        return found.high - found.low

    assert width([3] * 6 + [-3] * 6) > 0.2 > width([3, -3])
