from datetime import date

import numpy as np
import pytest

from tapestry_ops.core.panel import Panel
from tapestry_ops.prepare.chain_ladder import ROUNDS, expected_revisions, revise
from tests.made_up import SIGNALS

LOCATIONS = ("01", "02", "US")


def report(first_shares=(0.8, 0.8), weeks=4):
    """Every week ends at 10,000 admissions a state. Its second report has 95% of that."""
    values = np.ones((weeks, 3, 2)) * [10_000, 0.05]
    values[-2, :, 0] *= 0.95
    values[-1, :2, 0] *= first_shares
    values[:, 2, 0] = values[:, :2, 0].sum(axis=1)
    return Panel(date(2026, 1, 3), LOCATIONS, SIGNALS, values)


def test_a_steady_shortfall_is_made_good():
    revised = revise(report(), report(), expected_revisions([report()] * (ROUNDS + 1)))
    np.testing.assert_allclose(revised[SIGNALS[0]], [[10_000, 10_000, 20_000]] * 4, rtol=0.01)
    np.testing.assert_array_equal(revised[SIGNALS[1]], report()[SIGNALS[1]])


def test_half_of_a_steady_ed_revision_is_expected_again():
    short = report()
    short.values[-1, :, 1] *= 0.9
    np.testing.assert_allclose(
        expected_revisions([short] * (ROUNDS + 1))[-1, :, 1], -np.log(0.9) / 2, rtol=0.06
    )


def test_each_state_keeps_most_of_its_own_habit():
    late, prompt, _ = np.exp(expected_revisions([report((0.7, 0.95))] * (ROUNDS + 1))[-1, :, 0])
    assert (late, prompt) == pytest.approx((1 / 0.7, 1 / 0.95), rel=0.04)


def test_one_partial_report_does_not_become_a_habit():
    rounds = [report()] * 5 + [report((0.01, 0.8))] + [report()] * 5
    assert np.exp(expected_revisions(rounds)[-1, 0, 0]) == pytest.approx(1 / 0.8, rel=0.02)


def test_without_earlier_rounds_nothing_is_revised():
    nothing = report().with_values(np.full((4, 3, 2), np.nan))
    assert not expected_revisions([nothing] * ROUNDS + [report()]).any()


def test_a_replaced_value_is_left_alone_and_an_estimate_follows_its_source():
    reported, screened = report(), report()
    reported.values[-1, :2, 0] = 5, np.nan
    revised = revise(screened, reported, expected_revisions([report()] * (ROUNDS + 1)))
    np.testing.assert_allclose(revised.values[-1, :2, 0], [8_000, 8_000 / 0.95], rtol=0.005)
