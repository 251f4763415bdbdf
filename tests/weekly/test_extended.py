"""Rounds whose targets close at different times, and extensions that are left in force."""

import json
from datetime import date

import pytest

from tests.weekly.world import ADMISSIONS, ADMISSIONS_FILE, ED, ED_FILE, add_week, git

DAY, BRANCH = date(2026, 1, 17), "2026-01-17-Demo-Small"


def sent_lines(fork, target):
    text = git(fork, "show", f"{BRANCH}:model-output/Demo-Small/{BRANCH}.csv")
    return [line for line in text.splitlines() if f",{target}," in line]


def extend(world, end):
    def change(text):
        tasks = json.loads(text)
        for round_ in tasks["rounds"]:
            round_["submissions_due"]["end"] = end
        return json.dumps(tasks)

    world.commit("hub-config/tasks.json", change)


def revise(world):
    """A correction that would move the admissions forecast."""
    world.correct("2026-01-15,California,flu admissions,2026-01-10,set,2200")


@pytest.mark.parametrize("extended_by", ["settings", "hub"])
def test_late_ed_follows_while_the_admissions_stay_as_sent(world, fork, outside, extended_by, cli):
    world.set("hubs.flusight.models.Small.outputs", ["admissions", "ed", "samples", "rate-change"])
    world.at("2026-01-14 12:00").commit(ADMISSIONS_FILE, add_week)
    if extended_by == "hub":
        extend(world, -1)
    else:
        world.set("hubs.flusight.extensions", {"2026-01-17": {"ed": date(2026, 1, 16)}})
    state = world.at("2026-01-14 19:00").state()
    assert (state.stage, state.fallback, state.to_follow) == ("ready", None, ("ed",))
    assert "NOT SUBMITTED: flusight 2026-01-17 Demo-Small" in outside.alerts()
    assert not json.loads(cli("status", "--json")[1])["ok"]
    world.set("send.automatic", True)
    assert world.state().stage == "sent"
    wednesdays = [sent_lines(fork, target) for target in (ADMISSIONS, "wk flu hosp rate change")]
    assert all(wednesdays) and not sent_lines(fork, ED)

    revise(world)
    assert world.at("2026-01-15 15:00").state().stage == "sent"
    world.at("2026-01-16 12:00").commit(ED_FILE, add_week)
    state = world.state()
    assert (state.stage, state.fallback, state.to_follow, state.error) == ("sent", None, (), None)
    assert [sent_lines(fork, target) for target in (ADMISSIONS, "wk flu hosp rate change")] == wednesdays
    assert sent_lines(fork, ED) and world.failed_checks(DAY) == []

    fridays = world.file(DAY).read_bytes()
    assert cli("forecast", "--date", DAY)[0] == cli("submit")[0] == 0
    assert world.file(DAY).read_bytes() == fridays


def test_a_target_that_closed_with_no_forecast_is_left_out_and_a_replay_sees_nothing_later(world, cli):
    world.set("hubs.flusight.extensions", {"2026-01-17": {"ed": date(2026, 1, 16)}})
    for path in (ADMISSIONS_FILE, ED_FILE):
        world.at("2026-01-16 12:00").commit(path, add_week)
    assert "closed before there was a forecast" in world.state().left_out[0]
    assert world.quantiles(0.5, DAY).empty and not world.quantiles(0.5, DAY, ED).empty
    world.at("2026-01-20 12:00")
    cli("forecast", "--date", DAY)
    assert (
        "older data, which end on 2026-01-03" in next(world.root.glob("trials/*/provenance/*/*")).read_text()
    )


def test_an_extension_left_in_force_costs_no_wednesday_and_reopens_no_sound_file(world, fork, outside):
    extend(world.at("2026-01-07 13:00"), 2)
    world.at("2026-01-14 19:00").run()
    assert "NOT SUBMITTED: flusight 2026-01-17 Demo-Small" in outside.alerts()
    world.set("send.automatic", True)
    for path in (ADMISSIONS_FILE, ED_FILE):
        world.at("2026-01-14 20:00").commit(path, add_week)
    sent = world.state().file_sha256
    revise(world)
    assert world.at("2026-01-16 15:00").state().file_sha256 == sent
    world.set("hubs.flusight.extensions", {"2026-01-17": date(2026, 1, 19)})
    assert world.state().file_sha256 != sent
