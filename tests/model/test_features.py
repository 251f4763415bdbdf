import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tapestry_ops.ensemble.spec import load_ensemble
from tapestry_ops.model.features import build_inputs, feature_count
from tapestry_ops.model.labels import Labels, loss_scale
from tapestry_ops.model.scaling import Scaling, to_native
from tapestry_ops.model.settings import InputSettings, LossSettings
from tests.made_up import POPULATIONS, training_data

DATA = training_data()


def test_the_input_widths_are_the_published_ones():
    recipes = load_ensemble("system1").recipes | load_ensemble("system2").recipes
    names = ["A", "B", "B5_confirmed_candidate_1", "B5_confirmed_candidate_2"]
    assert [feature_count(recipes[name].inputs, 2) for name in names] == [69, 63, 115, 99]


@pytest.mark.parametrize("root", [2, 4])
def test_a_zero_residual_gives_the_newest_observed_value(root):
    episodes = DATA.training.episodes(12)
    expected = episodes.values[20:, ..., -2].copy()
    scaling = Scaling.fit(episodes, POPULATIONS, root)
    episodes.values[..., -1] = np.nan
    anchors = torch.from_numpy(
        build_inputs(episodes, scaling, POPULATIONS, InputSettings(count_root=root)).anchors
    )
    np.testing.assert_allclose(to_native(torch.zeros(1), anchors, root)[20:, ..., 0], expected, rtol=1e-4)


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
