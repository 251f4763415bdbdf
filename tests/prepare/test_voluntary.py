from datetime import date

import numpy as np
import pytest

from tapestry_ops.core.panel import Panel
from tapestry_ops.core.signals import signals_of
from tapestry_ops.prepare.voluntary import replace_voluntary


def history(disease, last_week=date(2025, 7, 26)):
    """Steady epidemics, of which hospitals reported a twentieth while they could choose."""
    names = tuple(signal.name for signal in signals_of(disease))
    panel = Panel(date(2023, 8, 5), ("01", "02"), names, np.ones((104, 2, 2)) * [[4000, 0.01], [8000, 0.01]])
    start = date.min if disease == "rsv" else date(2024, 5, 1)
    panel.values[[start <= week < date(2024, 11, 1) for week in panel.weeks], :, 0] /= 20
    return panel.between(panel.first_week, last_week)


@pytest.mark.parametrize("disease", ["flu", "covid", "rsv"])
def test_the_leap_of_november_2024_goes_and_nothing_else_changes(disease):
    before = history(disease)
    after, was_whole = replace_voluntary(before).values, before.values[:, 0, 0] == 4000
    np.testing.assert_allclose(after[..., 0], [[4000, 8000]] * 104, rtol=0.06)
    np.testing.assert_array_equal(after[was_whole], before.values[was_whole])
    np.testing.assert_array_equal(after[..., 1], before.values[..., 1])


def test_without_ed_voluntary_reports_are_missing():
    before = history("flu")
    before.values[:, 0, 1] = np.nan
    assert np.isnan(replace_voluntary(before).values[..., 0]).sum(axis=0).tolist() == [26, 0]


def test_a_history_of_voluntary_reports_alone_is_kept():
    before = history("rsv", date(2024, 7, 27))
    np.testing.assert_array_equal(replace_voluntary(before).values, before.values)
