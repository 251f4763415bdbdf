import shutil
from datetime import date

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tapestry_ops.core.quantiles import LEVELS, MEDIAN
from tapestry_ops.core.weeks import WEEK, deadline_on
from tapestry_ops.engine.forecaster import Forecaster
from tapestry_ops.ensemble.skill import blend, weigh_by_record
from tapestry_ops.workspace.models import find_ensemble

SPREAD = 0.4 * (LEVELS - 0.5)
TRUTH, IMPORTANCE, CUSHION = np.full((12, 3, 1), 5.0), np.ones((3, 1)), np.ones((3, 1))
EVEN = {"a": 1, "b": 1}
ROUND = date(2026, 1, 10)


def logs(bias):
    return np.broadcast_to(5 + bias + SPREAD, (3, 1, 4, len(LEVELS))).copy()


def share_of_a(past, stated=EVEN):
    weights = weigh_by_record(stated, past, TRUTH, IMPORTANCE).weights
    return weights["a"] / sum(weights.values())


def test_the_better_recipe_gains_weight_as_its_record_grows():
    made = {"a": logs(0), "b": logs(0.03)}
    shares = [share_of_a(dict.fromkeys(range(1, rounds + 1), made)) for rounds in (0, 1, 2, 8)]
    assert shares[0] == 0.5 and shares == sorted(set(shares))


def test_recent_weeks_count_for_more():
    good, bad = {"a": logs(0), "b": logs(0.1)}, {"a": logs(0.1), "b": logs(0)}
    assert share_of_a({4: good, 8: bad}) > 0.5 > share_of_a({4: bad, 8: good})


def test_a_recipe_gains_nothing_by_skipping_hard_places_or_having_no_record():
    everywhere, choosy = logs(0), logs(0)
    everywhere[0] += 1
    choosy[0] = np.nan
    assert share_of_a({1: {"a": everywhere, "b": choosy}}) == pytest.approx(0.5)
    weighting = weigh_by_record({"a": 3, "b": 1}, {1: {"a": everywhere}}, TRUTH, IMPORTANCE)
    assert weighting == ({"a": 3, "b": 1}, {})


def test_a_newcomer_keeps_its_share_beside_a_very_bad_recipe():
    past = {ago: {"a": logs(0), "b": logs(3)} for ago in range(1, 9)}
    weights = weigh_by_record({"a": 1, "b": 1, "new": 1}, past, TRUTH, IMPORTANCE).weights
    assert weights["new"] / sum(weights.values()) == pytest.approx(1 / 3) and weights["a"] > 1.7


@given(st.floats(-2, 2), st.floats(0.01, 100))
def test_a_blend_lies_between_its_recipes_and_widens_as_they_disagree(gap, weight):
    blended = np.log1p(blend(np.array([logs(0), logs(gap)]), np.array([1, weight]), CUSHION))
    assert blended[..., MEDIAN] == pytest.approx(5 + gap * weight / (1 + weight))
    assert (np.diff(blended) >= 0).all()
    widths = blended[..., -1] - blended[..., 0]
    assert (widths >= max(np.ptp(SPREAD), 4 * abs(gap) * weight**0.5 / (1 + weight)) - 1e-9).all()


@pytest.fixture
def forecast(workspace):
    recipes = '[recipes.trend]\nkind = "trend"\n[recipes.flat]\nkind = "baseline"\n'
    (workspace.ensembles / "both.toml").write_text(f'combine = "skill"\n{recipes}')

    def make(day=ROUND):
        forecaster = Forecaster(workspace, workspace.hub("flusight"), find_ensemble(workspace, "both"))
        return forecaster.forecast(forecaster.snapshot(day))

    return make


def test_weights_come_from_the_archive_alone(workspace, forecast):
    first = forecast()
    assert set(first.recent_scores) == {"trend", "flat"} and first.weights["trend"] != 0.5
    shutil.rmtree(workspace.cache)
    forecast(ROUND - WEEK)
    assert forecast().weights == first.weights


def test_no_later_release_changes_the_weights(workspace, forecast, cli):
    before = forecast(ROUND - 2 * WEEK)
    for release in workspace.archive.releases():
        if release.source == "hub" and release.published > deadline_on(date(2025, 12, 29)):
            assert cli("retract", release.id, "--reason", "a test", "--everywhere")[0] == 0
    assert forecast(ROUND - 2 * WEEK).weights == before.weights


def test_an_archive_with_one_release_still_has_a_record(workspace, forecast, cli):
    usual = forecast()
    newest = {release.series: release for release in workspace.archive.releases()}
    for release in workspace.archive.releases():
        if release.source == "hub" and release != newest[release.series]:
            assert cli("retract", release.id, "--reason", "a test", "--everywhere")[0] == 0
    assert forecast().recent_scores == pytest.approx(usual.recent_scores, abs=0.2)
