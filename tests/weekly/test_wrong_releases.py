"""A wrong release must not win, and can be taken back: from the commands to the forecast file."""

import json
import shutil
from datetime import date

import pytest

from tapestry_ops.core.locations import STATES_AND_US
from tapestry_ops.core.weeks import WEEK, weeks_between
from tests.weekly.world import ADMISSIONS, ADMISSIONS_FILE, SMALLEST, git

HEADER = "as_of,target,target_end_date,location,observation\n"
NEWEST = date(2026, 1, 3)


def known(world, weeks=1):
    history = world.workspace.archive.history([ADMISSIONS])
    return history.as_of(None, NEWEST - (weeks - 1) * WEEK, NEWEST)


def scaled(world, factor, as_of="2026-01-07", weeks=1, name="mine.csv", until=NEWEST):
    """A file with the newest weeks' admissions, times `factor`."""
    panel = known(world, weeks)
    rows = [
        f"{as_of},{ADMISSIONS},{week},{code},{value * factor:.0f}\n"
        for week, values in zip(panel.weeks, panel[ADMISSIONS], strict=True)
        for code, value in zip(STATES_AND_US, values, strict=True)
        if value >= 0 and week <= until
    ]
    (world.root / name).write_text(HEADER + "".join(rows))
    return name


def republish(world, factor):
    """The hub restates its newest week, now."""

    def change(line):
        week, code, name, value, rate = line.split(",")
        return f"{week},{code},{name},{int(value) * factor:.0f},{rate}" if week == str(NEWEST) else line

    world.commit(ADMISSIONS_FILE, lambda text: "".join(map(change, text.splitlines(True))))


def forecast(world):
    world.run()
    return world.file().read_bytes()


def replay(world, cli, *options):
    shutil.rmtree(world.root / "out", ignore_errors=True)
    assert cli("forecast", "--date", "2026-01-07", "--out", "out", *options)[0] == 0
    return next((world.root / "out").glob("model-output/*/*.csv")).read_bytes()


def listed(cli):
    return json.loads(cli("releases", "--json")[1])


def test_an_import_is_used_at_once_and_yields_to_the_hubs_later_release(world, cli):
    before = forecast(world)
    assert cli("import", scaled(world, 0.8))[0] == 0
    assert forecast(world.at("2026-01-07 18:30")) != before

    world.at("2026-01-07 19:00").commit(ADMISSIONS_FILE, lambda text: text + "\n")
    assert forecast(world.at("2026-01-07 19:15")) == before
    world.at("2026-01-08 09:00")
    assert "0 added, 1 already held" in cli("import", "mine.csv")[1]
    assert replay(world, cli) == before


def test_a_correction_can_be_corrected_back(world, cli):
    first, second = scaled(world, 0.9, name="a.csv"), scaled(world, 1.2, name="b.csv")
    files = []
    for name in (first, second, first):
        assert "1 added" in cli("import", name)[1]
        files.append(forecast(world))

    assert files[0] == files[2] != files[1]
    assert "0 added" in cli("import", first)[1]


def test_a_file_that_contradicts_the_hub_or_the_calendar_is_refused(world, cli):
    before = forecast(world)
    for options, message in [
        ({"factor": 0.3, "weeks": 60}, "as if targets, labels, columns or units were mixed up"),
        ({"factor": 0.3, "weeks": 3}, "mixed up"),
        ({"factor": 3, "weeks": 60, "as_of": "2025-09-24", "until": date(2025, 9, 20)}, "mixed up"),
        ({"factor": 1, "as_of": "2062-01-07"}, "line 2: as_of '2062-01-07' lies in the future"),
        ({"factor": 1, "as_of": "2026-01-08"}, "today is 2026-01-07"),
    ]:
        name = scaled(world, **options)
        for _ in range(2):
            status, *output = cli("import", name)
            assert status == 1 and message in "".join(output)

    assert forecast(world) == before


