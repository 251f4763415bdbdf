"""What b1 and c1 add: other diseases as inputs, a network for each target, and first reports."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from tapestry_ops.core.weeks import deadline_on
from tapestry_ops.data.release import Release
from tapestry_ops.engine.forecaster import Forecaster
from tapestry_ops.ensemble.spec import load_ensemble
from tapestry_ops.members.neural.fold import Fold, Learner
from tapestry_ops.members.neural.reporting.faults import mask_at_random
from tapestry_ops.workspace.models import find_ensemble
from tests.made_up import FIRST_REPORT, training_data

DAY, FLU, COVID = date(2026, 1, 10), "wk inc flu hosp", "wk inc covid hosp"
SMALL = "network.width = 8\ntraining = { epochs = 3, patience = 0, rate = 0.01 }"


def forecast(workspace, name, table, outputs=("admissions", "ed"), refit=False):
    (workspace.ensembles / "small.toml").write_text(f'extends = "{name}"\nseeds = [1]\n[{table}]\n{SMALL}')
    forecaster = Forecaster(workspace, workspace.hub("flusight"), find_ensemble(workspace, "small"))
    return forecaster.forecast(forecaster.snapshot(DAY), outputs, forecaster.bundle(DAY, refit))


def add_covid(workspace, day):
    """Flu's admissions as known that day, under COVID's name."""
    panel = workspace.archive.history([FLU]).as_of(deadline_on(day), date(2023, 8, 5), day, ("01", "13"))
    cells = [(week, code) for week in panel.weeks for code in panel.locations]
    table = pd.DataFrame(cells, columns=["week", "location"]).assign(value=panel.values.ravel())
    table = table.dropna().astype({"week": "datetime64[ns]"})
    assert workspace.archive.add([Release(COVID, "import", deadline_on(day), "test", table)]).added


def test_each_of_b1s_networks_gives_its_own_target_and_samples(workspace):
    made = forecast(workspace, "b1", "templates.B1", ("admissions", "ed", "samples"))
    for column, recipe in enumerate(made.recipes.values()):
        assert np.isnan(recipe.quantiles[:, :, 1 - column]).all()
        np.testing.assert_allclose(made.quantiles[:, column, :, 11], recipe.quantiles[0, :, column, :, 11])
    samples = made.to_frame().query("output_type == 'sample' and location == 'US' and horizon == 0")
    admissions = samples[samples.target == FLU].value
    assert abs(np.corrcoef(admissions, range(len(admissions)))[0, 1]) < 0.3, "paths of NaN sort in order"


def test_another_disease_is_read_only_by_a_fit_that_had_it(workspace):
    without = forecast(workspace, "c1", "recipes.C1")
    assert f"trained without {COVID}, which the archive lacks" in [note.text for note in without.notes]
    add_covid(workspace, date(2025, 9, 24))
    np.testing.assert_array_equal(forecast(workspace, "c1", "recipes.C1").quantiles, without.quantiles)
    before = forecast(workspace, "c1", "recipes.C1", refit=True)
    assert not any(COVID in note.text for note in before.notes)
    add_covid(workspace, date(2026, 1, 7))
    after = forecast(workspace, "c1", "recipes.C1")
    assert after.quantiles.shape == without.quantiles.shape
    assert (after.quantiles[0] != before.quantiles[0]).any()


@pytest.mark.parametrize(("name", "newest"), [("b1", FIRST_REPORT), ("c1", 1)])
def test_b1_trains_on_flagged_first_reports_and_c1_on_final_values(name, newest):
    data, recipe = training_data(), next(iter(load_ensemble(name).recipes.values()))
    data.training.reports[40] = np.nan
    learner = Learner(Fold(recipe, data), 1)
    shown, final = learner.histories.draw(learner.rng), learner.fold.reporting.final
    np.testing.assert_allclose((shown.values / final.values)[30, :, 0, -1], newest, rtol=1e-6)
    np.testing.assert_array_equal(shown.values[40], final.values[40])
    if name == "b1":
        flags = learner.inputs(shown).features[:, 0, 24:36]
        assert flags[30].tolist() == [1] * 10 + [0] * 2 and flags[40].all()


def test_gaps_only_hides_up_to_three_weeks_of_one_series():
    lost = np.isnan(mask_at_random(np.ones((200, 5, 2, 12)), 1, np.random.default_rng(0), gaps_only=True))
    assert set(lost.sum(axis=(1, 2, 3))) == {1, 2, 3}
