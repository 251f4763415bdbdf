import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor

from tapestry_ops.members.neural.reporting.histories import Nowcasters, Reporting
from tapestry_ops.members.neural.reporting.nowcaster import Nowcaster, Pairs
from tapestry_ops.members.neural.reporting.regressors import fit_trees, predict
from tapestry_ops.members.neural.reporting.settings import ErrorSettings, NowcasterSettings
from tests.made_up import training_data


@pytest.fixture
def pairs():
    vintages = training_data().training
    final = vintages.episodes(12)
    return Pairs(vintages.as_reported(final), final.values)


def test_stored_trees_predict_as_scikit_learn_does():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(900, 5)).astype(np.float32)
    y = x[:, 0] * x[:, 1] + 3
    x[rng.random(x.shape) < 0.2] = np.nan
    model = HistGradientBoostingRegressor(max_iter=30, early_stopping=False).fit(x[:600], y[:600])
    np.testing.assert_allclose(predict(fit_trees(x[:600], y[:600], max_iter=30), x), model.predict(x))


def test_correction_removes_most_of_a_steady_shortfall(pairs):
    corrected = Nowcaster.fit(pairs, NowcasterSettings(weeks=1)).correct(pairs.reported).values
    before, after = (
        np.abs(np.log(v / pairs.truth))[:, :, 0, -1].mean() for v in (pairs.reported.values, corrected)
    )
    assert after < 0.4 * before
    np.testing.assert_array_equal(corrected[..., :-1], pairs.reported.values[..., :-1])
    np.testing.assert_array_equal(corrected[:, :, 1], pairs.reported.values[:, :, 1])


def test_under_thirty_pairs_give_no_correction(pairs):
    few = pairs.without_days(pairs.reported.days[4:, -1])
    corrected = Nowcaster.fit(few, NowcasterSettings(weeks=1)).correct(pairs.reported)
    np.testing.assert_array_equal(corrected.values, pairs.reported.values)


def test_a_final_value_fills_a_real_pairs_features_and_is_no_pair_itself():
    data = training_data()
    data.donors.reports[:, :, 1] = data.donors.reports[-5, :, 0, -1] = np.nan
    reporting = Reporting(
        data.training.episodes(12), data.training, data.donors, ErrorSettings(), NowcasterSettings()
    )
    pairs, final = reporting.nowcasters(None).pairs, data.donors.episodes(12).values
    np.testing.assert_array_equal(pairs.reported.values[:, :, 1], final[:, :, 1])
    np.testing.assert_array_equal(pairs.reported.values[-5, :, 0, -1], final[-5, :, 0, -1])
    assert np.isnan(pairs.truth[:, :, 1]).all()
    assert np.isnan(pairs.truth[-6:, 0, 0, -1]).tolist() == [False, True, False, False, False, False]


def test_cross_fitting_never_sees_an_episodes_own_labels(pairs):
    def corrected(truth):
        nowcasters = Nowcasters(Pairs(pairs.reported, truth), NowcasterSettings(), pairs.reported)
        return nowcasters.cross_correct(pairs.reported)

    its_weeks = np.isin(pairs.reported.days, pairs.reported.days[50])[:, None, None]
    honest, tampered = corrected(pairs.truth), corrected(np.where(its_weeks, 3 * pairs.truth, pairs.truth))
    np.testing.assert_array_equal(honest[50], tampered[50])
    assert not np.array_equal(honest, tampered, equal_nan=True)