def test_a_retracted_import_leaves_the_file_and_replays_and_can_be_restored(world, cli):
    before = forecast(world)
    cli("import", scaled(world, 0.8))
    wrong, release = forecast(world), listed(cli)[-1]
    assert (release["label"], release["status"], wrong != before) == ("mine.csv", "in use", True)

    assert cli("retract", release["id"][:8], "--reason", "the wrong export")[0] == 0
    assert forecast(world) == before
    assert "retracted: the wrong export" in cli("releases")[1].splitlines()[-1]
    assert cli("import", "mine.csv")[0] == 1

    assert cli("retract", "mine.csv", "--undo", "--reason", "it was right")[0] == 0
    assert forecast(world) == wrong
    assert [line["reason"] for line in listed(cli)[-1]["record"]] == ["the wrong export", "it was right"]

    world.at("2026-02-01 12:00")
    cli("retract", "mine.csv", "--reason", "wrong after all")
    assert replay(world, cli) == before


def test_a_replay_keeps_a_feeds_release_that_was_retracted_later_unless_told(world, cli):
    before = forecast(world)
    republish(world, 0.8)
    used = forecast(world)
    release = listed(cli)[-1]["id"]

    world.at("2026-02-01 12:00")
    assert "--everywhere" in cli("retract", release, "--reason", "partial")[1]
    assert replay(world, cli) == used != before
    cli("retract", release, "--reason", "partial", "--everywhere")
    assert replay(world, cli) == before


def test_a_release_that_the_hub_force_pushes_away_is_not_used_until_it_returns(world, cli):
    before = forecast(world)
    republish(world, 0.8)
    wrong, commit = forecast(world), git(world.hub, "rev-parse", "HEAD")

    git(world.hub, "reset", "-q", "--hard", "HEAD~1")
    assert forecast(world.at("2026-01-07 18:15")) == before != wrong
    assert "the hub has withdrawn" in listed(cli)[-1]["reason"]

    git(world.hub, "reset", "-q", "--hard", commit)
    assert forecast(world.at("2026-01-07 18:30")) == wrong


@pytest.mark.parametrize("name", ["kinsa", "flusurv"])
def test_a_covariates_later_revision_changes_neither_a_replay_nor_a_refit(world, cli, name):
    def add(as_of, level):
        weeks = enumerate(weeks_between(date(2023, 8, 5), NEWEST))
        rows = "".join(f"{as_of},{name},{week},US,{level + n % 5 / 10}\n" for n, week in weeks)
        (world.root / "covariate.csv").write_text(HEADER + rows)
        assert cli("import", "covariate.csv")[0] == 0
        assert cli("train", "warm", "--date", "2026-01-07", "--refit")[0] == 0
        return replay(world, cli, "--ensemble", "warm")

    (world.root / "ensembles/warm.toml").write_text(f'{SMALLEST}inputs.covariates = ["{name}"]')
    world.at("2026-03-01 12:00")
    first = add("2026-02-01", 2)
    assert json.loads(next((world.root / "out/provenance").rglob("*.json")).read_text())["bundle"][
        "covariates"
    ] == [name]
    assert add("2026-02-20", 2.5) == first


@pytest.mark.parametrize("pattern", ["*", "*.pack", "tasks.json"])
def test_a_cache_that_has_lost_its_files_is_rebuilt(world, fork, cli, pattern):
    world.set("hubs.flusight.source", world.hub.as_uri())
    git(world.hub, "config", "uploadpack.allowFilter", "true")
    git(world.root, "init", "-q")
    before = forecast(world)
    for command in ("run", "submit"):
        lost = [path for path in (world.root / "cache").rglob(pattern) if path.is_file()]
        assert [path.unlink() for path in lost]
        status, _, errors = cli(command)
        assert status == 0, errors

    assert world.file().read_bytes() == before
    assert git(world.root, "remote") == ""
