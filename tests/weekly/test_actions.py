"""The workflow for GitHub Actions. Its own shell steps are run, each time in an empty folder."""

import json
import os
import re
import resource
import shutil
import subprocess
import sys
import zipfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import yaml

from tapestry_ops.weekly.timetable import WORKFLOW, next_attempt
from tapestry_ops.workspace.workspace import Workspace
from tests import feed_server as fake
from tests.weekly.github_server import TOKEN, GitHub
from tests.weekly.world import SMALLEST, World, eastern, git

AT_THE_MOVED_TIME = """#!{python}
import os, time_machine
from tapestry_ops.cli.main import main
if __name__ == "__main__":
    time_machine.travel(float(os.environ["MOVED_TIME"])).start()
    main()
"""


@pytest.fixture
def written(workspace, cli):
    (workspace.root / ".gitignore").write_text("/mine")
    assert cli("init", "--github-actions")[0] == 0
    return workspace.root


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
def test_actionlint_accepts_the_workflow(written):
    done = subprocess.run(["actionlint", written / WORKFLOW], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def fires(cron, instant):
    def holds(field, value):
        spans = [[int(end) for end in part.split("-")] for part in field.split(",") if part != "*"]
        return not spans or any(span[0] <= value <= span[-1] for span in spans)

    values = instant.minute, instant.hour, instant.day, instant.month, instant.isoweekday() % 7
    return all(map(holds, cron.split(), values))


def test_a_run_follows_each_slot_of_a_deadline_day_in_summer_and_winter_time(written):
    crons = [entry["cron"] for entry in yaml.safe_load((written / WORKFLOW).read_text())[True]["schedule"]]
    for wednesday in ("2026-10-28", "2026-11-04", "2027-03-10", "2027-03-17"):
        slot = eastern(f"{wednesday} 00:00")
        for _ in range(14 * 4):
            slot = next_attempt(slot, {slot.date()})
            soon = [slot.astimezone(UTC) + timedelta(minutes=late) for late in range(10)]
            assert any(fires(cron, instant) for cron in crons for instant in soon), slot
        assert f"{slot:%F %R}" == f"{wednesday} 22:45"


def test_an_upgrade_moves_the_workflow_to_the_python_that_made_it(written, cli):
    (steps,) = (job["steps"] for job in yaml.safe_load((written / WORKFLOW).read_text())["jobs"].values())
    (setup,) = (step["with"] for step in steps if "setup-python" in step.get("uses", ""))
    (named := written / setup["python-version-file"]).write_text("3.11\n")
    assert cli("init", "--github-actions")[0] == 0
    assert named.read_text() == f"3.{sys.version_info.minor}\n"


def test_the_wheel_is_the_whole_program_and_writing_again_keeps_edits(written, cli, tmp_path):
    (wheel,) = written.glob(".github/tapestry-ops/*.whl")
    first = wheel.read_bytes()
    (written / WORKFLOW).write_text("edited")
    assert cli("init", "--github-actions")[0] == 0
    assert (wheel.read_bytes(), (written / WORKFLOW).read_text()) == (first, "edited")
    assert (written / ".gitignore").read_text().startswith("/mine\n/cache/\n")
    assert re.search(r"^torch==[\d.]+$", (wheel.parent / "requirements.txt").read_text(), re.MULTILINE)
    inside = zipfile.ZipFile(wheel).namelist()
    assert {"tapestry_ops/pinned/system2.toml", "tapestry_ops/weekly/workflow.yml"} < set(inside)


class Runner:
    """Checks out the repository, and runs every step that is a script but the install."""

    def __init__(self, folder, origin, secrets):
        self.folder, self.origin, self.secrets, self.count = folder, origin, secrets, 0
        (folder / "bin").mkdir()
        (folder / "bin/tapestry-ops").write_text(AT_THE_MOVED_TIME.format(python=sys.executable))
        (folder / "bin/tapestry-ops").chmod(0o755)

    def __call__(self, action="", meanwhile=lambda: None):
        """Whether the job passed. Its output and its folder are kept."""
        self.count += 1
        self.root, self.output, passed = self.folder / f"run-{self.count}", "", True
        git(self.folder, "clone", "-q", "--depth=1", self.origin.as_uri(), self.root)
        meanwhile()
        workflow = yaml.safe_load((self.root / WORKFLOW).read_text())
        context = {"inputs.action": action} | {f"secrets.{k}": v for k, v in self.secrets.items()}
        path = os.pathsep.join(
            [str(self.folder / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]]
        )
        machine = os.environ | {"PATH": path, "MOVED_TIME": str(datetime.now(UTC).timestamp())}
        machine |= {"PYTHONPATH": str(Path(__file__).parents[2]), "GH_TOKEN": ""}
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        for step in workflow["jobs"]["forecasts"]["steps"]:
            if "run" in step and step["name"] != "Install" and (passed or step.get("if") == "always()"):
                environment = {
                    name: re.sub(r"\$\{\{ (\S+) }}", lambda found: context.get(found[1], ""), str(value))
                    for name, value in (workflow["env"] | step.get("env", {})).items()
                }
                done = subprocess.run(
                    ["bash", "-eo", "pipefail", "-c", step["run"]],
                    cwd=self.root,
                    env=machine | environment,
                    text=True,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                )
                self.output += done.stdout
                passed &= done.returncode == 0
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        print(f"--- run {self.count}: {sum(after[:2]) - sum(before[:2]):.1f} CPU-seconds\n{self.output}")
        return passed

    @property
    def stage(self):
        (hub,) = json.loads((self.root / "trials/review/status.json").read_text())["hubs"]
        return hub["rounds"][-1]["models"][0]["state"]["stage"]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("gh"), reason="gh is not installed")
