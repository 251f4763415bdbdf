import json
import runpy
import shutil
import subprocess
import sys
from datetime import date, timedelta
from functools import cache

import pandas as pd
import pytest

from tapestry_ops.core.weeks import WEEK

LEVELS = [0.025, 0.25, 0.5, 0.75, 0.975]
PLACES = ["north", "=south"]
ROUNDS = [date(2025, 11, 26) + i * WEEK for i in range(8)]
"""Wednesdays, and horizon 1 ends on the Sunday before."""
TRUTH = 50


def week_of(day, horizon):
    return day + timedelta(7 * horizon - 10)


def rows_of(day, error):
    """Every level at one value, which makes WIS the absolute error."""
    rows = [
        (day, h, week_of(day, h), place, "quantile", level, TRUTH + error)
        for h in (1, 2)
        for place in PLACES
        for level in LEVELS
    ]
    names = "origin_date horizon target_end_date location output_type output_type_id value"
    return pd.DataFrame(rows, columns=names.split())


def write(folder, model, errors):
    folder.mkdir(parents=True, exist_ok=True)
    for day, error in zip(ROUNDS, errors, strict=False):
        if error is not None:
            rows_of(day, error).to_csv(folder / f"{day}-{model}.csv", index=False)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Unlike the CDC's in every way: one target with no column, other ids, places, levels and horizons."""
    root = tmp_path / "hub"
    ids = {"origin_date": list(map(str, ROUNDS)), "horizon": [1, 2], "location": PLACES}
    task = {
        "task_ids": {name: {"optional": values} for name, values in ids.items()},
        "output_type": {"quantile": {"output_type_id": {"required": LEVELS}, "value": {"type": "double"}}},
        "target_metadata": [
            {"target_id": "ILI", "target_units": "rate", "is_step_ahead": True, "time_unit": "week"}
        ],
    }
    round_ = {"round_id_from_variable": True, "round_id": "origin_date", "model_tasks": [task]}
    round_["submissions_due"] = {"relative_to": "origin_date", "start": -6, "end": 0}
    (root / "hub-config").mkdir(parents=True)
    (root / "hub-config/tasks.json").write_text(json.dumps({"rounds": [round_]}))
    (root / "hub-config/admin.json").write_text('{"file_format": ["csv"], "timezone": "CET"}')
    (root / "target-data").mkdir()
    data = pd.DataFrame(
        (as_of, week_of(ROUNDS[0], h), place, value)
        for as_of, value in (("2026-03-01", TRUTH), ("2026-02-01", 0))
        for h in range(12)
        for place in PLACES
    )
    data.to_csv(
        root / "target-data/time-series.csv", index=False, header=["as_of", "date", "location", "value"]
    )
    for model, errors in {
        "eu-hubEnsemble": [10] * 8,
        "eu-baseline": [20] * 8,
        "a-ensemble": [30] * 8,
        "steady-one": [20, 20, 2, 2, 2, 2, 2, 2],
        "picky-one": [None, None, 3, 3, 3, 3, 3, 3],
        "rare-one": [1],
    }.items():
        write(root / "model-output" / model, model, errors)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return root


@pytest.fixture
def score(cli, tmp_path):
    def call(*arguments):
        status, out, error = cli("score", *arguments, "--csv", tmp_path / "scores.csv")
        assert status == 0, error
        call.out = out
        return pd.read_csv(tmp_path / "scores.csv", dtype={"location": str})

    return call


def test_any_hub_is_scored_and_skipping_hard_weeks_gains_nothing(hub, score):
    table = score(hub)
    assert ",".join(table) == "model,target,season,tasks,share,native,log,cover50,cover95,rank"
    assert table[["model", "tasks", "share", "native"]].round(9).to_numpy().tolist() == [
        ["steady-one", 32, 1, 0.65],
        ["picky-one", 24, 0.75, 0.3],
        ["eu-hubEnsemble", 32, 1, 1],
        ["eu-baseline", 32, 1, 2],
        ["a-ensemble", 32, 1, 3],
        ["rare-one", 4, 0.125, 0.1],
    ]
    assert table["rank"].fillna(0).tolist() == [1, 2, 3, 4, 5, 0]
    assert score("--hub", hub, "--against", "eu-baseline").native[0] == pytest.approx(0.325)


def test_each_group_has_its_own_ranks(hub, score):
    table = score("--hub", hub, "--by", "month", "--model", "STEADY-one")
    assert table[["month", "native", "rank"]].round(9).to_numpy().tolist() == [
        ["2025-11", 2, 3],
        ["2025-12", 0.56, 1],
        ["2026-01", 0.2, 1],
    ]
    assert set(score("--hub", hub, "--by", "horizon").horizon) == {1, 2}


def test_given_files_are_ranked_among_the_hubs_models_however_few(hub, score, tmp_path):
    pd.concat([rows_of(day, 15) for day in ROUNDS[2:4]]).to_parquet("mine.parquet")
    (row,) = score("mine.parquet", "--hub", hub).to_dict("records")
    assert (row["model"], row["share"], row["native"], row["rank"]) == ("mine", 0.25, 1.5, 4)
    for name, error in (("old", 5), ("new", 4)):
        write(tmp_path / name / "forecasts", "our-model", [error] * 8)
    table = score("old", "new", "--hub", hub, "--no-rank")
    assert table.model.tolist() == ["our-model (new/forecasts)", "our-model (old/forecasts)"]
    assert table["rank"].tolist() == [1, 2]


