import re
from datetime import date

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tapestry_ops.core.quantiles import LEVELS
from tapestry_ops.report.charts import Axis, Chart, highest, interval

TEN = Axis(0, 10, {})


def test_a_missing_week_leaves_a_gap_and_rows_are_drawn_apart():
    chart = Chart("", TEN, TEN)
    chart.line("a", [0, 1, 2, 3, 4], [0, 5, np.nan, 10, 10])
    chart.band("b", [[0, 1], [2, 3]], [[1, 1], [2, 2]], [[3, 3], [4, 4]])
    chart.dots("c", [0, 1], [np.nan, np.nan])
    assert chart.marks == [
        ("a", "M0,1000 100,500M300,0 400,0"),
        ("b", "M0,900 100,900 100,700 0,700zM200,800 300,800 300,600 200,600z"),
    ]


def test_intervals_are_central():
    assert np.allclose(
        [interval(LEVELS, w) for w in (50, 80, 95)], [(0.25, 0.75), (0.1, 0.9), (0.025, 0.975)]
    )


def test_the_highest_of_nothing_is_zero():
    assert highest([np.nan], []) == 0


@given(st.floats(0, 1e7), st.sampled_from([1.0, 0.0001]))
def test_an_axis_holds_its_data_under_a_few_round_labels(units, unit):
    axis = Axis.up_to(units * unit, lambda value: f"{value / unit:.10g}", unit)
    assert 0 < axis.share(0) <= axis.share(units * unit) < 1
    assert 3 <= len(axis.ticks) <= 6
    assert all(re.fullmatch(r"\d{1,2}0*", text) and 0 < at <= 100 for at, text in axis.ticks)


def test_the_reference_date_is_labelled():
    labels = Axis.of_weeks(date(2026, 1, 10), -12, 3).labels
    assert labels == {-12: "Oct 18", -8: "Nov 15", -4: "Dec 13", 0: "Jan 10"}
