import numpy as np
import pytest

from tapestry_ops.members.neural.reporting.errors import ErrorSource
from tapestry_ops.members.neural.reporting.faults import mask_at_random
from tapestry_ops.members.neural.reporting.settings import ErrorSettings
from tests.made_up import FIRST_REPORT, training_data


def draw(data, seed=0, **settings):
    final = data.training.episodes(12)
    source = ErrorSource(final, data.training, data.donors, ErrorSettings(**settings))
    return final.values, source.draw(np.random.default_rng(seed)).values


@pytest.mark.parametrize("synchronised", [False, True])
def test_each_location_borrows_its_own_errors_and_only_for_the_weeks_that_had_them(synchronised):
    final, reported = draw(training_data(), synchronised=synchronised)
    shares = reported[..., 0, -1].sum(axis=0) / final[..., 0, -1].sum(axis=0)
    np.testing.assert_allclose(shares, FIRST_REPORT, atol=0.03)
    np.testing.assert_array_equal(reported[..., :-1], final[..., :-1])
    np.testing.assert_array_equal(reported[:, :, 1], final[:, :, 1])


def test_strength_scales_the_log_error():
    final, doubled = draw(training_data(), strength=2)
    busy = final[:, 0, 0, -1] > 200
    assert np.median(doubled[busy, 0, 0, -1] / final[busy, 0, 0, -1]) == pytest.approx(0.7**2, abs=0.03)


@pytest.mark.parametrize(("donors", "has_errors"), [(7, False), (8, True)])
def test_errors_need_eight_donors(donors, has_errors):
    data = training_data()
    data.donors.reports[: len(data.donors.reports) - donors] = np.nan
    final, reported = draw(data)
    assert np.array_equal(final, reported, equal_nan=True) != has_errors


def test_an_episode_never_borrows_from_itself():
    data = training_data()
    data.donors.reports[80, :, 0, -1] = 0
    for seed in range(20):
        final, reported = draw(data, seed)
        assert (reported[80, :, 0, -1] > 0.5 * final[80, :, 0, -1]).all()


def test_unreported_cells_are_copied_only_when_asked():
    data = training_data()
    data.donors.reports[:, 1, 0, -1] = np.nan
    final, plain = draw(data)
    np.testing.assert_array_equal(plain[:, 1], final[:, 1])
    assert np.isnan(draw(data, copy_missing=True)[1][:, :, 0, -1]).all(axis=0).tolist() == [0, 1, 0, 0, 0, 0]


def test_masking_has_three_kinds_in_the_stated_shares():
    lost = np.isnan(mask_at_random(np.ones((4000, 5, 2, 12)), 0.5, np.random.default_rng(0))).sum(
        axis=(1, 2, 3)
    )
    shares = [np.isin(lost, cells).mean() for cells in ([0], [5, 10], [1, 2, 3], [60])]
    np.testing.assert_allclose(shares, [0.5, 0.25, 0.15, 0.1], atol=0.025)