def test_a_changed_file_or_truth_is_scored_anew(hub, score):
    folder, truth = hub / "model-output/eu-baseline", hub / "target-data/time-series.csv"
    assert score(folder).native[0] == 2
    write(folder, "eu-baseline", [40] * 8)
    assert score(folder).native[0] == 4
    truth.write_text(truth.read_text().replace(f",{TRUTH}\n", f",{TRUTH - 10}\n"))
    assert score(folder).native[0] == 2.5


def test_a_teams_bad_file_costs_only_its_tasks_and_a_given_one_is_refused(hub, score, cli):
    first, second = sorted((hub / "model-output/eu-baseline").iterdir())[:2]
    first.write_text(first.read_text().replace(",", ";"))
    second.write_text(second.read_text().replace(",70", ", 70") + second.read_text().splitlines()[-1])
    for _ in range(2):
        assert score("--hub", hub, "--model", "eu-baseline").tasks[0] == 32 - 4 - 1
        assert "eu-baseline: 1 tasks are not scored" in score.out
        assert "separated by semicolons" in score.out
    status, _, error = cli("score", first)
    assert (status, "semicolons" in error) == (1, True)


def test_a_misspelt_location_is_named(hub, score):
    rows_of(ROUNDS[0], 1).replace("north", "nroth").to_csv("mine.csv", index=False)
    assert score("mine.csv", "--hub", hub).tasks[0] == 2
    assert "no target or location 'nroth'" in score.out


def test_names_stay_text(hub, score, tmp_path, words):
    name = "=<img src=x>{{ 7 }}"
    rows_of(ROUNDS[0], 1).to_csv(f"{name}.csv", index=False)
    table = score(f"{name}.csv", "--hub", hub, "--by", "location", "--page", "page.html")
    assert (set(table.model), set(table.location)) == ({f"'{name}"}, {"north", "'=south"})
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "<img" not in page
    assert f"{name} 1 of 6 0.100" in words(page)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--model", "stedy-one"], "nearest names are steady-one"),
        (["--season", "2019-20"], "Choose from 2025-26"),
        (["--against", "nobody"], "Give --against one of"),
        (["nowhere"], "There is no nowhere"),
        (["--csv", "hub/target-data/time-series.csv"], "would overwrite"),
        (["--page", "hub/hub-config/admin.json"], "ends in .html"),
    ],
)
def test_a_wrong_call_is_explained(hub, cli, arguments, message):
    status, _, error = cli("score", "--hub", hub, *arguments)
    assert (status, message in error) == (2, True), error


def test_it_imports_no_torch(hub):
    script = "import sys; sys.modules['torch'] = None; from tapestry_ops.cli.main import main; main()"
    call = [sys.executable, "-c", script, "score", "--page", "page.html"]
    assert "steady-one" in subprocess.check_output(call, cwd=hub, text=True)


def test_a_workspace_downloads_the_season_and_adds_our_unsent_files(workspace, score):
    hub = workspace.hub("flusight").repository.path
    settings = workspace.root / "tapestry.toml"
    settings.write_text(settings.read_text().replace('"simulated/hub"', f'"{hub.as_uri()}"'))
    ours = workspace.submissions("flusight") / "model-output/Demo-Small"
    ours.mkdir(parents=True)
    shutil.copy(
        next(hub.glob("model-output/*-ensemble/2025-12-20-*")), ours / "2025-12-20-Demo-Small.parquet"
    )
    table = score().query("target == 'wk inc flu hosp'").set_index("model")
    assert set(table.season) == {"2025-26"}
    assert table.native["FluSight-baseline"] > table.native["Demo-Small"] == 1
    assert "Demo-Small: 1 of its scored files are in this workspace" in score.out
    assert "simulated" in (workspace.root / "scores/flusight.html").read_text(encoding="utf-8")
    downloaded = sorted(workspace.cache.glob("hubs/*/*/model-output/*-baseline/*"))
    assert downloaded[0].name > "2025-08" > min(hub.glob("model-output/*-baseline/*")).name


@pytest.mark.slow
@pytest.mark.parametrize("name", ["flusight", "covid", "rsv", "flusight-2022", "covid-summer", "metrocast"])
def test_every_real_model_scores_as_the_independent_scorer_says(
    real_data, name, score, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    hub = tmp_path / name
    subprocess.run(["git", "clone", "-q", real_data / "hubs" / f"{name}.bundle", hub], check=True)
    tool = runpy.run_path(str(real_data.parent / "tools/referee"))["summarise"].__globals__
    truth, score_tasks = tool["read_truth"](hub), tool["score_tasks"]
    once = cache(lambda folder: score_tasks(folder, truth))
    tool.update(score_tasks=lambda folder, _: once(folder), read_truth=lambda _: truth)
    expected = pd.concat(
        tool["summarise"](hub, folder, False).assign(model=folder.name)
        for folder in (hub / "model-output").iterdir()
    )
    found, expected = (
        table.set_index(["model", "target", "season"]).sort_index().loc[:, "tasks":"cover95"]
        for table in (score("--hub", hub, "--season", "all"), expected.drop(columns="state_wis"))
    )
    pd.testing.assert_frame_equal(found, expected, rtol=0, atol=1e-9)
