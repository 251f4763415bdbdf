import numpy as np
import pytest

from tapestry_ops.core.geography import Geography, Place
from tapestry_ops.core.quantiles import LEVELS, MEDIAN
from tapestry_ops.engine.forecaster import Forecaster
from tapestry_ops.ensemble.spec import load_ensemble
from tapestry_ops.members.parent import follow
from tapestry_ops.workspace.models import find_ensemble
from tests.weekly.world import ROUND

STATE = 300 * np.exp(1.5 * np.sin(np.arange(60) / 6))[:, None]
AHEAD = (np.array([200, 400, 600, 800])[:, None] * np.exp(LEVELS - 0.5))[None]


def followed(place):
    return follow(place[..., None], np.full((1, 1), 1e-6), STATE, AHEAD)[0, 0]


@pytest.mark.parametrize("background", [3, 96])
def test_a_place_in_step_with_its_state_gets_the_states_forecast_at_its_own_size(background):
    place = (STATE + background) / 7
    place[[20, 41, -1]] = np.nan
    assert followed(place) == pytest.approx((AHEAD[0] + background) / 7, rel=1e-4)


def test_a_noisy_ratio_widens_the_forecast_and_a_place_with_no_report_has_none():
    steady, noise = (STATE + 3) / 7, np.random.default_rng(0).lognormal(0, 0.3, STATE.shape)
    calm, noisy = (q[:, -2] / q[:, MEDIAN] for q in map(followed, (steady, steady * noise)))
    assert (noisy > 1.2 * calm).all()
    assert np.isnan(followed(steady * np.nan)).all()


def test_system4s_parent_shares_a_fit():
    recipes = load_ensemble("system4").recipes
    assert recipes["parent"].network.key in {recipe.key for recipe in recipes.values()}


def test_it_changes_nothing_where_places_have_no_parents(workspace):
    alone = 'combine = "skill"\nseeds = [1]\n[recipes.a]\nkind = "trend"\n[recipes.b]\nkind = "baseline"\n'
    forecasts = []
    for name, text in {"alone": alone, "both": alone + '[recipes.c]\nkind = "parent"'}.items():
        (workspace.ensembles / f"{name}.toml").write_text(text)
        forecaster = Forecaster(workspace, workspace.hub("flusight"), find_ensemble(workspace, name))
        forecasts.append(forecaster.forecast(forecaster.snapshot(ROUND)))
    first, second = forecasts
    assert (first.weights, first.notes) == (second.weights, second.notes)
    assert first.to_frame().equals(second.to_frame())


def test_neighbours_are_the_largest_others_in_the_state():
    places = [Place(f"p{size}", "", population=size, parent="08") for size in range(1, 7)]
    near = Geography((*places, Place("alone", "", parent="39"), Place("abroad", ""))).with_siblings()
    assert near.neighbours["p5"] == ("p6", "p4", "p3", "p2")
    assert near.neighbours["alone"] == near.neighbours["abroad"] == ()
