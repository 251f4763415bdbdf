import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tapestry_ops.ensemble.spec import load_ensemble
from tapestry_ops.members.neural.features import build_inputs, feature_count
from tapestry_ops.members.neural.fold import Fold, steepen
from tapestry_ops.members.neural.labels import Labels, loss_scale
from tapestry_ops.members.neural.scaling import Scaling, to_native
from tapestry_ops.members.neural.settings import InputSettings, LossSettings, NetworkRecipe
from tests.made_up import POPULATIONS, training_data

DATA = training_data()


def test_the_input_widths_are_the_published_ones():
    recipes = load_ensemble("system1").recipes | load_ensemble("system2").recipes
    names = ["A", "B", "B5_confirmed_candidate_1", "B5_confirmed_candidate_2"]
    assert [feature_count(recipes[name].inputs, 2) for name in names] == [69, 63, 115, 99]


@pytest.mark.parametrize(("root", "relative"), [(2, 0), (4, 0), (4, 0.4), (4, 1)])
def test_a_zero_residual_gives_the_newest_observed_value(root, relative):
    episodes = DATA.training.episodes(12)
    expected = episodes.values[20:, ..., -2].copy()
    scaling = Scaling.fit(episodes, POPULATIONS, root)
    episodes.values[..., -1] = np.nan
    settings = InputSettings(count_root=root, relative=relative)
    anchors = torch.from_numpy(build_inputs(episodes, scaling, POPULATIONS, settings).anchors)
    np.testing.assert_allclose(to_native(torch.zeros(1), anchors, root)[20:, ..., 0], expected, rtol=1e-4)


@pytest.mark.parametrize("relative", [0, 0.4, 1])
def test_relative_inputs_hide_that_share_of_an_epidemics_size(relative):
    episodes = DATA.training.episodes(12)
    scaling, settings = Scaling.fit(episodes, POPULATIONS, 2), InputSettings(relative=relative)
    small, large = (
        build_inputs(episodes.with_values(episodes.values * [[size], [1]]), scaling, POPULATIONS, settings)
        for size in (10_000, 40_000)
    )
    np.testing.assert_allclose(
        large.features[..., :12], 2 ** (1 - relative) * small.features[..., :12], rtol=0.01
    )
    np.testing.assert_allclose(large.anchors[..., 0, 1], 4**relative * small.anchors[..., 0, 1], rtol=0.01)


def test_a_relative_ed_zero_looks_like_half_a_unit_and_not_like_a_collapse():
    episodes = DATA.training.episodes(12, DATA.training.origins[20:40])
    scaling = Scaling.fit(episodes, POPULATIONS, 2)
    episodes.values[:, :, 1] = [0.0004] * 11 + [0]
    features = build_inputs(episodes, scaling, POPULATIONS, InputSettings(relative=1)).features
    np.testing.assert_allclose(
        (features[0, :, 34] - features[0, :, 35]) * scaling.spread[:, 1], np.log(8), rtol=0.02
    )


def test_turns_show_the_fall_from_the_peak_even_when_the_newest_week_is_missing():
    episodes = DATA.training.episodes(12, DATA.training.origins[20:40])
    scaling = Scaling.fit(episodes, POPULATIONS, 2)
    episodes.values[:, :, 0] = 1e6 * 2.0 ** -np.abs(np.arange(12) - 7)
    episodes.values[0, :, 0, -1], episodes.values[:, :, 1] = np.nan, np.nan
    features = build_inputs(episodes, scaling, POPULATIONS, InputSettings(turns=True)).features
    fall, fall_everywhere, rising = (features[:2, 0, 58 + column] for column in (2, 7, 8))
    np.testing.assert_allclose([fall, fall_everywhere], np.log([[1 / 8, 1 / 16]] * 2), rtol=0.01)
    assert (rising == -1).all() and np.isfinite(features).all()


def test_a_steepened_episode_has_one_factor_on_all_its_growth_and_on_its_labels():
    fold = Fold(NetworkRecipe(), DATA)
    before = fold.reporting.final, fold.labels
    after = steepen(*before, fold.scale, 0.15, np.random.default_rng(0))
    old, new = (
        np.log(np.concatenate([episodes.values, labels.values], axis=-1)[20:60]).reshape(40, 12, -1)
        for episodes, labels in (before, after)
    )
    old, new = (np.diff(logs).reshape(40, -1) for logs in (old, new))
    factors = (old * new).sum(axis=1) / (old * old).sum(axis=1)
    np.testing.assert_allclose(new, factors[:, None] * old, atol=1e-4)
    assert np.log(factors).std() == pytest.approx(0.15, rel=0.3)


@given(st.lists(st.booleans(), min_size=12, max_size=12))
def test_multiscale_features_are_least_squares_fits_of_the_observed_weeks(seen):
    episodes, seen = DATA.training.episodes(12, DATA.training.origins[20:40]), np.array(seen)
    scaling = Scaling.fit(episodes, POPULATIONS, 2)
    episodes.values[..., ~seen] = np.nan
    features = build_inputs(episodes, scaling, POPULATIONS, InputSettings(multiscale=True)).features[0, 0]
    t, x = np.flatnonzero(seen), features[:12][seen]
    mean = x.mean() if len(t) else 0
    slope = np.polyfit(t, x, 1)[0] if len(t) > 1 else 0
    curve = 2 * np.polyfit(t, x, 2)[0] if len(t) > 2 else 0
    np.testing.assert_allclose(
        features[70:76], [mean, slope, curve, seen.mean(), len(t) > 1, len(t) > 2], atol=1e-5
    )
    assert np.isfinite(features).all()


def test_loss_weights_nest_by_season_signal_and_place():
    panel = training_data().training.final
    panel.values[:52, :, 1] = np.nan
    scale = loss_scale(panel)
    weights = (
        Labels.cut(panel, panel.weeks, scale, LossSettings(reconstruction=0.1)).native_weight
        * scale[..., None]
    )
    future = weights[..., 4:]
    assert (future.sum(), weights[..., :4].sum()) == pytest.approx((1, 0.1), rel=1e-5)
    assert future[:, :, 1].sum() == pytest.approx(1 / 2 * 1 / 3, rel=1e-5)
    np.testing.assert_allclose(future.sum(axis=(0, 2, 3)), [0.16] * 5 + [0.2], rtol=1e-5)
