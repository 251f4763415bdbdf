import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tapestry_ops.core.quantiles import (
    LEVELS,
    MEDIAN,
    average,
    mixture,
    quantiles_of,
    round_half_up,
    stretch_tails,
    widen,
    widen_for_doubt,
)

seeds, sizes = st.integers(0, 2**32), st.integers(1, 12)


def members(seed, count):
    rng = np.random.default_rng(seed)
    return np.sort(rng.gamma(2, rng.uniform(1, 100, (count, 3, 1)), (count, 3, 23)), axis=-1)


@given(seeds, sizes)
def test_the_mixture_pools_each_members_quantile_function(seed, count):
    quantiles, grid = members(seed, count), (np.arange(256) + 0.5) / 256
    pools = [[np.interp(grid, LEVELS, member) for member in task] for task in quantiles.swapaxes(0, 1)]
    np.testing.assert_allclose(mixture(quantiles), [np.quantile(pool, LEVELS) for pool in pools])


@given(seeds, sizes)
def test_the_mixture_is_ordered_bounded_and_blind_to_member_order(seed, count):
    quantiles = members(seed, count)
    mixed = mixture(quantiles)
    assert (np.diff(mixed) >= 0).all()
    assert (mixed[:, 0] >= quantiles.min(axis=(0, 2)) - 1e-9).all() and (
        mixed[:, -1] <= quantiles.max(axis=(0, 2)) + 1e-9
    ).all()
    np.testing.assert_allclose(mixed, mixture(quantiles[::-1]), rtol=1e-12)
    np.testing.assert_allclose(mixture(3 * quantiles + 7), 3 * mixed + 7)


def test_mixing_keeps_a_disagreement_that_averaging_hides():
    certain = np.array([np.full(23, 10.0), np.full(23, 30.0)])
    assert set(average(certain)) == {20}
    assert mixture(certain).tolist() == [10] * 11 + [20] + [30] * 11


@given(seeds, st.integers(2, 600))
def test_quantiles_of_draws_match_numpy(seed, count):
    draws = np.random.default_rng(seed).normal(size=(2, count))
    np.testing.assert_allclose(quantiles_of(draws), np.quantile(draws, LEVELS, axis=-1).T, atol=1e-12)


@given(seeds, st.floats(0.5, 4))
def test_widening_keeps_the_median_the_order_and_the_sign(seed, factor):
    quantiles = members(seed, 1)[0]
    wider = widen(quantiles, np.full(3, factor))
    np.testing.assert_allclose(wider[:, MEDIAN], quantiles[:, MEDIAN])
    np.testing.assert_allclose(
        wider[:, -1] - wider[:, MEDIAN], factor * (quantiles[:, -1] - quantiles[:, MEDIAN])
    )
    assert (np.diff(wider) >= 0).all() and (wider >= 0).all()


def test_halves_round_up():
    assert round_half_up(np.array([0.5, 1.5, 2.5, 2.49])).tolist() == [1, 2, 3, 2]


@given(seeds, st.floats(0.01, 2))
def test_stretching_the_tails_leaves_the_middle_half_alone(seed, amount):
    quantiles = members(seed, 1)[0]
    stretched = stretch_tails(quantiles, amount)
    np.testing.assert_allclose(stretched[:, 6:17], quantiles[:, 6:17])
    assert (stretched[:, :6] < quantiles[:, :6]).all() and (stretched[:, 17:] > quantiles[:, 17:]).all()
    assert (np.diff(stretched) >= 0).all() and (stretched >= 0).all()


@given(seeds, st.floats(1.01, 4))
def test_doubt_widens_both_sides_and_never_reaches_zero(seed, factor):
    quantiles = members(seed, 1)[0]
    wider = widen_for_doubt(quantiles, np.array([factor, factor, 1]))
    assert (np.sign(wider[:2] - quantiles[:2]) == np.sign(np.arange(23) - MEDIAN)).all()
    assert (np.diff(wider) >= 0).all() and (wider > 0).all()
    np.testing.assert_array_equal(wider[2], quantiles[2])


def test_a_weight_counts_like_repeating_a_member_and_a_missing_member_is_skipped():
    members = np.sort(np.random.default_rng(0).gamma(2, [[[5]], [[50]]], (2, 3, 23)))
    for combine in (mixture, average):
        weighted = combine(members, np.array([2.0, 1.0]))
        assert weighted == pytest.approx(combine(members[[0, 0, 1]]), rel=0.03, abs=0.2)  # Half a grid step.
        holed = members.copy()
        holed[0, 0] = holed[:, 1] = np.nan
        mixed = combine(holed, np.array([2.0, 1.0]))
        assert mixed[0, 1:-1] == pytest.approx(members[1, 0, 1:-1], rel=0.03)
        assert np.isnan(mixed[1]).all() and (mixed[2] == weighted[2]).all()
