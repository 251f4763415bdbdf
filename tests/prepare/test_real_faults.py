"""Faults in the real FluSight data, from the command to the file, with one small network."""

import gzip
import shutil
from datetime import UTC, date, datetime

import pandas as pd
import pytest
import time_machine

from benchmarks.damage import trials
from tapestry_ops.core.weeks import EASTERN
from tapestry_ops.engine.forecaster import Forecaster
from tapestry_ops.hub.submission import read_submission
from tapestry_ops.workspace.create import create_workspace
from tapestry_ops.workspace.fetch import fetch
from tapestry_ops.workspace.models import find_ensemble
from tapestry_ops.workspace.provenance import Provenance
from tapestry_ops.workspace.workspace import Workspace
from tests.weekly.world import ADMISSIONS, ED, SMALLEST, World, git

HEADER = "entered,location,signal,week,action,value,reason\n"
OUTPUTS = ["admissions", "ed", "horizon-minus-one", "peak-size"]


def create(root, hub):
    create_workspace(root, "Team", [hub])
    World(root, None).set("hubs.flusight.models", {"Small": {"ensemble": "small", "outputs": OUTPUTS}})
    (root / "ensembles").mkdir()
    (root / "ensembles/small.toml").write_text("puerto_rico = true\n" + SMALLEST)
    fetch(workspace := Workspace.open(root))
    return Forecaster(workspace, workspace.hub("flusight"), find_ensemble(workspace, "small"))


@pytest.fixture(scope="module")
def forecaster(real_hubs, tmp_path_factory):
    forecaster = create(tmp_path_factory.mktemp("real"), real_hubs["flusight"])
    for day in (date(2024, 11, 30), date(2026, 1, 17)):
        forecaster.bundle(day)
    return forecaster


class Result:
    def __init__(self, out):
        self.rows = read_submission(next(out.glob("model-output/*/*.csv")))
        self.provenance = Provenance.read(next(out.glob("provenance/*/*.json")))

    def at(self, location, horizon=0, target=ADMISSIONS):
        rows = self.rows[(self.rows.location == location) & (self.rows.target == target)]
        rows = rows if horizon is None else rows[rows.horizon == horizon]
        return dict(zip(rows.output_type_id.astype(float), rows.value, strict=True))

    def asks_about(self, subject):
        return any(message.startswith(subject) for message in self.provenance.needs_look)


@pytest.fixture
def faults(real_data):
    return real_data.parent / "faults"


@pytest.fixture
def forecast(forecaster, cli, tmp_path, monkeypatch):
    """Import any files into a private copy of the workspace, and forecast."""
    monkeypatch.chdir(shutil.copytree(forecaster.workspace.root, tmp_path / "workspace", symlinks=True))

    def forecast(day, *files):
        for arguments in (
            *(["import", file] for file in files),
            ["forecast", "--date", day, "--out", tmp_path],
        ):
            status, _, errors = cli(*arguments)
            assert status == 0, errors
        return Result(tmp_path)

    return forecast


def test_four_weeks_of_zeros_in_texas_are_an_outage(forecast, faults):
    result = forecast("2026-01-14", faults / "texas-zeros.csv")
    texas = result.at("48")
    assert 1000 < texas[0.5] < 5000 and texas[0.025] > 0
    assert result.asks_about("Texas flu admissions, 4 weeks")
    levels = result.rows.fillna({"horizon": 9}).astype({"output_type_id": float})
    wide = levels.pivot(index=["target", "location", "horizon"], columns="output_type_id", values="value")
    assert (wide[0.75] > wide[0.25]).all()


def test_a_nation_at_a_quarter_needs_a_look_and_does_not_collapse(forecast, faults):
    sound = forecast("2025-12-17")
    broken = forecast("2025-12-17", faults / "nation-at-a-quarter.csv")
    assert not sound.asks_about("All")
    assert broken.asks_about("All flu admissions") and broken.asks_about("All flu ED visits")
    for target in (ADMISSIONS, ED):
        assert broken.at("US", 0, target)[0.5] == pytest.approx(sound.at("US", 0, target)[0.5], rel=0.4)


