"""MetroCast's real season, from `init` to a branch of the fork."""

from datetime import date

import pandas as pd
import pytest

from tapestry_ops.hub.submission import read_submission
from tapestry_ops.hub.validation import validate
from tapestry_ops.workspace.provenance import Provenance
from tests.weekly.world import World, eastern, git

pytestmark = pytest.mark.slow

QUICK = """
extends = "system4"
seeds = [1]
recipes.seasonal.steps = 200
recipes.general.steps = 200
"""


class Metro(World):
    def __init__(self, folder, clock, real_data):
        super().__init__(folder / "workspace", clock, folder / "hub", "Team-Tapestry")
        self.root.mkdir()
        git(folder, "clone", "-q", real_data / "hubs/metrocast.bundle", self.hub)
        self.tip = git(self.hub, "rev-parse", "HEAD")

    def at(self, when):
        """The hub as it stood then, with the files that only the bundle's tip has."""
        super().at(when)
        then = git(self.hub, "rev-list", "-1", "--first-parent", f"--before={eastern(when)}", self.tip)
        git(self.hub, "reset", "-q", "--hard", then)
        git(self.hub, "checkout", self.tip, "--", "hub-config/model-metadata-schema.json", "model-metadata")
        git(self.hub, "commit", "-qm", "Metadata", "--allow-empty")
        return self

    def made(self, day):
        folder, name = self.root / "submissions/metrocast", f"{self.model}/{day}-{self.model}"
        file = folder / f"model-output/{name}.csv"
        failed = {c.check for c in validate(file, self.hub, ignore_window=True) if c.status == "fail"}
        assert failed <= {"metadata_exists"}
        return read_submission(file), Provenance.read(folder / f"provenance/{name}.json")


@pytest.fixture
def metro(real_data, tmp_path, clock, cli, monkeypatch):
    world = Metro(tmp_path, clock, real_data).at("2025-12-29 15:00")
    monkeypatch.chdir(world.root)
    monkeypatch.setenv("TAPESTRY_FLUVIEW", str(real_data / "fluview"))
    assert cli("init", "--team", "Team", "--hub", world.hub)[0] == 0
    (world.root / "ensembles").mkdir(exist_ok=True)
    (world.root / "ensembles/quick.toml").write_text(QUICK)
    world.set("hubs.metrocast.models.Tapestry.ensemble", "quick")
    return world


def test_the_extended_round_is_sent_by_monday_evening_and_no_later(metro, tmp_path, cli):
    fork = tmp_path / "alice/hub.git"
    git(tmp_path, "clone", "-q", "--bare", metro.hub, fork)
    metro.set("hubs.metrocast.fork", str(fork))
    assert cli("run")[0] == 0
    rows, made = metro.made(date(2025, 12, 27))
    assert (made.deadline, made.fallback) == (eastern("2025-12-29 20:00"), None)
    assert rows.output_type_id.nunique() == 9
    assert set(rows.location[rows.target == "ILI ED visits pct"]) == {"nyc"}
    assert rows.location.nunique() == 71

    metadata = metro.root / "submissions/metrocast/model-metadata/Team-Tapestry.yml"
    metadata.write_text(metadata.read_text().replace("TODO", "filled"))
    metro.clock.move_to(eastern("2025-12-29 20:01"))
    cli("submit")
    assert "2025-12-27" not in git(fork, "branch")
    metro.clock.move_to(eastern("2025-12-29 19:30"))
    cli("submit")
    sent = git(fork, "diff", "--name-only", "HEAD...2025-12-27-Team-Tapestry").split()
    assert [name.split("/")[0] for name in sent] == ["model-metadata", "model-output"]


def test_a_late_city_is_forecast_and_so_are_places_that_have_just_joined(metro, real_data, tmp_path, cli):
    metro.at("2026-01-07 19:00").run()
    rows, made = metro.made(date(2026, 1, 10))
    assert made.fallback is None and "nyc" in set(rows.location)
    assert "parent" not in made.weights

    metro.at("2026-01-14 19:00")
    cli("import", states_until(real_data, "2026-01-14", tmp_path))
    metro.run()
    rows, made = metro.made(date(2026, 1, 17))
    assert rows.location.nunique() == 77 and made.weights["parent"] > 0 and not made.left_out


def states_until(real_data, day, folder):

    rows = pd.read_parquet(real_data / "releases/nssp.parquet")
    rows[(rows.as_of.astype(str) <= day) & rows.target.str.contains("flu")].to_parquet(folder / "ed.parquet")
    return folder / "ed.parquet"
