import re
import subprocess
import sys
from datetime import date
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest

import tapestry_ops as ops

ROOT, ADMISSIONS = Path(__file__).parents[2], "wk inc flu hosp"


@pytest.fixture
def opened(workspace):
    return ops.open_workspace(str(workspace.root))


def test_data_are_what_was_known_then(opened):
    then, now = opened.data(as_of="2025-12-10"), opened.data()
    assert list(then) == ["target", "target_end_date", "location", "observation"]
    assert (then.target_end_date.max(), now.target_end_date.max()) == tuple(
        pd.to_datetime(["2025-12-06", "2026-01-03"])
    )
    assert opened.data("2025-12-10 06:00", ADMISSIONS).target_end_date.max() == pd.Timestamp("2025-11-29")
    for same in (date(2025, 12, 10), pd.Timestamp("2025-12-10"), "2025-12-11T04:00Z"):
        pd.testing.assert_frame_equal(opened.data(same), then)
    both = then.merge(now, on=list(then)[:3]).query(f"target == '{ADMISSIONS}' and location == 'US'")
    assert both.observation_x.iloc[-1] < both.observation_y.iloc[-1] and then.observation.notna().all()


def test_a_forecast_is_the_commands_file_and_can_be_scored_drawn_and_checked(opened, cli):
    forecast = opened.forecast("2025-12-10", model="small")
    assert not opened.trials.exists()
    path = cli("forecast", "--date", "2025-12-13", "--model", "Demo-Small")[1].strip()
    forecast.to_frame().to_csv("own.csv", index=False)
    pd.testing.assert_frame_equal(pd.read_csv("own.csv"), pd.read_csv(path))
    assert len(ops.score(forecast.to_frame(), opened.data())) == 416 and "A 50%" in repr(forecast)
    picture = ElementTree.fromstring(forecast.plot("ohio")._repr_svg_())
    assert f"Ohio: {ADMISSIONS}" in picture.itertext()
    checks = ops.validate(path, "simulated/hub", ignore_window=True)
    assert "fail" not in set(checks.status) and "valid_vals" in set(checks.check)
    with pytest.raises(ops.UsageError, match="nearest names are Ohio"):
        forecast.plot("Ohoi")


def test_a_backtest_gives_its_scores_with_their_labels(opened):
    for path in opened.root.glob("simulated/hub/model-output/*/*"):
        if not path.name.startswith("2025-12-13"):
            path.unlink()
    backtest = opened.backtest("baseline", "2025-26")
    assert (
        backtest.scores[["season", "tasks", "protocol"]].values.tolist()
        == [["2025-26", 208, "prospective"]] * 2
    )
    assert len(backtest.tasks) == 416 and backtest.folder.name == "baseline-flusight-prospective-2025-26"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda w: ops.open_workspace(w.root / "forcasts"), "no folder"),
        (lambda w: w.data(series="wk inc flu hops"), "Choose from"),
        (lambda w: w.data(series="wk inc rsv hosp"), "Choose from"),
        (lambda w: w.data("1/7/2026"), "like 2026-01-07"),
        (lambda w: w.data(20260107), "not a date"),
        (lambda w: w.forecast("2026-01-07", "sytem3"), "Did you mean system3"),
        (lambda w: w.forecast("2026-01-07", model="Large"), "Choose from Small"),
        (lambda w: w.backtest("tiny", protocol="live"), "no protocol"),
        (lambda w: ops.validate("absent.csv", "simulated/hub"), "no file"),
    ],
)
def test_a_misspelling_is_an_error(opened, call, message):
    with pytest.raises(ops.UsageError, match=message):
        call(opened)


def test_only_a_member_that_needs_torch_imports_it(workspace):
    code = (
        "import sys, tapestry_ops as ops; assert 'numpy' not in sys.modules; w = ops.open_workspace();"
        "ops.score(w.forecast('2025-12-10', 'baseline').to_frame(), w.data());"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.slow
def test_a_script_with_no_main_guard_fits_in_other_processes(workspace):
    recipe = (
        'extends = "tiny"\nseeds = [7]\n[recipes.A]\ntraining.epochs = 2\n[recipes.B]\ntraining.epochs = 2'
    )
    (workspace.ensembles / "fresh.toml").write_text(recipe)
    Path("script.py").write_text(
        "import tapestry_ops as ops\nfrom tapestry_ops.ensemble.fitting import Job\nJob.cost = lambda _: 99\n"
        "print('start')\nprint(len(ops.open_workspace().forecast('2026-01-07', 'fresh').to_frame()))"
    )
    assert subprocess.check_output([sys.executable, "script.py"], text=True).split() == ["start", "9568"]


@pytest.mark.slow
def test_the_notebook_runs(tmp_path):
    import nbclient
    import nbformat

    notebook = nbformat.read(ROOT / "examples/first-look.ipynb", 4)
    nbclient.execute(notebook, cwd=str(tmp_path))
    shown = [set(output.get("data", ())) for cell in notebook.cells for output in cell.get("outputs", ())]
    assert any("image/svg+xml" in kinds for kinds in shown)


@pytest.mark.slow
@pytest.mark.parametrize("page", ["archive.md", "backtest.md"])
def test_the_docs_lower_level_examples_run(workspace, page, capsys):
    for code in re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S):
        exec(code.replace('"system1"', '"baseline"') + "\nprint('ran')", {})
    assert "ran" in capsys.readouterr().out
