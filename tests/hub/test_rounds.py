import subprocess
from datetime import date

import pytest

from tapestry_ops.core.errors import UsageError
from tapestry_ops.core.weeks import usual_deadline
from tapestry_ops.hub.deadlines import Closing
from tapestry_ops.hub.repository import TASKS, HubRepository
from tapestry_ops.hub.rounds import Round, Rounds
from tests.hub.toy_hub import ToyHub, eastern, tasks


@pytest.fixture
def hub(tmp_path):
    return ToyHub(tmp_path)


def unusual(repository, extensions=None, at="2027-07-01"):
    return {
        str(round_.reference_date): str(round_.deadline.date())
        for round_ in Rounds(repository, extensions or {}).all(eastern(at))
        if round_.deadline != usual_deadline(round_.reference_date)
    }


def test_any_day_of_the_week_finds_its_round(hub):
    found = {Rounds(hub.repository()).find(date(2026, 3, day)) for day in (8, 11, 14)}
    assert found == {Round(date(2026, 3, 14), eastern("2026-03-08 00:00"), eastern("2026-03-11 23:00"))}


def test_a_week_without_a_round_names_the_nearest(tmp_path):
    repository = ToyHub(tmp_path, without=["2026-01-10"]).repository()
    with pytest.raises(UsageError, match="2026-01-03 or 2026-01-17"):
        Rounds(repository).find(date(2026, 1, 7))
    with pytest.raises(UsageError, match=r"2026-05-23\. If a new season"):
        Rounds(repository).find(date(2026, 10, 7))


def test_the_next_round_changes_at_the_deadline(hub):
    repository = hub.repository()
    assert Rounds(repository).next_after(eastern("2026-01-07 23:00")).reference_date == date(2026, 1, 10)
    assert Rounds(repository).next_after(eastern("2026-01-07 23:01")).reference_date == date(2026, 1, 17)
    assert Rounds(repository).open_at(eastern("2026-01-07 23:01")) == []
    assert Rounds(repository).next_after(eastern("2026-06-01")) is None


def test_a_late_extension_reopens_a_round_beside_the_next(hub):
    repository = hub.repository()
    assert len(Rounds(repository).open_at(eastern("2025-12-29 12:00"))) == 1
    hub.commit("2025-12-28 11:36", {TASKS: tasks(end=3)})

    opened = Rounds(repository).open_at(eastern("2025-12-29 12:00"))
    assert [round_.reference_date for round_ in opened] == [date(2025, 12, 27), date(2026, 1, 3)]
    assert list(unusual(repository)) == ["2025-12-27", "2026-01-03", "2026-01-10"]

    hub.commit("2025-12-31 09:00", {TASKS: tasks()})
    assert unusual(repository) == {"2025-12-27": "2025-12-30"}


def test_a_long_extension_does_not_reopen_old_rounds(hub):
    hub.commit("2026-01-08 09:00", {TASKS: tasks(end=40)})
    assert list(unusual(hub.repository())) == ["2026-01-10", "2026-01-17"]


def test_an_earlier_deadline_is_kept_from_then_on(hub):
    hub.commit("2026-05-11 09:00", {TASKS: tasks(end=-4)})
    assert unusual(hub.repository()) == {"2026-05-16": "2026-05-12", "2026-05-23": "2026-05-19"}


def test_an_extension_in_the_settings_applies_to_its_round_alone(hub):
    assert unusual(hub.repository(), {date(2026, 1, 10): date(2026, 1, 12)}) == {"2026-01-10": "2026-01-12"}


def test_past_seasons_outlive_a_new_list_but_cancelled_rounds_do_not(hub):
    hub.commit("2025-11-01 09:00", {TASKS: tasks(without=["2025-12-06"])})
    hub.commit("2026-08-31 09:00", {TASKS: "{ not json"})
    hub.commit("2026-09-01 09:00", {TASKS: tasks(first="2026-10-10", last="2027-05-29")})
    dates = [round_.reference_date for round_ in Rounds(hub.repository()).all()]

    assert (dates[0], dates[-1], len(dates)) == (date(2025, 11, 22), date(2027, 5, 29), 26 + 34)
    assert date(2025, 12, 6) not in dates


def test_the_real_hubs_past_extensions(real_hubs, tmp_path):
    flu, covid = (HubRepository(str(real_hubs[name]), tmp_path, True) for name in ("flusight", "covid"))
    assert unusual(flu) == {
        "2024-04-13": "2024-04-11",
        "2024-12-28": "2024-12-26",
        "2025-01-04": "2025-01-02",
        "2025-12-27": "2025-12-30",
        "2026-01-03": "2026-01-05",
    }
    assert (covid.disease, unusual(covid)) == ("covid", {})


@pytest.mark.parametrize("end", [-2, 0, 2, 3])
@pytest.mark.parametrize("edited", ["2025-12-31 13:00", "2026-01-01 09:00"])
def test_an_extension_left_in_force_does_not_move_the_next_wednesday(hub, end, edited):
    hub.commit(edited, {TASKS: tasks(end=end)})
    hub.commit("2026-01-06 09:00", {TASKS: tasks(end=end, last="2026-05-30")})
    assert list(unusual(hub.repository(), at="2026-01-01 10:00")) == ["2026-01-03"]
    assert list(unusual(hub.repository(), at="2026-01-07 23:00")) == ["2026-01-03"]
    assert "2026-01-10" in unusual(hub.repository(), at="2026-01-07 23:01"), "the hub still has it open"


def test_an_extension_made_before_its_round_opens_is_not_relied_on(hub):
    hub.commit("2026-01-02 09:00", {TASKS: tasks(end=-2)})
    assert unusual(hub.repository(), at="2026-01-07 12:00") == {}


def test_a_target_can_be_extended_alone(hub):
    hub.commit("2026-01-07 09:00", {TASKS: tasks(end=-1)})
    rounds = Rounds(hub.repository(), {date(2026, 1, 10): {"ed": date(2026, 1, 9)}})
    round_ = rounds.find(date(2026, 1, 7))
    wednesday, friday = eastern("2026-01-07 23:00"), eastern("2026-01-09 23:00")
    assert (round_.deadline_of("admissions"), round_.deadline_of("ed")) == (wednesday, friday)
    assert [round_.next_deadline(eastern(f"2026-01-{day} 12:00")) for day in ("07", "08", "10")] == [
        wednesday,
        friday,
        friday,
    ]


def test_hubs_that_close_on_another_day_or_hour(real_data, tmp_path):
    def deadlines(name, *overrides):
        subprocess.run(["git", "clone", "-q", real_data / f"hubs/{name}.bundle", tmp_path / name], check=True)
        rounds = Rounds(HubRepository(str(tmp_path / name), tmp_path, True), *overrides).all()
        return {f"{round_.deadline:%a %H:%M}" for round_ in rounds}

    assert deadlines("flusight-2022") == {"Mon 23:00"}
    christmas = {date(2025, 12, 27): date(2025, 12, 29)}
    assert deadlines("metrocast", christmas, Closing.parse("Wednesday 20:00")) == {"Wed 20:00", "Mon 20:00"}
