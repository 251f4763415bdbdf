"""The engine is open to other members, series, places, levels and deadlines."""

import subprocess
import sys
from datetime import date
from pathlib import Path

import numpy as np
import pytest

import tapestry_ops as ops
from tapestry_ops import members
from tapestry_ops.core.quantiles import MEDIAN
from tapestry_ops.core.weeks import WEEK, deadline_on
from tapestry_ops.engine.forecaster import Forecaster
from tapestry_ops.hub.submission import read_submission
from tapestry_ops.workspace.models import find_ensemble

DAY, ADMISSIONS = date(2025, 12, 13), "wk inc flu hosp"
KIND = """
from functools import partial

import numpy as np

from tapestry_ops.core.forecast import Prediction
from tapestry_ops.core.quantiles import LEVELS
from tapestry_ops.members.recipe import Member, Recipe, Training


class Scaled(Recipe):
    scaled: float

    def prepare(self, snapshot):
        return Training(self, str(snapshot.last_week), partial(fit, self.scaled))

    def predict(self, members, snapshot):
        newest = snapshot.panel.values[-1][..., None, None] * np.ones((4, 1)) * (0.5 + LEVELS)
        return Prediction(np.array([newest * member.arrays["factor"] for member in members]))


def fit(factor, seeds, device, progress):
    return (Member(seed, {"factor": np.array([factor])}) for seed in seeds)


RECIPE = Scaled
"""


@pytest.fixture
def forecast_of(workspace, tmp_path, monkeypatch):
    """Forecasts with an ensemble's text, where one more file under members/ gives the kind `scaled`."""
    (tmp_path / "scaled.py").write_text(KIND)
    monkeypatch.setattr(members, "__path__", [*members.__path__, str(tmp_path)])

    def forecast(text):
        (workspace.ensembles / "mine.toml").write_text(f'combine = "average"\nseeds = [1, 2]\n{text}')
        return ops.open_workspace().forecast(DAY, "mine")

    yield forecast
    sys.modules.pop("tapestry_ops.members.scaled", None)


def test_a_new_kind_is_one_file_and_counts_by_its_weight_however_many_members_it_has(forecast_of):
    made = forecast_of('[recipes.a]\nscaled = 2\nweight = 3\n[recipes.b]\nkind = "baseline"')
    assert made.weights == {"a": 0.75, "b": 0.25} and len(made.recipes["a"].quantiles) == 2
    newest = made.snapshot.panel[ADMISSIONS][-1, -1]
    assert made.quantiles[-1, 0, 0, MEDIAN] == pytest.approx(1.75 * newest, abs=1)


def test_a_recipe_that_gives_nonsense_is_named_and_left_out_only_if_optional(forecast_of):
    text = '[recipes.b]\nkind = "baseline"\n[recipes.a]\nscaled = -1\n'
    with pytest.raises(ops.TapestryError, match="The recipe a gave negative"):
        forecast_of(text)
    made = forecast_of(text + "optional = true")
    assert made.weights == {"b": 1} and [note.kind for note in made.notes] == ["left out"]
    with pytest.raises(ops.UsageError, match=r"'scalde' is no kind of recipe\. Choose from .*baseline"):
        forecast_of('[recipes.a]\nkind = "scalde"')


def test_a_snapshot_gives_nothing_later_than_its_instant(workspace):
    forecaster = Forecaster(workspace, workspace.hub("flusight"), find_ensemble(workspace, "tiny"))
    snapshot, span = forecaster.snapshot(DAY), (DAY - 3 * WEEK, DAY + 3 * WEEK)
    known = snapshot.known([ADMISSIONS], *span).values
    assert np.isnan(known).all(axis=(1, 2)).tolist() == [False] * 3 + [True] * 4
    np.testing.assert_array_equal(snapshot.released(deadline_on(span[1]), [ADMISSIONS], *span).values, known)
    earlier = snapshot.earlier(DAY - WEEK)
    assert earlier is forecaster.snapshot(DAY - WEEK)
    assert earlier.reported[ADMISSIONS][-1, -1] < snapshot.reported[ADMISSIONS][-2, -1], "a first report"
    with pytest.raises(ValueError, match="is after"):
        snapshot.earlier(DAY + WEEK)


