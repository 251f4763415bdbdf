"""Real faults in the CDC's releases, screened as they stood on the Wednesday."""

import io
import subprocess
from datetime import date, timedelta
from functools import cache

import numpy as np
import pandas as pd
import pytest

from tapestry_ops.core.locations import STATES_AND_US
from tapestry_ops.core.panel import Panel
from tapestry_ops.core.signals import signals_of
from tapestry_ops.core.weeks import WEEK, weeks_between
from tapestry_ops.prepare.screening import screen
from tapestry_ops.prepare.screening.flags import EVERYWHERE

ADMISSIONS, ED = 0, 1


@cache
def released(folder, disease, week):
    """The newest NHSN and NSSP releases on the Wednesday after `week`."""
    weeks, grids = weeks_between(week - 59 * WEEK, week), []
    for signal, name in zip(signals_of(disease), ("nhsn", "nssp"), strict=True):
        recent = [("as_of", ">", week - WEEK), ("as_of", "<=", week + timedelta(days=4))]
        rows = pd.read_parquet(
            folder / f"releases/{name}.parquet", filters=[("target", "=", signal.name), *recent]
        )
        rows = rows[rows["as_of"] == rows["as_of"].max()]
        grid = rows.pivot(index="target_end_date", columns="location", values="observation")
        grids.append(grid.reindex(index=weeks, columns=STATES_AND_US).to_numpy(float))
    return Panel(weeks[0], STATES_AND_US, tuple(s.name for s in signals_of(disease)), np.stack(grids, -1))


@pytest.mark.parametrize(
    ("disease", "week", "location", "signal", "kind", "final"),
    [
        ("flu", date(2026, 2, 14), "01", ADMISSIONS, "partial", 437),
        ("flu", date(2026, 1, 24), "01", ADMISSIONS, "partial", 250),
        ("flu", date(2026, 2, 14), "11", ED, "false zero", 0.0086),
        ("flu", date(2026, 1, 3), "56", ED, "absent", 0.0682),
        ("covid", date(2026, 2, 14), "01", ADMISSIONS, "partial", 134),
        ("rsv", date(2026, 2, 14), "01", ADMISSIONS, "partial", 72),
        ("rsv", date(2026, 2, 14), "11", ED, "false zero", 0.0033),
    ],
)
def test_a_real_fault_is_repaired_within_a_factor_of_two(
    real_data, disease, week, location, signal, kind, final
):
    panel = released(real_data, disease, week)
    (flag,) = (f for f in screen(panel).flags if (f.location, f.series) == (location, panel.series[signal]))
    assert (flag.kind, flag.week) == (kind, week)
    assert final / 2 < flag.used < final * 2


def test_the_real_surge_of_december_2025_passes(real_data):
    for week in (date(2025, 12, 13), date(2025, 12, 20)):
        panel = released(real_data, "flu", week)
        screened, is_report = screen(panel), panel.values[-1] > 0
        assert np.array_equal(screened.panel.values[-1, is_report], panel.values[-1, is_report])
        assert [flag.message for flag in screened.flags if flag.kind in ("spike", *EVERYWHERE[1:])] == []


def flusight_admissions(hub, commit, week):
    """The admissions alone, as one commit of the hub had them."""
    path = "target-data/target-hospital-admissions.csv"
    found = subprocess.check_output(
        ["git", "-C", hub, "log", "-1", "--format=%H", f"--grep={commit}", "--", path]
    )
    content = subprocess.check_output(["git", "-C", hub, "show", f"{found.decode().strip()}:{path}"])
    rows = pd.read_csv(io.BytesIO(content), dtype={"location": str})
    weeks = weeks_between(week - 59 * WEEK, week)
    grid = rows.pivot(index="date", columns="location", values="value")
    values = grid.reindex(index=list(map(str, weeks)), columns=STATES_AND_US).to_numpy(float)
    return Panel(weeks[0], STATES_AND_US, ("wk inc flu hosp",), values[..., None])


def test_pennsylvanias_729_of_111_is_caught_without_ed(real_hubs):
    panel = flusight_admissions(real_hubs["flusight"], "61326aaf", date(2024, 11, 16))
    (flag,) = (flag for flag in screen(panel).flags if (flag.location, flag.week) == ("42", panel.last_week))
    assert (flag.kind, flag.reported) == ("spike", 729)
    assert 111 / 2 < flag.used < 111 * 2


def test_two_states_that_lacked_the_newest_week_are_estimated_and_widened(real_hubs):
    panel = flusight_admissions(real_hubs["flusight"], "03fff5f9", date(2026, 2, 28))
    missing = np.isnan(panel.values[-1, :, ADMISSIONS])
    screened = screen(panel)
    assert missing.sum() == sum(flag.kind == "missing" for flag in screened.flags) == 2
    assert screened.panel.values[-1, missing, ADMISSIONS] == pytest.approx([215, 151], rel=0.5)
    assert screened.panel.values[-1, -1] == panel.values[-1, -1], "the US total already held both"
    assert (screened.widening[missing] > 1).all()


def test_a_zero_in_a_quiet_week_stands_even_where_the_feed_is_down(real_data):
    """Wyoming's RSV share in that week proved to be 0.03%. An estimate would have been no nearer."""
    panel = released(real_data, "rsv", date(2025, 11, 22))
    wyoming = panel.locations.index("56")
    assert panel.values[-1, wyoming, ED] == screen(panel).panel.values[-1, wyoming, ED] == 0
