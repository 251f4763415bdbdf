"""System4 on steady growth that its own simulator did not make. This shows caution, and not accuracy."""

import shutil
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
import time_machine

from tapestry_ops.core.locations import LOCATIONS
from tapestry_ops.core.quantiles import MEDIAN
from tapestry_ops.core.signals import signals_of
from tapestry_ops.core.weeks import WEEK, deadline_on, saturday_of, weeks_between
from tapestry_ops.data.imports import read_releases
from tapestry_ops.data.release import Release
from tapestry_ops.engine.forecaster import Forecaster
from tapestry_ops.workspace.create import create_workspace
from tapestry_ops.workspace.fetch import fetch
from tapestry_ops.workspace.models import find_ensemble
from tapestry_ops.workspace.workspace import Workspace

pytestmark = pytest.mark.slow
LAST_REAL_WEEK = date(2026, 6, 27)


@pytest.fixture(scope="module")
def _fetched(real_data, real_hubs, tmp_path_factory):
    root = tmp_path_factory.mktemp("steady")
    create_workspace(root, "Test", [real_hubs["flusight"]])
    settings = root / "tapestry.toml"
    settings.write_text(f'fluview = "{real_data / "fluview"}"\n{settings.read_text()}')
    fetch(Workspace.open(root))
    (root / "bundles").mkdir()
    return root


@pytest.fixture
def workspace(_fetched, tmp_path):
    root = shutil.copytree(_fetched, tmp_path / "copy", ignore=shutil.ignore_patterns("bundles"))
    (root / "bundles").symlink_to(_fetched / "bundles")
    return Workspace.open(root)


def over_the_line(workspace, day, line):
    """The admissions quantiles as multiples of `line[location, horizon]`."""
    forecaster = Forecaster(
        workspace, workspace.hub("flusight"), find_ensemble(workspace, "system4"), [44, 45]
    )
    forecast = forecaster.predictor(forecaster.bundle(day)).forecast(forecaster.snapshot(day))
    return forecast.quantiles[-len(line) :, 0] / line[..., None]


def check(ratios, month):
    assert (ratios[:, :3, 1] < 1).all() and (ratios[:, :3, -2] > 1).all()
    if month != 12:
        assert ratios[:, 0, MEDIAN].max() <= 1.15 and ratios[:, 3, MEDIAN].max() <= 1.5


@pytest.mark.parametrize("growth", [1.1, 1.2, 1.35])
@pytest.mark.parametrize("month", range(1, 13))
@time_machine.travel(date(2027, 10, 1))
def test_ten_weeks_of_steady_growth_go_on(workspace, month, growth):
    day, rng = saturday_of(date(2026 + (month < 10), month, 12)), np.random.default_rng(month)
    weeks = weeks_between(LAST_REAL_WEEK + WEEK, day + 3 * WEEK)
    curve = growth ** np.maximum(np.arange(len(weeks)) - (len(weeks) - 15), 0)[:, None]
    releases, lines = [], []
    for signal in signals_of("flu"):
        quiet = workspace.archive.history([signal.name]).as_of(None, date(2026, 6, 6), weeks[0], LOCATIONS)
        lines.append(curve * pd.DataFrame(quiet[signal.name]).mean().clip(lower=signal.unit).to_numpy())
        values = rng.poisson(np.nan_to_num(lines[-1]) / signal.unit) * signal.unit + 0 * lines[-1]
        values[:, -1] = values[:, :-1].sum(axis=1) if signal.is_count else lines[-1][:, -1].round(4)
        for week, row in zip(weeks[:-4], values, strict=False):
            table = pd.DataFrame({"week": pd.Timestamp(week), "location": LOCATIONS, "value": row})
            releases.append(Release(signal.name, "import", deadline_on(week + timedelta(4)), "steady", table))
    assert not workspace.archive.add(releases).quarantined
    ratios = over_the_line(workspace, day, lines[0][-4:].T)
    check(ratios[-1:], month)
    check(np.median(ratios[:-1], axis=0, keepdims=True), month)


def test_a_summer_wave_is_not_expected_to_stop_at_once(workspace, real_data):
    workspace.archive.add(read_releases(real_data.parent / "faults" / "summer-wave.csv"))
    check(over_the_line(workspace, date(2026, 5, 23), 16161 * 1.7 ** np.arange(1, 5)[None]), month=5)
