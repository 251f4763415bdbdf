"""What the weekly tests share: a clock, and ways to change the settings, the hub and the fork."""

import os
import subprocess
from datetime import UTC, date, datetime

import tomlkit

from tapestry_ops.core.weeks import EASTERN
from tapestry_ops.hub.submission import read_submission
from tapestry_ops.hub.validation import validate
from tapestry_ops.weekly.run import run
from tapestry_ops.workspace.provenance import Provenance
from tapestry_ops.workspace.workspace import Workspace

ROUND = date(2026, 1, 10)
ADMISSIONS, ED = "wk inc flu hosp", "wk inc flu prop ed visits"
ADMISSIONS_FILE = "target-data/target-hospital-admissions.csv"
ED_FILE = "target-data/target-ed-visits-prop.csv"
SMALLEST = """
seeds = [1]
backtest_seeds = [1]

[recipes.A]
network.width = 8
training = { epochs = 12, rate = 0.01 }
nowcaster = { pairs = "real", weeks = 1 }
"""


def eastern(text):
    return datetime.fromisoformat(text).replace(tzinfo=EASTERN)


def add_week(text):
    """Repeat the newest week as that of 2026-01-10."""
    return text + "".join(
        line.replace("2026-01-03", "2026-01-10") for line in text.splitlines(True) if "2026-01-03" in line
    )


def git(folder, *arguments):
    """Commits are dated by the moved clock."""
    dated = os.environ | {"GIT_COMMITTER_DATE": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S%z}"}
    return subprocess.check_output(["git", "-C", folder, *map(str, arguments)], env=dated, text=True).strip()


def merge_by_itself(world):
    field = '"properties": {"designated_github_users": {}, '
    world.commit(
        "hub-config/model-metadata-schema.json", lambda text: text.replace('"properties": {', field, 1)
    )


class World:
    def __init__(self, root, clock, hub=None, model="Demo-Small"):
        self.root, self.clock, self.model = root, clock, model
        self.hub = hub or root / "simulated" / "hub"

    @property
    def workspace(self):
        return Workspace.open(self.root)

    def at(self, when):
        self.clock.move_to((eastern(when) if isinstance(when, str) else when).astimezone(UTC))
        return self

    def run(self, **options):
        return run(self.workspace, **options)

    def state(self, **options):
        """The newest round's, after a run."""
        return self.run(**options).states[0]

    def set(self, key, value):
        path = self.root / "tapestry.toml"
        table = settings = tomlkit.parse(path.read_text()).unwrap()
        *tables, name = key.split(".")
        for part in tables:
            table = table.setdefault(part, {})
        table[name] = value
        path.write_text(tomlkit.dumps(settings))

    def file(self, day=ROUND):
        return self.root / f"submissions/flusight/model-output/{self.model}/{day}-{self.model}.csv"

    def provenance(self, day=ROUND):
        return Provenance.read(
            self.root / f"submissions/flusight/provenance/{self.model}/{day}-{self.model}.json"
        )

    def quantiles(self, level, day=ROUND, target=ADMISSIONS, horizon=0):
        rows = read_submission(self.file(day))
        rows = rows[(rows.target == target) & (rows.horizon == horizon)]
        return rows[rows.output_type_id.astype(float) == level].set_index("location").value

    def failed_checks(self, day=ROUND, rules=None):
        checks = validate(self.file(day), rules or self.hub, ignore_window=True, strict=True)
        return [check.message for check in checks if check.status == "fail"]

    def commit(self, path, change):
        """Change one of the hub's files, now."""
        (self.hub / path).write_text(change((self.hub / path).read_text()))
        git(self.hub, "commit", "-qam", "Update")

    def correct(self, *lines):
        header = "entered,location,signal,week,action,value"
        (self.root / "corrections.csv").write_text("\n".join([header, *lines]))
