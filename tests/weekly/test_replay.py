"""Real Wednesdays through `run`: the clock is moved, and the hub's commits appear at their real times."""

import shutil
from datetime import date, datetime, time, timedelta

import numpy as np
import pytest

from tapestry_ops.core.locations import NAMES
from tapestry_ops.core.weeks import EASTERN, WEEK
from tapestry_ops.hub.repository import HubRepository
from tapestry_ops.hub.rounds import Rounds
from tapestry_ops.workspace.create import create_workspace
from tests.weekly.world import ED, SMALLEST, World, git


class Replay(World):
    def __init__(self, folder, source, clock):
        super().__init__(folder / "workspace", clock, folder / "hub", "Team-Small")
        git(folder, "clone", "-q", "--shared", "--sparse", source, self.hub)
        git(self.hub, "sparse-checkout", "set", "hub-config", "auxiliary-data", "model-metadata")
        log = git(self.hub, "log", "--first-parent", "--format=%ct %H").splitlines()
        self.commits = [(int(seconds), commit) for seconds, commit in map(str.split, log)]
        self.root.mkdir()
        create_workspace(self.root, "Team", [self.hub])
        self.set("hubs.flusight.models", {"Small": {"ensemble": "small", "outputs": ["admissions", "ed"]}})
        (self.root / "ensembles").mkdir()
        (self.root / "ensembles/small.toml").write_text(SMALLEST)

    def at(self, when):
        super().at(when)
        now = datetime.now(EASTERN).timestamp()
        git(
            self.hub,
            "reset",
            "-q",
            "--hard",
            next(commit for seconds, commit in self.commits if seconds <= now),
        )
        return self


@pytest.fixture
def replay(real_hubs, tmp_path, clock, pages):
    return Replay(tmp_path, real_hubs["flusight"], clock)


def test_alabamas_partial_reports_do_not_collapse_its_forecast(replay):
    for when, day in (("2026-01-28 19:00", date(2026, 1, 31)), ("2026-02-18 19:00", date(2026, 2, 21))):
        assert replay.at(when).state().stage == "ready"
        assert any("Alabama flu admissions" in flag for flag in replay.provenance(day).flags)
        assert replay.failed_checks(day) == []
    # Wyoming's ED had been a false zero, and Missouri had none.
    assert (replay.quantiles(0.5, day, ED)[["56", "29"]] > 0.01).all()

    replay.at("2026-07-01 12:00").run()
    history = replay.workspace.archive.history(["wk inc flu hosp"])
    for day in (date(2026, 1, 31), date(2026, 2, 21)):
        truth = history.as_of(None, day, day, ["01"]).values.item()
        assert truth / 2 < replay.quantiles(0.5, day)["01"] < truth * 2


def test_two_states_that_lack_the_newest_week_are_flagged_and_forecast_less_surely(replay):
    day = date(2026, 3, 7)

    def spread(when):
        assert replay.at(when).state().stage == "ready" and replay.failed_checks(day) == []
        return np.log(replay.quantiles(0.9, day) / replay.quantiles(0.1, day))

    lacking = spread("2026-03-04 14:30")
    flags = [flag for flag in replay.provenance(day).flags if "admissions" in flag]
    states = [code for code in lacking.index if any(flag.startswith(f"{NAMES[code]} flu") for flag in flags)]
    mended = spread("2026-03-04 19:00")
    assert len(states) == 2 and (lacking[states] > 1.1 * mended[states]).all()


def test_a_release_that_ends_a_week_early_is_waited_for_and_none_at_all_gives_a_marked_forecast(replay):
    assert "week ending 2024-12-21 is not out" in replay.at("2024-12-25 12:00").state(fit="never").detail

    day = date(2025, 1, 25)
    assert replay.at("2025-01-22 19:00").state().fallback == "older data, which end on 2025-01-11"
    assert replay.failed_checks(day) == []
    assert 15_000 < replay.quantiles(0.5, day)["US"] < 80_000


@pytest.mark.slow
def test_every_round_of_two_seasons_has_a_valid_file_in_time(replay, real_hubs, tmp_path):
    final = HubRepository(str(real_hubs["flusight"]), tmp_path / "cache", offline=True)
    rounds = [r for r in Rounds(final).all() if date(2024, 10, 1) < r.reference_date < date(2026, 7, 1)]
    wednesdays = {date(2024, 10, 2) + week * WEEK for week in range(88)}
    due = {round_.deadline.date() for round_ in rounds}
    for day in sorted(wednesdays | due):
        if day == date(2025, 7, 2):  # A restore to another path, without what can be fetched again.
            replay.root = shutil.move(replay.root, tmp_path / "restored")
            shutil.rmtree(replay.root / "cache")
        for clock in (time(9), time(19), time(22, 45)) if day in due else (time(19),):
            report = replay.at(datetime.combine(day, clock, EASTERN)).run()
            if report.has_failed:
                print(day, clock, report)

    late = []
    for round_ in rounds:
        day = round_.reference_date
        if not replay.file(day).exists():
            late.append(day)
            continue
        provenance = replay.provenance(day)
        print(
            day, f"{provenance.made.astimezone(EASTERN):%a %H:%M}", provenance.rows, provenance.fallback or ""
        )
        assert provenance.kind == "live"
        assert round_.deadline - timedelta(days=14) < provenance.made < round_.deadline
        assert all(release.published <= provenance.made for release in provenance.releases)
        assert replay.failed_checks(day, final.snapshot(provenance.made)) == []
    assert (len(rounds) > 50, late) == (True, [])
