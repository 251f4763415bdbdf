import subprocess
import sys
from datetime import UTC, date, datetime, timedelta
from types import SimpleNamespace

import pytest
from apscheduler.schedulers.background import BackgroundScheduler
from hypothesis import given
from hypothesis import strategies as st

from tapestry_ops.core.weeks import EASTERN, deadline_on
from tapestry_ops.weekly.records import LastRun, state_path
from tapestry_ops.weekly.schedule import Scheduler
from tapestry_ops.weekly.timetable import next_attempt
from tests.weekly.world import eastern


@pytest.fixture
def runs(world, monkeypatch):
    """When the scheduler started a run, each of which only reports that it finished."""
    started = []

    def run(command, **_):
        started.append(f"{datetime.now(EASTERN):%a %H:%M}")
        LastRun(finished=datetime.now(UTC), problems=()).write(state_path(world.workspace, "last-run.json"))
        return SimpleNamespace(returncode=0)

    monkeypatch.setattr("tapestry_ops.weekly.schedule.subprocess", SimpleNamespace(run=run, DEVNULL=None))
    return started


@given(st.dates(date(2025, 1, 1), date(2027, 12, 31)))
def test_a_deadline_day_has_the_same_attempts_in_summer_and_winter_time(day):
    now, times = deadline_on(day - timedelta(days=1)).astimezone(UTC), []
    while (now := next_attempt(now, {day})) < deadline_on(day):
        times.append(f"{now.astimezone(EASTERN):%H:%M}")
    assert (times[0], times[-1], len(times), "19:00" in times) == ("09:00", "22:45", 56, True)


def test_it_runs_when_due_catches_up_and_follows_an_extension(world, runs, outside, cli):
    def tick(*times):
        for when in times:
            Scheduler(world.at(f"2026-01-{when}").workspace).tick()

    tick("06 08:00", "06 08:15", "06 09:00", "06 09:15", "07 19:05", "07 19:15", "08 09:00", "08 09:15")
    assert runs == ["Tue 08:00", "Tue 09:00", "Wed 19:05", "Wed 19:15", "Thu 09:00"]
    assert sum(request.path == "/s3cret-beat" for request, _ in outside.server.log) == 8
    assert "next run: Thu 2026-01-08 15:00 Eastern" in cli("status")[1]

    world.set("hubs.flusight.extensions", {"2026-01-10": date(2026, 1, 8)})
    tick("08 09:30")
    assert runs[-1] == "Thu 09:30"
    world.at("2026-01-08 12:00")
    assert "next run: NONE" in cli("status")[1]


def test_a_run_that_dies_and_broken_settings_are_reported(world, outside, monkeypatch):
    scheduler = Scheduler(world.workspace)
    monkeypatch.setattr("sys.executable", "false")
    scheduler.tick()
    assert outside.alerts() == ["Failed: schedule"]
    world.set("colour", "red")
    scheduler.tick()
    assert outside.alerts() == ["Failed: schedule"]


def test_the_job_starts_at_once_and_then_keeps_new_york_time(world):
    clock = BackgroundScheduler(timezone="Asia/Kathmandu")
    Scheduler(world.workspace).add_to(clock)
    (job,) = clock.get_jobs()
    assert job.next_run_time <= datetime.now(UTC)
    assert job.trigger.get_next_fire_time(None, eastern("2026-01-07 18:50")) == eastern("2026-01-07 19:00")


@pytest.mark.slow
def test_the_scheduler_starts_a_real_run(workspace, cli):
    assert cli("schedule", "--once", "--fit", "never")[0] == 0
    assert LastRun.read(state_path(workspace, "last-run.json"))


def test_status_shows_the_round_and_the_datas_age_without_an_array_library(world, cli):
    assert "Demo-Small: no run yet" in cli("status")[1]
    world.run()
    out = cli("status")[1]
    for expected in ("admissions: to 2026-01-03, from hub", "due Wed 2026-01-07 23:00", "Demo-Small: ready"):
        assert expected in out
    code = (
        "import sys; from tapestry_ops.cli.main import app; app(['status'], standalone_mode=False); "
        "sys.exit(bool({'numpy', 'pandas', 'torch'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_doctor_names_what_is_wrong_and_shows_no_secret(world, fork, outside, cli):
    def verdicts(*arguments):
        status, out, error = cli("doctor", *arguments)
        assert "s3cret" not in out + error
        return status, {line[8:].split(":")[0]: line.split()[0] for line in out.splitlines()}

    status, found = verdicts("--send-alert")
    assert (status, found["feed nssp"], outside.alerts()) == (1, "FAIL", ["tapestry-ops: a test"])
    sound = ("flusight Small bundle", "flusight Small metadata", "flusight fork", "gh", "heartbeat")
    assert {found[name] for name in sound} == {"PASS"}

    next(world.root.glob("bundles/members/*.safetensors")).write_bytes(b"broken")
    world.set("hubs.flusight.fork", "nowhere")
    world.set("alerts", ["nonsense://s3cret"])
    _, found = verdicts()
    assert {found[name] for name in ("flusight Small bundle", "flusight fork", "alert address 1")} == {"FAIL"}
