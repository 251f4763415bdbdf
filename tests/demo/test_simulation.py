import subprocess
from datetime import date

import numpy as np
import pandas as pd
import pytest

from tapestry_ops.core.errors import UsageError
from tapestry_ops.core.locations import US
from tapestry_ops.core.weeks import WEEK, usual_deadline
from tapestry_ops.data.archive import Archive
from tapestry_ops.data.feeds.fluview import fluview_releases
from tapestry_ops.data.hub_feed import fetch_hub
from tapestry_ops.demo.simulation import simulate_hub
from tapestry_ops.hub.config import HubConfig
from tapestry_ops.hub.repository import HubRepository
from tapestry_ops.hub.validation import validate

FEW = ("01", "06", "56", US)


@pytest.fixture(scope="module", params=["flu", "rsv"])
def hub(request, tmp_path_factory):
    return simulate_hub(tmp_path_factory.mktemp("simulated") / "hub", disease=request.param, locations=FEW)


def commits(hub):
    return subprocess.check_output(["git", "-C", hub.path, "rev-list", "--reverse", "main"]).split()


def test_releases_are_fetched_and_fill_in_to_the_truth(hub, tmp_path):
    archive = Archive(tmp_path / "archive")
    fetch_hub(HubRepository(str(hub.path), tmp_path / "cache", offline=True), archive)
    history = archive.history(hub.truth.series)
    assert len(history.releases(hub.truth.series[0])) == 75

    truth = hub.truth.between(hub.truth.first_week, hub.last_round)
    known = history.as_of(usual_deadline(hub.last_round), truth.first_week, truth.last_week, FEW).values
    assert np.isnan(known[-1]).all()
    assert 0.8 < known[-2, -1, 0] / truth.values[-2, -1, 0] < 0.98
    assert np.allclose(known[:-7], truth.values[:-7])


def test_the_hub_says_it_is_simulated_and_stops_on_the_rise(hub):
    config = HubConfig.load(hub.path)
    assert config.name.startswith("Simulated")
    assert hub.last_round == date(2026, 1, 10) and hub.last_round in config.reference_dates
    nation = hub.truth.between(hub.last_round - 3 * WEEK, hub.last_round).values[:, -1, 0]
    assert (np.diff(nation) > 0).all()


def test_the_hub_has_forecasts_for_every_closed_round_in_season(hub):
    for model in hub.path.glob("model-output/*"):
        files = sorted(model.iterdir())
        assert (len(files), files[-1].name[:10]) == (47, "2026-01-03")
        assert len(pd.read_parquet(files[-1])) == len(FEW) * 2 * 4 * 23
        checks = validate(files[-1], ignore_window=True, strict=True)
        assert checks and [check for check in checks if check.status in ("fail", "warn")] == []
    assert len(list(hub.path.glob("model-output/*"))) == 2


def test_fluview_is_read_like_the_real_exports(hub, tmp_path):
    for release in fluview_releases(hub.fluview, tmp_path, offline=True):
        assert set(release.table["location"]) == set(FEW)
        assert len(release.table) > 200 * len(FEW)
        assert release.table["week"].max().date() < release.published.date()


def test_a_seed_gives_one_history_wherever_it_stops(tmp_path):
    def build(name, **options):
        return commits(simulate_hub(tmp_path / name, seasons=2, locations=FEW, **options))

    early = build("early", until=date(2024, 11, 6))
    assert early == build("later", until=date(2024, 12, 4))[: len(early)]
    assert early[-1] != build("other", until=date(2024, 11, 6), seed=1)[-1]


def test_a_folder_in_use_is_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(UsageError, match="already exists"):
        simulate_hub(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
