"""The second stage, on signals that are planted in the simulated archive."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tapestry_ops.core.errors import UsageError
from tapestry_ops.core.quantiles import MEDIAN
from tapestry_ops.ensemble.errors_fit import fit_errors
from tapestry_ops.ensemble.implied import WEEKS, imply
from tapestry_ops.workspace.models import find_ensemble

ADMISSIONS = "wk inc flu hosp"
REPLAYED = "2025-12-13"


@pytest.fixture
def truth(team):
    final = team.api.data(series=ADMISSIONS)
    return final.pivot(index="target_end_date", columns="location", values="observation").loc["2025-06-01":]


@pytest.fixture
def plant(team, cli):
    """Declare and import `[week, place]` as wastewater, each week's value coming out so many days later."""

    def plant(values, days=4, settings=""):
        rows = values.stack().dropna().rename("observation").reset_index().assign(target="wastewater")
        if days:
            rows["as_of"] = rows.target_end_date + pd.Timedelta(days=days)
        rows.to_csv("wastewater.csv", index=False)
        with (team.root / "tapestry.toml").open("a") as file:
            file.write(f"\n[series.wastewater]\n{settings}\n")
        assert cli("import", "wastewater.csv")[0] == 0
        team.write("ensembles/ours.toml", 'extends = "baseline"\ncovariates = ["wastewater"]')
        team.api = type(team.api).open(team.root)
        return team.forecast(day=REPLAYED), team.forecast("baseline", REPLAYED)

    return plant


@pytest.mark.parametrize(("days", "settings"), [(4, ""), (None, "lag_days = 4")])
def test_next_weeks_value_halves_the_error_where_it_is_given(plant, truth, days, settings):
    places = list(truth.columns[:20])
    helped, plain = plant(3 + truth.shift(-1)[places] / 70, days, settings)
    given = np.isin(plain.locations, places)
    errors = [
        np.abs(f.quantiles[given, 0, 0, MEDIAN] - truth.loc[REPLAYED, places]).sum() for f in (helped, plain)
    ]
    assert errors[0] < errors[1] / 2
    np.testing.assert_array_equal(helped.quantiles[~given], plain.quantiles[~given])
    assert (np.diff(helped.quantiles[given]) >= 0).all()
    assert any("wastewater moved the forecasts" in note.text for note in helped.notes)


def test_noise_moves_nothing(plant, truth):
    noisy, plain = plant(0 * truth + np.random.default_rng(0).normal(size=truth.shape))
    np.testing.assert_array_equal(noisy.quantiles, plain.quantiles)
    assert any("wastewater moved nothing" in note.text for note in noisy.notes)


@pytest.mark.parametrize("days", [26, None])
def test_a_value_that_was_not_known_by_the_deadline_is_not_used(plant, truth, days):
    late, plain = plant(truth.shift(-4).loc[:"2025-11-29"], days)
    np.testing.assert_array_equal(late.quantiles, plain.quantiles)
    assert any(note.kind == "left out" and "covariate wastewater" in note.text for note in late.notes)


def test_a_covariate_must_be_a_series(team):
    team.write("ensembles/ours.toml", 'extends = "baseline"\ncovariates = ["wastwater"]')
    with pytest.raises(UsageError, match=r"\[series.wastwater\]"):
        find_ensemble(team.api, "ours")


@given(
    st.integers(1, 4),
    st.sampled_from([lambda y: y / 9, lambda y: 5 - y, np.log, np.sqrt]),
    st.integers(0, 99),
)
def test_a_leading_covariate_implies_the_coming_weeks_on_any_scale(lead, scale, seed):
    course = 5000 * np.exp(np.random.default_rng(seed).normal(0, 0.2, (WEEKS + lead, 6)).cumsum(axis=0))
    implied = imply(scale(course[lead:]), course[:WEEKS, :, None], np.ones((6, 1)))
    assert implied.credit.argmax() == lead
    np.testing.assert_allclose(np.exp(implied.logs[WEEKS:][:lead, lead, :, 0]), course[WEEKS:], rtol=0.02)


def test_errors_that_all_places_share_count_once():
    rng, found = np.random.default_rng(0), 0
    for _ in range(200):
        clues, errors = rng.normal(size=(2, 12, 1)) + 0.3 * rng.normal(size=(2, 12, 50))
        found += fit_errors(clues, errors, np.ones((12, 50)), 0).slope > 0
    assert found <= 4
    assert fit_errors(clues, clues + 0.1 * errors, np.ones((12, 50)), 0).slope == pytest.approx(1, abs=0.1)
