"""The three hubs' real data, through the holidays and into a new workspace."""

import json
from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import pytest

from tapestry_ops.core.weeks import deadline_on
from tapestry_ops.engine.forecaster import Forecaster
from tapestry_ops.hub.repository import TASKS, TIME_SERIES
from tapestry_ops.hub.validation import validate
from tapestry_ops.snapshot.snapshot import Snapshot
from tapestry_ops.weekly.timetable import deadline_days, next_attempt
from tapestry_ops.workspace.create import create_workspace
from tapestry_ops.workspace.fetch import fetch
from tapestry_ops.workspace.models import find_ensemble
from tapestry_ops.workspace.provenance import Provenance
from tests import feed_server as fake
from tests.weekly.world import SMALLEST, World, eastern, git

pytestmark = pytest.mark.slow

TRUE_DEADLINES = {
    date(2025, 12, 20): date(2025, 12, 17),
    date(2025, 12, 27): date(2025, 12, 30),
    date(2026, 1, 3): date(2026, 1, 5),
    date(2026, 1, 10): date(2026, 1, 7),
}
WINDOW_ENDS = {"2025-12-28 11:36": 3, "2025-12-31 13:13": 2, "2026-01-05 12:45": -3}
"""FluSight's edits. Our copies of the other two hubs have no history of their configuration."""


class Unfolding(World):
    """A workspace whose hub shows only the releases, and the edits of its deadline, that have come by now."""

    def __init__(self, folder, source, clock, start, ends=None):
        super().__init__(folder / "workspace", clock, folder / "hub", "Team-Small")
        self.source, self.ends = source, ends or {}
        super().at("2024-11-01 12:00")
        folder.mkdir(exist_ok=True)
        git(folder, "clone", "-qs", source, self.hub)
        self.has_history = not (source / TIME_SERIES).exists()
        if self.has_history:
            git(self.hub, "reset", "-q", "--hard", self._real_commit(eastern(start)))
        else:
            git(self.hub, "checkout", "-q", "--orphan", "unfolding")
            git(self.hub, "commit", "-qm", "Start")
        self.at(start).root.mkdir()
        (self.name,) = create_workspace(self.root, "Team", [self.hub]).hubs

    def _real_commit(self, now):
        return git(self.source, "rev-list", "-1", "--first-parent", f"--before={now}", "HEAD")

    def at(self, when):
        super().at(when)
        now = datetime.now(UTC)
        if self.has_history:
            git(self.hub, "checkout", self._real_commit(now), "--", "target-data")
        else:
            rows = pd.read_parquet(self.source / TIME_SERIES)
            out = [day for day in rows["as_of"].unique() if eastern(f"{str(day)[:10]} 13:00") <= now]
            rows[rows["as_of"].isin(out)].to_parquet(self.hub / TIME_SERIES)
        tasks = json.loads((self.hub / TASKS).read_text())
        for round_ in tasks["rounds"]:
            ends = [end for since, end in self.ends.items() if eastern(since) <= now]
            round_["submissions_due"]["end"] = [-3, *ends][-1]
        (self.hub / TASKS).write_text(json.dumps(tasks))
        if git(self.hub, "status", "--porcelain"):
            git(self.hub, "commit", "-qam", "Update")
        return self


@pytest.mark.parametrize("taken_back", ["2026-01-05 12:45", "2026-01-08 09:00"])
@pytest.mark.parametrize("name", ["flusight", "covid", "rsv"])
def test_each_holiday_round_has_its_file_before_the_true_deadline(
    name, taken_back, real_hubs, tmp_path, clock, pages
):
    ends = dict(list(WINDOW_ENDS.items())[:2]) | {taken_back: -3}
    world = Unfolding(tmp_path, real_hubs[name], clock, "2025-12-16 08:00", ends)
    world.set(f"hubs.{name}.models", {"Small": {"ensemble": "small", "outputs": ["admissions", "ed"]}})
    (world.root / "ensembles").mkdir()
    (world.root / "ensembles/small.toml").write_text(f'disease = "any"\n{SMALLEST}')
    now, slots, versions = datetime.now(UTC), [], {}
    while (now := next_attempt(now, deadline_days(world.workspace, now))) < eastern("2026-01-08 00:00"):
        slots.append(f"{now:%F %R}")
        if f"{now:%R}" in ("09:00", "15:00", "19:00", "22:45"):  # A sample of the scheduler's runs.
            world.at(now).run()
            for path in world.root.glob("submissions/*/provenance/*/*.json"):
                made = Provenance.read(path)
                versions.setdefault(made.reference_date, {})[made.made] = made
    assert sum(slot.startswith("2026-01-07") for slot in slots) == 14 * 4

    for day, due in TRUE_DEADLINES.items():
        first, last = (versions[day][pick(versions[day])] for pick in (min, max))
        print(name, day, f"first {first.made:%a %d %R} UTC, last {last.made:%a %d %R}", last.fallback or "")
        assert last.made < deadline_on(due)
        (file,) = world.root.glob(f"submissions/{name}/model-output/*/{day}-*")
        failed = [c.check for c in validate(file, world.hub, ignore_window=True) if c.status == "fail"]
        assert set(failed) <= {"metadata_exists"}
    assert last.deadline == deadline_on(due)


def test_a_new_covid_workspace_trains_on_the_weeks_of_the_one_that_we_score(
    real_data, real_hubs, tmp_path, clock, cli, monkeypatch
):
    def training_weeks(world):
        workspace = world.workspace
        forecaster = Forecaster(workspace, workspace.hub("covid"), find_ensemble(workspace, "covid"))
        snapshot = Snapshot.of_fit(forecaster.evidence, forecaster.evidence.cutoff(date(2026, 1, 17)))
        panel = snapshot.known([signal.name for signal in snapshot.signals], snapshot.first_week)
        reported = (~np.isnan(panel.values)).any(axis=1)
        weeks = [[week for week, is_in in zip(panel.weeks, of, strict=True) if is_in] for of in reported.T]
        print(world.root.parent.name, [(len(each), str(each[0]), str(each[-1])) for each in weeks])
        return weeks

    scored = Unfolding(tmp_path / "scored", real_hubs["covid"], clock, "2026-07-02 12:00")
    fetch(scored.workspace)
    monkeypatch.chdir(scored.root)
    cli("import", *sorted((real_data / "releases").glob("*.parquet")))
    expected = training_weeks(scored)
    assert expected[0][0] < date(2022, 9, 1), "the hub alone starts in November 2024"

    new = Unfolding(tmp_path / "new", real_hubs["covid"], clock, "2026-01-14 15:00")
    with fake.feed_server() as cdc:
        fake.publish_real(cdc, real_data, "2026-01-14")
        new.set("feeds", {"cdc": cdc.address, "fluview": cdc.address, "optional": [], "retries": 0})
        monkeypatch.setenv("TAPESTRY_OFFLINE", "0")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        fetch(new.workspace)
        assert training_weeks(new) == expected
