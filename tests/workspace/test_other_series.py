"""Series that a team declares, and hubs other than the CDC's."""

import json
import subprocess
from datetime import UTC, date

import numpy as np
import pytest
import time_machine
from numpy.testing import assert_array_equal

from tapestry_ops.core.errors import UsageError
from tapestry_ops.core.weeks import deadline_on
from tapestry_ops.hub.repository import LOCATIONS_FILE, TASKS
from tapestry_ops.workspace.create import create_workspace
from tapestry_ops.workspace.fetch import fetch
from tapestry_ops.workspace.workspace import Workspace
from tests.hub.toy_hub import ToyHub, eastern, tasks

WEEK_END = date(2026, 1, 3)
UNDATED = "target,target_end_date,location,observation\n"


@pytest.fixture
def add(tmp_path, monkeypatch, cli):
    """Import some text into a workspace that declares `wastewater` with these settings."""
    monkeypatch.chdir(tmp_path)
    create_workspace(tmp_path, "Team")
    plain = (tmp_path / "tapestry.toml").read_text()

    def add(text, settings=""):
        (tmp_path / "tapestry.toml").write_text(f"{plain}\n[series.wastewater]\n{settings}")
        (tmp_path / "mine.csv").write_text(text)
        status, *output = cli("import", "mine.csv")
        return status, "".join(output)

    return add


def known(instant, places=("39",), series="wastewater", week=WEEK_END):
    history = Workspace.open().archive.history([series])
    return history.as_of(instant and eastern(instant), week, week, places).values.ravel()


def test_a_declared_series_counts_from_its_as_of_for_the_places_that_it_has(add):
    assert add(f"as_of,{UNDATED}2026-01-08,Wastewater,2026-01-03,Ohio,-1.5\n")[0] == 0

    assert_array_equal(known("2026-01-08 22:59"), [np.nan])
    assert_array_equal(known("2026-01-08 23:00", ["39", "01", "elsewhere"]), [-1.5, np.nan, np.nan])
    with pytest.raises(UsageError, match="no series 'wastwater'"):
        known(None, series="wastwater")


def test_undated_values_reach_no_replay_of_their_own_season_unless_a_lag_is_promised(add):
    text = f"{UNDATED}wastewater,2026-01-03,OH,7\nwastewater,2025-01-04,OH,3\n"
    with time_machine.travel(eastern("2026-03-01 12:00").astimezone(UTC)):
        assert "A backtest will not see it" in add(text)[1]
    assert_array_equal([known("2026-02-28"), known("2026-03-02")], [[np.nan], [7]])
    assert known("2025-09-30", week=date(2025, 1, 4)) == 3

    assert add(text, "lag_days = 3") == (0, "Releases: 0 added, 1 already held, 0 quarantined\n")
    assert_array_equal([known("2026-01-06 22:59"), known("2026-01-06 23:00")], [[np.nan], [7]])
    for value in (8, 7):
        add(text.replace("OH,7", f"OH,{value}"), "lag_days = 3")
        assert known("2026-01-07") == known(None) == value


def test_places_may_be_taken_as_written(add):
    rows = "wastewater,2026-01-03,Zürich plant 1,12%\nwastewater,2026-01-03,Zürich plant 2,3\n"
    assert add(UNDATED + rows, 'places = "any"\nmeasure = "percent"')[0] == 0

    places = Workspace.open().archive.history(["wastewater"]).locations()
    assert dict(zip(places, known(None, places), strict=True)) == {"Zürich plant 1": 12, "Zürich plant 2": 3}


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        (f"{UNDATED}sewage,2026-01-03,OH,1", "", "Declare yours as [series.NAME]"),
        (f"{UNDATED}wastewater,2026-01-03,Ohoi,1", "", "line 2: location 'Ohoi'"),
        (f"{UNDATED}wk inc flu hosp,2026-01-03,OH,1", "", "every row of wk inc flu hosp an as_of"),
        (f"as_of,{UNDATED}2026-01-07,wastewater,2026-01-03,OH,1\n,wastewater,2026-01-03,AL,1", "", "line 3"),
        (f"{UNDATED}wastewater,2026-01-03,OH,1.5", 'measure = "count"', "not a whole number"),
        (f"{UNDATED}wastewater,2026-01-03,OH,1", 'places = "mars"', "Choose from flusight, any"),
        (f"{UNDATED}wastewater,2026-01-03,OH,1", "[series.Kinsa]", "already a series"),
    ],
)
def test_a_doubtful_series_is_refused(add, tmp_path, text, settings, message):
    status, output = add(text, settings)
    assert status != 0 and message in output
    assert not (tmp_path / "archive").exists()


