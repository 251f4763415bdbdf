"""Runs that are killed, meet a full disk or start together. Each fetches a release, forecasts and pushes."""

import itertools
import multiprocessing
import os
import random
import resource
import shutil
import signal
import sys
import threading
from datetime import date

import pytest

from tapestry_ops.core.files import sha256
from tests.weekly.world import ADMISSIONS_FILE, ED_FILE, SMALLEST, add_week, git

NEXT = date(2026, 1, 17)
STEPS = {"open", "os.rename", "os.remove", "os.mkdir", "os.chmod", "fcntl.flock", "subprocess.Popen"}
processes = multiprocessing.get_context("fork")
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


class Wednesday:
    """Last week's forecast has been sent, and this week's data are in the hub but not yet fetched."""

    def __init__(self, world, fork, folder):
        self.world, self.fork = world, fork
        world.set("send.automatic", True)
        assert world.state().stage == "pushed"
        world.at("2026-01-14 12:00")
        for path in (ADMISSIONS_FILE, ED_FILE):
            world.commit(path, add_week)
        kept = (*world.root.glob("archive/releases/*"), *world.root.glob("submissions/**/*.*"))
        self.earlier = {path: sha256(path) for path in kept}
        self.reworded = {}
        self.copies = {path: shutil.copytree(path, folder / path.name) for path in (world.root, fork)}

    def rewind(self, needs_fit=False):
        for path, copy in self.copies.items():
            shutil.rmtree(path, ignore_errors=True)
            shutil.copytree(copy, path, dirs_exist_ok=True)
        if needs_fit:
            (self.world.root / "ensembles/tiny.toml").write_text(SMALLEST)
        self.world.at("2026-01-14 13:00")

    def start(self, prepare=lambda: None):
        def child():
            prepare()
            os._exit(self.world.run().has_failed)

        process = processes.Process(target=child)
        process.start()
        return process

    def exit_status(self, prepare):
        process = self.start(prepare)
        process.join()
        return process.exitcode

    def undisturbed(self, needs_fit=False):
        """The file that a run writes, and how many steps it takes."""
        steps = processes.RawValue("i")
        self.rewind(needs_fit)
        assert self.exit_status(lambda: at_each_step(lambda step: setattr(steps, "value", step))) == 0
        # The method text follows a changed ensemble, so the metadata may be the old or the whole new file.
        self.reworded = {path: sha256(path) for path in self.earlier if path.suffix == ".yml"}
        return self.world.file(NEXT).read_bytes(), steps.value

    def assert_recovers(self, expected):
        assert all(sha256(path) in (old, self.reworded.get(path)) for path, old in self.earlier.items())
        report = self.world.run()
        assert (report.has_failed, report.states[0].stage) == (False, "pushed"), str(report)
        assert self.world.file(NEXT).read_bytes() == expected
        name, branch = self.world.file(NEXT), self.world.file(NEXT).stem
        pushed = git(self.fork, "rev-parse", f"{branch}:model-output/Demo-Small/{name.name}")
        assert pushed == git(self.fork, "hash-object", name)
        assert git(self.fork, "rev-list", "--count", f"main..{branch}") == "1"


@pytest.fixture
def wednesday(world, fork, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    return Wednesday(world, fork, tmp_path / "copies")


def at_each_step(act):
    """A step is any use of a file or of git, apart from reading Python's own files."""
    steps = itertools.count(1)

    def hook(event, arguments):
        if event in STEPS and not (
            event == "open" and (".py" in str(arguments[0]) or "site-packages" in str(arguments[0]))
        ):
            act(next(steps))

    sys.addaudithook(hook)


def killed_at(moment, delay):
    """A delay lets the kill land inside a write, or while git is at work."""

    def kill():
        os.kill(os.getpid(), signal.SIGKILL)

    def act(step):
        if step == moment:
            threading.Timer(delay, kill).start() if delay else kill()

    return lambda: at_each_step(act)


@pytest.mark.parametrize(
    ("moments", "needs_fit"),
    [
        (2, False),
        pytest.param(90, False, marks=pytest.mark.slow),
        pytest.param(10, True, marks=pytest.mark.slow),
    ],
)
def test_a_run_killed_at_any_moment_loses_nothing(wednesday, moments, needs_fit):
    expected, steps = wednesday.undisturbed(needs_fit)
    rng = random.Random(moments)
    for moment in rng.sample(range(1, steps), moments):
        wednesday.rewind(needs_fit)
        delay = rng.choice([0, rng.uniform(0, 0.005)]) if moment < steps - 50 else 0
        assert wednesday.exit_status(killed_at(moment, delay)) == -signal.SIGKILL
        wednesday.assert_recovers(expected)


def test_two_runs_at_once_and_a_full_disk_lose_nothing(wednesday):
    wednesday.rewind()
    both = [wednesday.start(), wednesday.start()]
    for process in both:
        process.join()
    assert [process.exitcode for process in both] == [0, 0]
    wednesday.assert_recovers(expected := wednesday.world.file(NEXT).read_bytes())

    for room in (0, len(expected) // 2):
        wednesday.rewind()
        assert (
            wednesday.exit_status(lambda room=room: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
            == 1
        )
        wednesday.assert_recovers(expected)