def joined(real_data, tmp_path, monkeypatch, cli, *names):
    for name in names:
        subprocess.run(["git", "clone", "-q", real_data / f"hubs/{name}.bundle", tmp_path / name], check=True)
    monkeypatch.chdir(tmp_path)
    assert cli("init", "--team", "T", *(f"--hub={tmp_path / name}" for name in names))[0] == 0
    assert cli("fetch")[0] == 0
    return ops.open_workspace()


def test_a_hub_with_one_signal_and_monday_deadlines_is_backtested(real_data, tmp_path, monkeypatch, cli):
    workspace = joined(real_data, tmp_path, monkeypatch, cli, "flusight-2022")
    backtest = workspace.backtest("baseline", "2021-22")
    (score,) = backtest.results.by_season
    assert score.tasks == score.offered > 3000 and 0.8 < score.native < 2
    assert workspace.forecast("2022-12-10", "baseline").snapshot.instant == deadline_on(date(2022, 12, 5))


@pytest.mark.slow
def test_a_hub_with_its_own_series_places_and_levels(real_data, tmp_path, monkeypatch, cli):
    settings = joined(real_data, tmp_path, monkeypatch, cli, "metrocast").root / "tapestry.toml"
    settings.write_text(settings.read_text().replace('"system4"', '"flat"'))
    (tmp_path / "ensembles").mkdir(exist_ok=True)
    (tmp_path / "ensembles/flat.toml").write_text('extends = "baseline"\nchain_ladder = true')
    backtest = ops.open_workspace().backtest("flat", rank=True)
    (score,) = backtest.results.by_season
    assert score.tasks > 0.95 * score.offered and 0.8 < score.native < 2
    rows = read_submission(sorted(backtest.folder.glob("forecasts/*.csv"))[8])
    assert (rows.output_type_id.nunique(), rows.target.nunique()) == (9, 2) and "nyc" in set(rows.location)
    assert cli("compare", "flat", "flat")[0] == 0
    assert cli("forecast", "--date", "2026-01-07")[0] == 0


@pytest.mark.slow
def test_a_network_reads_another_diseases_signal_and_hubs_keep_their_own_bundles(
    real_data, tmp_path, monkeypatch, cli
):
    workspace = joined(real_data, tmp_path, monkeypatch, cli, "flusight", "covid")
    workspace.ensembles.mkdir(exist_ok=True)
    (workspace.ensembles / "both.toml").write_text(
        'disease = "any"\nseeds = [1]\n[recipes.a]\ninputs.covariates = ["wk inc flu hosp"]\n'
        "network.width = 8\n"
        'training = { epochs = 8, patience = 0, rate = 0.01 }\nhistories.kind = "fresh-raw"'
    )
    flu, covid = (workspace.forecast(DAY, "both", hub=hub) for hub in ("flusight", "covid"))
    assert [made.signals[0].name for made in (flu, covid)] == [ADMISSIONS, "wk inc covid hosp"]
    assert len(list(workspace.bundles.glob("both/*.json"))) == 2
    assert not any("trained without" in note.text for note in covid.notes)


def test_the_member_in_the_docs_forecasts(forecast_of, tmp_path):
    page = (Path(__file__).parents[2] / "docs/architecture.md").read_text()
    (tmp_path / "scaled.py").write_text(page.split("```python")[1].split("```")[0])
    medians = forecast_of('[recipes.a]\nkind = "scaled"\ngrowth = 0.1').quantiles[-1, 0, :, MEDIAN]
    assert np.diff(np.log(medians)) == pytest.approx(0.1, abs=0.01)
