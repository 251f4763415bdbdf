from datetime import date

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tapestry_ops.core.panel import Panel
from tapestry_ops.core.quantiles import MEDIAN
from tapestry_ops.core.signals import signals_of
from tapestry_ops.members.baseline import flat_quantiles
from tapestry_ops.prepare.corrections import Corrections
from tapestry_ops.prepare.late_weeks import extend, released_part
from tapestry_ops.prepare.screening import Screened
from tests.weekly.world import ADMISSIONS, ED


def epidemic(late, growth=0.0, noise=0.0, seed=0):
    shape = np.exp(growth * np.arange(-59 + late, late + 1).clip(min=-6))[:, None, None]
    values = shape * np.exp(np.random.default_rng(seed).normal(0, noise, (60, 3, 2))) * [1000, 0.02]
    values[..., 0], values[..., 1] = values[..., 0].round(), values[..., 1].round(4)
    values[60 - late :] = np.nan
    return Panel(date(2025, 1, 4), ("01", "02", "US"), (ADMISSIONS, ED), values)


def unscreened(panel):
    return Screened(panel, (), np.ones((3, 2)))


@given(st.integers(1, 3), st.sampled_from([-0.3, 0.3]))
def test_late_weeks_follow_the_trend_ever_more_slowly_and_widen(late, growth):
    panel = epidemic(late, growth)
    extended = extend(unscreened(released_part(panel)), panel, Corrections())
    steps = np.diff(np.log(extended.panel.values[-late - 2 :]), axis=0) * np.sign(growth)
    assert (steps > 0).all()
    assert (np.diff(steps, axis=0) < 0).all()
    assert np.array_equal(extended.panel.values[:-late], panel.values[:-late])
    assert extended.widening == pytest.approx(1 + 0.4 * late)


@pytest.mark.parametrize("late", [0, 4])
def test_fresh_and_very_old_data_are_left_alone(late):
    panel = epidemic(late)
    screened = unscreened(released_part(panel))
    assert extend(screened, panel, Corrections()) is screened


@given(st.integers(0, 25), st.integers(0, 1000))
def test_the_baseline_is_ordered_and_centred_on_the_newest_report(late, seed):
    panel = epidemic(late, noise=0.3, seed=seed)
    panel.values[:, 1, 1] = np.nan
    quantiles = flat_quantiles(panel, signals_of("flu"))
    assert (np.diff(quantiles) >= 0).all()
    assert (quantiles[..., 0] < quantiles[..., -1]).all()
    assert quantiles[0, :, 0, MEDIAN] == pytest.approx(panel.values[-late - 1, 0])
    assert quantiles[1, 1, 0, MEDIAN] > 0.005, "a state without ED takes the others'"


def test_a_single_week_of_ed_borrows_the_spread_of_admissions():
    panel = epidemic(0, noise=0.3)
    panel.values[:-1, :, 1] = np.nan
    low, median, high = flat_quantiles(panel, signals_of("flu"))[0, 1, 0, [0, MEDIAN, -1]]
    assert 0 < low < median < high
    assert median == pytest.approx(panel.values[-1, 0, 1])
