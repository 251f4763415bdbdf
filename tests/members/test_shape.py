from datetime import date

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tapestry_ops.core.geography import Geography, Place
from tapestry_ops.core.panel import Panel
from tapestry_ops.core.quantiles import MEDIAN, quantiles_of
from tapestry_ops.core.series import Series
from tapestry_ops.core.signals import signals_of
from tapestry_ops.members.shape import network
from tapestry_ops.members.shape.corpus import Corpus
from tapestry_ops.members.shape.examples import draw_examples
from tapestry_ops.members.shape.recipe import ShapeRecipe
from tapestry_ops.members.shape.settings import Doubts
from tapestry_ops.members.trend import Trend

RECIPE = ShapeRecipe(width=32, steps=300)
FLU = signals_of("flu")
PLACES = Geography(tuple(Place(str(i), str(i), population=5e6, neighbours=(str(i - 1),)) for i in range(8)))


@pytest.fixture(scope="module")
def members():
    return list(RECIPE.training(Corpus(), None).fit([1], "cpu", lambda _: None))


def panel(growth, seed=0, series=FLU):
    """Flat, and then eight weeks of steady growth up to 200 admissions and 1% of visits."""
    curve = np.exp(growth * np.maximum(np.arange(-59, 1), -8))[:, None, None]
    noise = np.random.default_rng(seed).lognormal(0, 0.04, (60, len(PLACES.codes), len(series)))
    sizes = [200 if each.is_count else 100 * each.unit for each in series]
    return Panel(date(2025, 3, 1), PLACES.codes, tuple(s.name for s in series), curve * noise * sizes)


def trend(shown, series=FLU, geography=PLACES):
    return quantiles_of(Trend().paths(shown, series, geography))


@pytest.mark.parametrize("growth", [-0.15, 0, 0.15])
def test_simulations_alone_teach_it_to_follow_an_epidemic(members, growth):
    for quantiles in (RECIPE.quantiles(members, panel(growth), FLU, PLACES)[0], trend(panel(growth))):
        next_week = quantiles[:, :, 0] / np.array([[200], [0.01]])
        assert np.log(next_week[..., MEDIAN]).mean(axis=0) == pytest.approx([growth] * 2, abs=0.08)
        assert (next_week[..., 1] < np.exp(growth)).all() and (np.exp(growth) < next_week[..., -2]).all()


def test_the_order_of_places_and_of_series_does_not_matter(members):
    shown, backwards = panel(0.1), PLACES.select(PLACES.codes[::-1])
    mirrored = Panel(shown.first_week, backwards.codes, shown.series[::-1], shown.values[:, ::-1, ::-1])
    expected = RECIPE.quantiles(members, shown, FLU, PLACES)[:, ::-1, ::-1]
    assert RECIPE.quantiles(members, mirrored, FLU[::-1], backwards) == pytest.approx(expected, rel=1e-4)


def test_a_percentage_is_read_like_a_share(members):
    share, percent = ([Series("visits", measure, "flu")] for measure in ("share", "percent"))
    one, other = (RECIPE.quantiles(members, panel(0.1, series=s), s, PLACES) for s in (share, percent))
    assert other == pytest.approx(100 * one, rel=1e-4)


@given(st.integers(0, 10**6), st.floats(0, 0.9), st.sampled_from([0, 0.01, 1, 100]))
def test_any_gaps_and_sizes_give_sound_quantiles_where_there_are_data(members, seed, lost, size):
    shown, rng = panel(0.1, seed), np.random.default_rng(seed)
    shown.values[:] *= np.where(rng.random(shown.values.shape) < lost, np.nan, size)
    shown.values[-1, 1], shown.values[:, 0, 1] = size * np.array([200, 0.01]), np.nan
    for quantiles in (RECIPE.quantiles(members, shown, FLU, PLACES)[0], trend(shown)):
        assert np.isnan(quantiles[0, 1]).all() and np.isfinite(quantiles[1]).all()
        assert not np.isinf(quantiles).any() and not (np.diff(quantiles, prepend=0) < 0).any()


def test_torch_and_numpy_run_the_same_network(members):
    weights = members[0].arrays
    rows = np.random.default_rng(0).standard_normal((5, len(weights["first"])), np.float32)
    tensors = {name: torch.from_numpy(array) for name, array in (weights | network.CONSTANTS).items()}
    functions = torch.nn.functional.silu, torch.nn.functional.softplus
    knots = network.forward(tensors, torch.from_numpy(rows), *functions).numpy()
    assert network.predict_changes(weights, rows) == pytest.approx(knots @ network.TO_LEVELS, abs=1e-4)


def test_a_seed_gives_the_same_member_whatever_its_pack():
    training = ShapeRecipe(width=4, steps=10).training(Corpus(), None)
    (alone,), (other, packed) = (training.fit(seeds, "cpu", lambda _: None) for seeds in ([2], [1, 2]))
    assert (alone.arrays["out"] == packed.arrays["out"]).all()
    assert (alone.arrays["out"] != other.arrays["out"]).any()


def test_simulated_epidemics_rise_and_fall_at_real_speeds():
    rng = np.random.default_rng(0)
    for source in Corpus().sources(rng):
        examples = draw_examples(source, 200, Doubts(), rng)
        assert np.isfinite(examples.features).all() and (examples.weights > 0).all()
        low, high = np.nanquantile(examples.changes[:, -1], [0.05, 0.95])
        assert -2 < low < -0.4 and 0.4 < high < 2


def test_the_trends_paths_keep_their_course_and_move_together():
    logs = np.log(Trend().paths(panel(0.1), FLU, PLACES)[:, 0])
    assert np.corrcoef(logs[0, 2], logs[0, 3])[0, 1] > 0.85
    assert 0.3 < np.corrcoef(logs[0, 3], logs[1, 3])[0, 1] < 0.7
