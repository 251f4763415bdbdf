"""A team's function or command as a recipe."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tapestry_ops.core.errors import TapestryError, UsageError
from tapestry_ops.core.weeks import WEEK
from tapestry_ops.engine.forecaster import Forecaster
from tapestry_ops.workspace.models import find_ensemble
from tests.own.conftest import DAY

EXAMPLES = Path(__file__).parents[2] / "examples"
FUNCTION = 'function = "student:forecast"'
ADMISSIONS, ED = "wk inc flu hosp", "wk inc flu prop ed visits"
needs_r = pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")


def script(team, text):
    team.write("models/model.py", f"import sys\ndata, tasks, answer = sys.argv[1:]\n{text}")
    return f'command = ["{sys.executable}", "models/model.py"]'


def replayer(team):
    forecaster = Forecaster(team.api, team.api.hub("flusight"), find_ensemble(team.api, "ours"))
    return lambda day: forecaster.forecast(forecaster.snapshot(day))


def test_a_function_gets_the_data_of_the_deadline_and_the_hubs_rows(team):
    team.function(
        'pd.to_pickle((data, tasks), f"seen-{tasks.reference_date[0]:%m%d}")\nreturn flat(data, tasks)'
    )
    team.write("models/student.py", "import pandas as pd\n" + (team.root / "models/student.py").read_text())
    team.ensemble(FUNCTION)
    rows = team.forecast(day="2025-12-10").to_frame()
    data, tasks = pd.read_pickle(team.root / "seen-1213")
    pd.testing.assert_frame_equal(data, team.api.data(as_of="2025-12-10"))
    later = team.api.data().merge(data, on=["target", "target_end_date", "location"], how="left")
    assert later.observation_y.isna().any()
    assert (later.observation_x != later.observation_y)[later.observation_y.notna()].any()
    assert list(tasks) == [name for name in rows if name != "value"]
    assert sorted(tasks.astype(str).to_numpy().tolist()) == sorted(
        rows[list(tasks)].astype(str).to_numpy().tolist()
    )


def test_a_command_gets_the_same_as_csv(team):
    team.ensemble(script(team, "import shutil\nshutil.copy(data, 'd')\nshutil.copy(tasks, 't')"))
    assert "wrote no forecast" in team.why_left_out()
    data = pd.read_csv(team.root / "d", dtype={"location": str})
    pd.testing.assert_frame_equal(data, team.api.data(as_of="2026-01-07").astype({"target_end_date": str}))
    assert pd.read_csv(team.root / "t").target_end_date.min() == "2026-01-10"


def test_nothing_that_a_module_keeps_reaches_an_earlier_round(team):
    team.write("models/memory.py", "seen = []")
    team.function("import memory\nassert not memory.seen\nmemory.seen.append(data)\nreturn flat(data, tasks)")
    team.ensemble(FUNCTION)
    replay = replayer(team)
    assert ["theirs" in replay(day).weights for day in (DAY, DAY - WEEK)] == [True, True]


def test_it_is_blended_only_where_it_forecasts(team):
    team.function(
        "print('chatter')\n"
        f"some = tasks[(tasks.location == '39') & (tasks.horizon < 2) & (tasks.target == {ADMISSIONS!r})]\n"
        "return flat(data, some, 2).sample(frac=1).set_index('location')"
    )
    team.ensemble(f"{FUNCTION}\nweight = 3")
    blended, alone = team.forecast(), team.forecast("baseline")
    assert blended.weights == {"flat": 0.25, "theirs": 0.75}
    assert "student:forecast forecast 2 of 420 tasks" in [note.text for note in blended.notes]
    at = alone.locations.index("39"), 0, slice(2)
    expected = 0.25 * alone.quantiles[at] + 0.75 * blended.recipes["theirs"].quantiles[0][at]
    np.testing.assert_allclose(blended.quantiles[at], expected, atol=0.51)
    blended.quantiles[at] = alone.quantiles[at]
    np.testing.assert_allclose(blended.quantiles, alone.quantiles)


@pytest.mark.slow
def test_outputs_that_need_paths_come_from_the_other_recipes_or_are_named(team):
    team.function("return flat(data, tasks[tasks.location != '39'])")
    outputs = ["admissions", "horizon-minus-one", "samples", "rate-change"]
    team.ensemble(FUNCTION, 'extends = "tiny"')
    assert set(team.forecast(outputs=outputs).to_frame().output_type) == {"quantile", "sample", "pmf"}
    team.ensemble(FUNCTION, "")
    alone = team.forecast(outputs=outputs)
    rows = alone.to_frame()
    assert set(rows.output_type) == {"quantile"}
    assert "39" not in set(rows.location)
    assert any("no recipe gave any" in note.text for note in alone.notes)


BROKEN = {
    "raise ValueError('no\\nluck')": "ValueError: no luck (student.py, line 9)",
    "import os; os._exit(0)": "ended Python",
    "import os; os.kill(os.getpid(), 9)": "by signal 9",
    "return None": "returned NoneType",
}
NONSENSE = {
    "tasks": "no column named value",
    "good[:0]": "has no quantiles",
    "good.assign(value=float('nan'))": "has no quantiles",
    "good.assign(value='many')": "'many' is not a number",
    "good.assign(value=good.value - 1)": "negative",
    "good.assign(value=good.value.mask(good.index == 22, float('inf')))": "infinite",
    "good.assign(value=good.value.mask(good.index == 5))": "only some of the quantile levels",
    "good[good.output_type_id == 0.5]": "only some of the quantile levels",
    "good.assign(output_type_id=(1 - good.output_type_id))": "fall as their level rises",
    "good.assign(output_type_id=100 * good.output_type_id)": "is not a quantile level",
    "good.assign(value=good.value * 100)": "far beyond",
    "good.assign(value=good.value.mask(good.target.str.endswith('visits'), 100 * good.value))": "above 1",
    "good.assign(value=0)": "US median",
    "good.assign(horizon=good.horizon + 1)": "does not fit horizon 1",
    "good.assign(reference_date='2026-01-03')": "does not fit",
    "good.assign(location='39')": "State each once",
    "good.assign(location=good.location + 'x')": "'01x' is not one of the hub's",
    "good.assign(target='flu')": "'flu' is not one of the hub's",
}


@pytest.mark.parametrize("body", BROKEN)
def test_a_function_that_crashes_is_named_and_left_out(team, body):
    team.function(body)
    team.ensemble(FUNCTION)
    assert BROKEN[body] in team.why_left_out()


def test_nonsense_is_named_and_left_out(team):
    team.function("good = flat(data, tasks)\nreturn eval(open('fault').read())")
    team.ensemble(FUNCTION)
    replay = replayer(team)
    for fault, cause in NONSENSE.items():
        team.write("fault", fault)
        forecast = replay(DAY)
        assert forecast.weights == {"flat": 1}, fault
        assert any("recipe theirs" in note.text and cause in note.text for note in forecast.notes), fault


def test_a_command_that_fails_says_why(team):
    team.ensemble(script(team, "sys.exit('no package called fable')"))
    assert "status 1: no package called fable" in team.why_left_out()
    team.ensemble('command = ["no-such-program"]')
    assert "no-such-program could not be started" in team.why_left_out()
    team.ensemble('command = ["no-such-program"]\noptional = false')
    with pytest.raises(TapestryError, match="could not be started"):
        team.forecast()


@pytest.mark.parametrize("kind", ["function", "command"])
def test_one_that_hangs_is_stopped_and_soon_given_up(team, kind):
    team.function("import time; time.sleep(600)")
    team.ensemble(f"{FUNCTION if kind == 'function' else script(team, 'while True: pass')}\ntimeout = 0.2")
    replay = replayer(team)
    notes = [" ".join(note.text for note in replay(DAY - ago * WEEK).notes) for ago in range(3)]
    assert all("recipe theirs" in text and "stopped after 0.2 seconds" in text for text in notes)
    assert ["not tried" in text for text in notes] == [False, False, True]


@pytest.mark.parametrize(
    ("recipe", "files"),
    [
        (FUNCTION, {"models/student.py": "from helpers import x", "models/helpers/__init__.py": "x = 1"}),
        (FUNCTION, {"models/student.py": "open('models/rates.toml')", "models/rates.toml": "a = 1"}),
        ('command = ["Rscript", "models/m.R"]', {"models/m.R": 'source("lib.R")', "models/lib.R": "x <- 1"}),
        ('command = ["./go", "--rates=r.yml", "log.txt"]', {"go": "binary", "r.yml": "{}"}),
        ('command = ["make"]\nsources = ["tables"]', {"tables/a/b.csv": "1"}),
        ('files = "kept"', {"kept/2026-01-10-a-b.csv": "1"}),
    ],
)
def test_the_key_follows_the_source_and_nothing_else(team, tmp_path, recipe, files):
    def keys(workspace=team.api):
        ensemble = find_ensemble(workspace, "ours")
        return ensemble.key, ensemble.digest

    team.ensemble(recipe)
    for name, text in files.items():
        team.write(name, text)
    seen = [keys()]
    for name, text in files.items():
        team.write(name, text + "\n")
        seen.append(keys())
    assert len({key for key, _ in seen}) == len(seen)
    assert len({digest for _, digest in seen}) == 1
    team.write("models/other.py", "")
    team.write("log.txt", "ran")
    moved = team.root.rename(tmp_path / "moved")
    assert keys(type(team.api).open(moved)) == seen[-1]


@pytest.mark.slow
def test_a_backtest_after_an_edit_is_of_the_new_source(team):
    team.ensemble(FUNCTION, "")
    forecasts = []
    for factor in (1, 2):
        team.function(f"return flat(data, tasks, {factor})")
        forecaster = Forecaster(team.api, team.api.hub("flusight"), find_ensemble(team.api, "ours"))
        forecasts.append(
            forecaster.forecast(forecaster.snapshot(DAY), cached=True).recipes["theirs"].quantiles
        )
    np.testing.assert_allclose(forecasts[1], 2 * forecasts[0])


def test_a_recipe_with_no_weight_counts_as_an_average_one(team):
    shares = '[recipes.a]\nkind = "baseline"\nweight = 0.7\n[recipes.b]\nkind = "baseline"\nweight = 0.3'
    team.write("ensembles/shares.toml", shares)
    team.ensemble(FUNCTION, 'extends = "shares"')
    assert find_ensemble(team.api, "ours").recipes["theirs"].weight == 0.5


@pytest.mark.parametrize("recipe", ['function = "models/student.py"', 'command = "Rscript model.R"'])
def test_a_miswritten_recipe_is_shown_the_form(team, recipe):
    team.ensemble(recipe)
    with pytest.raises(UsageError, match="like"):
        find_ensemble(team.api, "ours")


@pytest.mark.parametrize(
    "recipe", [FUNCTION, pytest.param('command = ["Rscript", "models/model.R"]', marks=needs_r)]
)
def test_the_examples_forecast_every_task(team, recipe):
    shutil.copytree(EXAMPLES / "models", team.root / "models")
    team.ensemble(recipe, "")
    forecast = team.forecast()
    assert len(forecast.to_frame()) == 52 * 2 * 4 * 23
    assert not [note for note in forecast.notes if note.kind == "left out"]


@pytest.mark.slow
def test_skill_weights_replay_a_function_on_each_rounds_own_weeks(team):
    team.function(
        "assert data.target_end_date.max() < tasks.reference_date[0]\n"
        "print(tasks.reference_date[0].date(), file=open('rounds', 'a'))\n"
        "return flat(data, tasks, 0.4)"
    )
    team.ensemble(f'{FUNCTION}\n[recipes.new]\nfiles = "kept"', 'extends = "baseline"\ncombine = "skill"')
    (team.root / "kept").mkdir()
    team.forecast("baseline").to_frame().to_csv(team.root / f"kept/{DAY}-a-b.csv")
    forecast = team.forecast()
    assert (team.root / "rounds").read_text().split() == [str(DAY - ago * WEEK) for ago in range(9)]
    assert forecast.weights["theirs"] < forecast.weights["flat"] / 10
    assert set(forecast.recent_scores) == {"flat", "theirs"}
    assert forecast.weights["new"] > 0
    assert team.forecast().weights == forecast.weights
    assert len((team.root / "rounds").read_text().split()) == 10