def test_three_real_wednesdays(real_data, real_hubs, tmp_path, clock, httpserver, monkeypatch, cli):
    hub, fork, origin = tmp_path / "hub", tmp_path / "alice/hub.git", tmp_path / "origin.git"
    desk = World(tmp_path / "desk", clock, hub, "Team-Small").at("2026-01-12 12:00")

    def real_commit():
        return git(
            real_hubs["flusight"], "rev-list", "-1", "--first-parent", f"--before={datetime.now(UTC)}", "HEAD"
        )

    def release(when):
        desk.at(when)
        git(hub, "checkout", real_commit(), "--", "target-data")
        git(hub, "commit", "-qm", "Release", "--allow-empty")
        fake.publish_real(cdc, real_data, when[:10])

    def merge(day):
        git(hub, "fetch", "-q", fork, f"{day}-Team-Small")
        git(hub, "merge", "-q", "--squash", "FETCH_HEAD")
        git(hub, "commit", "-qm", "Merge")
        github.pulls[-1]["state"] = "closed"
        return (hub / f"model-output/Team-Small/{day}-Team-Small.csv").read_bytes()

    def edit(change):
        git(desk.root, "pull", "-q", "--rebase")
        change()
        git(desk.root, "add", "-A")
        git(desk.root, "commit", "-qm", "Edit")
        git(desk.root, "push", "-q")

    git(tmp_path, "clone", "-q", "-n", real_hubs["flusight"], hub)
    git(hub, "checkout", "-qB", "main", real_commit())
    for setting in ("allowFilter", "allowAnySHA1InWant"):
        git(hub, "config", f"uploadpack.{setting}", "true")
    git(tmp_path, "clone", "-q", "--bare", hub, fork)
    github = GitHub(httpserver, tmp_path, hub)
    for name, value in github.environment.items():
        monkeypatch.setenv(name, value)

    with fake.feed_server() as cdc:
        desk.root.mkdir()
        monkeypatch.chdir(desk.root)
        assert cli("init", "--team", "Team", "--hub", hub.as_uri(), "--github-actions")[0] == 0
        desk.set("hubs.flusight.models", {"Small": {"ensemble": "small", "outputs": ["admissions", "ed"]}})
        desk.set("hubs.flusight.fork", str(fork))
        desk.set("feeds", {"cdc": cdc.address, "fluview": cdc.address, "optional": [], "retries": 0})
        desk.set("fluview", str(real_data / "fluview"))
        (desk.root / "ensembles").mkdir()
        (desk.root / "ensembles/small.toml").write_text(SMALLEST)
        cli("fetch")
        for metadata in desk.root.glob("submissions/*/model-metadata/*"):
            metadata.write_text(metadata.read_text().replace("TODO", "filled"))
        git(desk.root, "init", "-q", "-b", "main")
        git(desk.root, "add", "-A")
        git(desk.root, "commit", "-qm", "Start")
        git(tmp_path, "clone", "-q", "--bare", desk.root, origin)
        git(desk.root, "remote", "add", "origin", origin)
        git(desk.root, "push", "-qu", "origin", "main")
        monkeypatch.setenv("TAPESTRY_OFFLINE", "0")
        job = Runner(tmp_path, origin, {"HUB_TOKEN": TOKEN})

        # The first Wednesday waits for approval, and fails aloud while it does.
        release("2026-01-14 15:00")
        assert job() and job.stage == "ready"
        assert (job.root / "trials/review/flusight-2026-01-17-Team-Small.html").stat().st_size > 10_000
        bundles = git(origin, "rev-parse", "main:bundles")
        desk.at("2026-01-14 19:07")
        assert not job() and "::error::NOT SUBMITTED" in job.output
        assert job("submit") and job.stage == "sent"
        first = merge("2026-01-17")

        # A correction after the merge. From here on the workflow sends by itself.
        desk.at("2026-01-14 21:00")
        edit(lambda: desk.correct("2026-01-14,Texas,flu admissions,2026-01-10,set,2000"))
        edit(lambda: desk.set("send.automatic", True))
        assert job() and merge("2026-01-17") != first

        release("2026-01-16 15:00")  # A Friday's release, which only this run can see.
        assert job(meanwhile=lambda: edit((desk.root / "notes.txt").touch))
        for wednesday, day in (("2026-01-21", "2026-01-24"), ("2026-01-28", "2026-01-31")):
            release(f"{wednesday} 19:07")  # Earlier, a file that needs a look would wait for one.
            assert job() and job.stage == "sent"
            assert merge(day) == next(job.root.glob(f"submissions/*/model-output/*/{day}-*")).read_bytes()
        assert job() and job.stage == "done"

    assert (len(github.pulls), git(origin, "rev-parse", "main:bundles")) == (4, bundles)
    assert len(list(job.root.glob("submissions/flusight/sent/*/receipts.json"))) == 3
    held = Workspace.open(job.root).archive.releases("wk inc flu hosp")
    seen = {f"{release.published:%m-%d}" for release in held if release.source == "nhsn-final"}
    assert seen == {"01-14", "01-16", "01-21", "01-28"}
