import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tapestry_ops.core.quantiles import LEVELS, MEDIAN, round_half_up
from tapestry_ops.prepare.doubt import cover_both, with_width

FORECAST = np.interp(LEVELS, [0, 1], [50, 150])


def test_a_doubted_reading_takes_its_share_of_the_tail_and_leaves_the_median():
    ratios, chances = np.array([5, 0.2, 5]), np.array([0.2, 0.2, 0])
    high, low, sure = cover_both(np.tile(FORECAST, (3, 1)), LEVELS, ratios, chances)
    assert high[LEVELS == 0.9] == pytest.approx(504, rel=0.01)
    assert low[LEVELS == 0.1] == pytest.approx(19.2, rel=0.01)
    assert high[MEDIAN] == low[MEDIAN] == 100
    assert np.array_equal(sure, FORECAST)


@given(st.integers(0, 2**32), st.sampled_from([0, 0.5, 3, 1000]), st.floats(0.01, 100), st.floats(0, 0.3))
def test_quantiles_stay_ordered_and_no_interval_is_a_point(seed, size, ratio, chance):
    quantiles = np.sort(size * np.random.default_rng(seed).random((4, len(LEVELS))))
    covered = cover_both(quantiles, LEVELS, np.array(ratio), np.array(chance))
    counts = round_half_up(with_width(covered, LEVELS))
    assert (np.diff(counts) >= 0).all() and (counts >= 0).all()
    assert (counts[:, LEVELS == 0.75] > counts[:, LEVELS == 0.25]).all()