@pytest.mark.parametrize("has_as_of", [False, True])
def test_a_fifth_hub_needs_no_code(tmp_path, monkeypatch, has_as_of):
    config, hub = json.loads(tasks()), ToyHub(tmp_path)
    task = config["rounds"][0]["model_tasks"][0]
    del task["task_ids"]["target"]
    task["task_ids"]["location"] = {"optional": ["01", "02"]}
    task["output_type"] = {
        "quantile": {"output_type_id": {"required": [0.1, 0.5, 0.9]}, "value": {"type": "double"}}
    }
    step = {"is_step_ahead": True, "time_unit": "week"}
    task["target_metadata"] = [{"target_id": "RSV visits", "target_units": "cases per 100,000", **step}]
    rules = {
        TASKS: json.dumps(config),
        "hub-config/target-data.json": '{"date_col": "day"}',
        LOCATIONS_FILE: "location,location_name,population\n01,Schleswig-Holstein,29\n02,Hamburg,19\n",
    }
    text = "day,location,observation" + ",as_of" * has_as_of + "\n"
    for day, value in (("2026-01-07", 1.5), ("2026-01-14", 2.5)):
        row = f"2026-01-03,02,{value}" + f",{day}" * has_as_of + "\n"
        text = (text if has_as_of else text.splitlines(True)[0]) + row
        hub.commit(f"{day} 12:00", rules | {"target-data/time-series.csv": text})
    monkeypatch.chdir(tmp_path)
    workspace = create_workspace(tmp_path, "Team", [hub.url])
    assert fetch(workspace).failures == []

    (found,) = workspace.hubs.values()
    assert (found.disease, found.levels, found.series[0].measure) == ("rsv", (0.1, 0.5, 0.9), "rate")
    assert (found.geography.names["02"], found.geography.populations["01"]) == ("Hamburg", 29)
    assert [known(when, ["02"], "RSV visits").item() for when in ("2026-01-14 11:00", None)] == [1.5, 2.5]


def fetched(real_data, folder, name):
    subprocess.run(["git", "clone", "-q", real_data / "hubs" / f"{name}.bundle", folder / "hub"], check=True)
    workspace = create_workspace(folder, "Team", [folder / "hub"])
    (outcome,) = fetch(workspace).outcomes
    return workspace, outcome.archived


def test_metrocast_is_described_by_its_own_files_and_read_from_its_history(real_data, tmp_path):
    workspace, report = fetched(real_data, tmp_path, "metrocast")
    hub, places = workspace.hub("metrocast"), workspace.hub("metrocast").geography

    assert {(each.name, each.measure) for each in hub.series} == {
        ("Flu ED visits pct", "percent"),
        ("ILI ED visits pct", "percent"),
    }
    assert (len(hub.levels), len(places.codes), places.total) == (9, 77, None)
    assert (places.parents["denver"], places.parents["colorado"], places.names["nyc"]) == ("08", "08", "NYC")
    assert [each.published.date() for each in report.quarantined] == [date(2026, 1, 7)]

    deadline, week = hub.rounds.find(date(2025, 12, 27)).deadline, date(2025, 12, 20)
    panel = workspace.archive.history(hub.series).as_of(deadline, week, week, places.codes)
    assert (deadline, (~np.isnan(panel.values)).sum()) == (eastern("2025-12-29 20:00"), 71)


def test_a_hub_with_one_signal_is_fetched(real_data, tmp_path):
    workspace, report = fetched(real_data, tmp_path, "flusight-2022")
    (series,), week = workspace.hub("flusight").series, date(2022, 12, 3)
    panel = workspace.archive.history([series]).as_of(deadline_on(date(2022, 12, 5)), week, week)

    assert (series.name, report.added, report.quarantined) == ("wk inc flu hosp", 83, [])
    assert not np.isnan(panel.values).any()