def test_a_typo_four_weeks_back_is_not_the_peak(forecast, faults):
    result = forecast("2026-01-14", faults / "old-typo.csv")
    peak = result.at("01", None, "peak inc flu hosp")
    assert 400 < peak[0.01] < peak[0.5] < 1200
    assert 30_000 < result.at("US", None, "peak inc flu hosp")[0.5] < 60_000
    assert result.asks_about("Alabama flu admissions, week ending 2025-12-20")


def test_a_surge_that_may_be_real_is_covered_by_both_readings(forecast, faults):
    result = forecast("2025-12-10", faults / "real-surge.csv")
    for horizon in (-1, 0):
        alabama = result.at("01", horizon)
        assert alabama[0.1] < 100 and alabama[0.9] > 280
    assert result.asks_about("Alabama flu admissions")


def test_puerto_ricos_real_rise_of_november_2024_is_covered(forecast):
    puerto_rico = forecast("2024-12-04").at("72")
    assert puerto_rico[0.025] < 100 and puerto_rico[0.975] > 457


def test_ohios_admissions_that_parted_from_its_ed_visits_are_doubted(forecast):
    result = forecast("2024-11-27")
    assert result.at("39")[0.05] < 2 * 55, "the truth was 55"
    assert result.asks_about("Ohio flu admissions")


def test_one_early_state_does_not_move_the_nation(forecaster, real_hubs, faults, cli, tmp_path, monkeypatch):
    hub, root = tmp_path / "hub", tmp_path / "workspace"
    git(tmp_path, "clone", "-q", "--shared", real_hubs["flusight"], hub)
    git(
        hub,
        "reset",
        "-q",
        "--hard",
        git(hub, "rev-list", "-1", "--first-parent", "--before=2026-01-13", "HEAD"),
    )
    root.mkdir()
    monkeypatch.chdir(root)
    with time_machine.travel(datetime(2026, 1, 14, 19, 30, tzinfo=EASTERN).astimezone(UTC)):
        shutil.copytree(forecaster.workspace.bundles, create(root, hub).workspace.bundles, dirs_exist_ok=True)
        medians = []
        for arguments in (["status"], ["import", faults / "one-state-first.csv"]):
            cli(*arguments)
            assert cli("forecast", "--allow-stale")[0] == 0
            medians.append(Result(root / "submissions/flusight").at("US")[0.5])
        assert "import" in {
            release.source for release in Result(root / "submissions/flusight").provenance.releases
        }
        assert medians[1] == pytest.approx(medians[0], rel=0.03)

        for entered in ("2026-01-15", "2027-01-14"):
            (root / "corrections.csv").write_text(f"{HEADER}{entered},PA,flu admissions,2026-01-10,set,1420,")
            status, _, errors = cli("forecast", "--allow-stale")
            assert status == 1 and f"line 2: entered {entered} is in the future" in errors


def test_corrections_are_used_as_meant_or_stop_the_forecast(forecast, faults, cli, tmp_path):
    path, line = tmp_path / "workspace/corrections.csv", HEADER + "2026-01-14,PA,flu {},2026-01-10,set,{}\n"
    for content, cause in (
        ((faults / "corrections-with-a-comma.csv").read_bytes(), "line 2: value '1' is followed by '420'"),
        (line.format("ed", "0,025").encode(), "line 2: value '0' is followed by '025'"),
        (HEADER.encode("utf-16"), "save as UTF-8 CSV"),
        (gzip.compress(HEADER.encode(), mtime=0), "save as UTF-8 CSV"),
    ):
        path.write_bytes(content)
        status, _, errors = cli("forecast", "--date", "2026-01-14", "--out", tmp_path)
        assert status == 1 and "corrections.csv" in errors and cause in errors
    assert not (tmp_path / "model-output").exists()
    path.write_text(line.format("admissions", 1420))
    result = forecast("2026-01-14")
    assert any(flag.startswith("Pennsylvania") and "Using 1,420" in flag for flag in result.provenance.flags)
    assert 1420 / 2 < result.at("42")[0.5] < 1420 * 2


def test_a_damaged_week_gives_a_forecast_that_stays_near_or_is_marked(forecaster):
    table = pd.DataFrame(trials(forecaster, [date(2025, 12, 20), date(2026, 1, 17), date(2026, 3, 14)], 120))
    assert table[~table.near & ~table.marked].to_dict("records") == []
    assert table.near.mean() > 0.7
