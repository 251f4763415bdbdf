import shutil
import socket
import subprocess
import sys

import pytest

from tapestry_ops.core.errors import TapestryError, UsageError
from tapestry_ops.hub.git import Git, GitError
from tapestry_ops.hub.populations import read_populations
from tapestry_ops.hub.repository import FLU_ADMISSIONS, LOCATIONS_FILE, HubRepository
from tests.hub.toy_hub import ToyHub, eastern

FORECAST = "model-output/team-a/2026-01-10-team-a.csv"


@pytest.fixture
def hub(tmp_path):
    hub = ToyHub(tmp_path)
    hub.commit("2025-12-03 12:00", {FLU_ADMISSIONS: "first", "target-data/time-series.csv": "leaky"})
    hub.commit(
        "2025-12-10 12:00", {FLU_ADMISSIONS: "second", FORECAST: "a", "model-output/team-b/x.csv": "b"}
    )
    return hub


def admissions(repository):
    return repository.contents([version.blob for version in repository.versions(FLU_ADMISSIONS)])


def test_a_url_is_cloned_with_the_history_needed_and_no_forecasts(hub):
    repository = hub.repository(hub.url)
    repository.update()
    shutil.rmtree(hub.path)

    assert admissions(repository) == [b"first", b"second"]
    assert repository.models() == ["team-a", "team-b"]
    assert [path.name for path in (repository.path / "target-data").iterdir()] == [
        "target-hospital-admissions.csv"
    ]
    with pytest.raises(TapestryError, match="Could not get team-a's forecasts"):
        repository.model_output("team-a")
    assert not (repository.path / "model-output").exists()


def test_a_models_forecasts_come_on_demand_and_stay_up_to_date(hub):
    repository = hub.repository(hub.url)
    folder = repository.model_output("team-a")
    hub.commit("2025-12-17 12:00", {"model-output/team-a/next.csv": "c"})
    repository.update()

    assert sorted(path.read_text() for path in folder.iterdir()) == ["a", "c"]
    assert not (folder.parent / "team-b").exists()
    assert not repository.model_output("team-c").exists()
    with pytest.raises(UsageError, match="not a model id"):
        repository.model_output("../hub-config")


@pytest.mark.parametrize("source", ["path", "url"])
def test_holds_gives_a_committed_file_or_none(hub, source):
    (hub.path / "model-output/team-a/draft.csv").write_text("not committed")
    repository = hub.repository(getattr(hub, source))

    assert repository.holds(FORECAST) == b"a"
    assert repository.holds("model-output/team-a/draft.csv") is None
    assert repository.holds("model-output/team-a") is None


def test_an_update_follows_a_rewritten_history_despite_a_killed_runs_locks(hub):
    repository = hub.repository(hub.url)
    (repository.path / ".git/index.lock").touch()
    hub.git("reset", "--hard", "HEAD~")
    hub.commit("2025-12-11 12:00", {FLU_ADMISSIONS: "rewritten"})
    repository.update()

    assert admissions(repository) == [b"first", b"rewritten"]
    assert (repository.path / FLU_ADMISSIONS).read_text() == "rewritten"


def test_an_update_waits_for_the_git_that_a_killed_run_left_behind(hub, tmp_path):
    repository, finished = hub.repository(hub.url), tmp_path / "finished"
    hook = repository.path / ".git/hooks/post-index-change"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(f'#!/bin/sh\nrm "$0"\nkill -9 "$RUN"\nsleep 1\ntouch "{finished}"\n')
    hook.chmod(0o755)
    script = (
        "import os, sys, pathlib; from tapestry_ops.hub.repository import HubRepository;"
        "os.environ['RUN'] = str(os.getpid());"
        "HubRepository(sys.argv[1], pathlib.Path(sys.argv[2]), True).update()"
    )
    assert subprocess.run([sys.executable, "-c", script, hub.url, hub.cache]).returncode == -9
    repository.update()

    assert finished.exists()


def test_a_bundle_is_cloned_and_may_move(hub, tmp_path):
    hub.git("bundle", "create", tmp_path / "hub.bundle", "HEAD", "main")
    hub.repository(tmp_path / "hub.bundle").update()
    (tmp_path / "hub.bundle").unlink()
    hub.commit("2025-12-17 12:00", {FLU_ADMISSIONS: "third"})
    hub.git("bundle", "create", hub.path / "hub.bundle", "HEAD", "main")
    repository = hub.repository(hub.path / "hub.bundle")
    repository.update()

    assert admissions(repository) == [b"first", b"second", b"third"]


def test_a_local_clone_is_never_changed(hub):
    def state():
        return {path: path.stat().st_mtime_ns for path in hub.path.rglob("*")}

    before, repository = state(), hub.repository()
    repository.update()
    repository.snapshot(eastern("2026-01-01"))
    repository.model_output("team-a")

    assert (repository.path, repository.disease) == (hub.path, "flu")
    assert state() == before


def test_a_change_counts_from_its_merge_and_not_before_what_it_replaced(hub):
    hub.git("checkout", "-qb", "update")
    hub.commit("2025-12-16 09:00", {FLU_ADMISSIONS: "draft"})
    hub.commit("2025-12-16 10:00", {FLU_ADMISSIONS: "third"})
    hub.git("checkout", "-q", "main")
    hub.git("merge", "--no-ff", "-m", "Merge", "update", when="2025-12-18 08:00")
    hub.commit("2025-12-17 12:00", {FLU_ADMISSIONS: "backdated"})
    hub.commit("2036-01-01 12:00", {FLU_ADMISSIONS: "wrong clock"})
    hub.commit("2025-12-24 12:00", {FLU_ADMISSIONS: "fourth"})
    times = [version.time for version in hub.repository().versions(FLU_ADMISSIONS)]

    assert admissions(hub.repository())[2:4] == [b"third", b"backdated"]
    assert times[2:4] == [eastern("2025-12-18 08:00")] * 2
    assert times[-1] == eastern("2025-12-24 12:00")


def test_a_snapshot_has_the_populations_of_its_time_even_without_leading_zeros(hub):
    hub.commit(
        "2025-12-20 12:00", {LOCATIONS_FILE: '"","location","population"\r\n"1","US",310\r\n"2","1",6\r\n'}
    )
    repository = hub.repository()

    assert read_populations(repository.snapshot(eastern("2020-01-01"))) == {"US": 300, "01": 5}
    assert read_populations(repository.snapshot(eastern("2025-12-20 11:59"))) == {"US": 300, "01": 5}
    assert read_populations(repository.snapshot(eastern("2025-12-20 12:00"))) == {"US": 310, "01": 6}


@pytest.mark.parametrize(
    ("text", "message"),
    [("location,population\nUS,300\n01,NA\n", "line 3: 'NA'"), ("fips,population\n01,5\n", "no `location`")],
)
def test_unusable_populations_are_refused(hub, text, message):
    (hub.path / LOCATIONS_FILE).write_text(text)
    with pytest.raises(TapestryError, match=message):
        read_populations(hub.path)


def test_what_is_not_a_full_clone_of_a_hub_is_refused(hub, tmp_path):
    subprocess.run(["git", "clone", "-q", "--depth=1", hub.url, tmp_path / "shallow"], check=True)
    shutil.copytree(hub.path / "hub-config", tmp_path / "unzipped/hub-config")
    for source, message in {
        tmp_path / "absent": "no such folder",
        tmp_path: "has no hub-config/tasks.json",
        tmp_path / "unzipped": "not a git clone",
        tmp_path / "shallow": "git fetch --unshallow",
        hub.path / LOCATIONS_FILE: "Could not update",
        (tmp_path / "absent").as_uri(): "Could not update",
    }.items():
        with pytest.raises(TapestryError, match=message):
            hub.repository(source).update()


@pytest.fixture
def online(monkeypatch):
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file:http")
    monkeypatch.setenv("no_proxy", "*")


@pytest.mark.parametrize("address", ["alias:hub.git", "git@alias:hub.git", "ssh://alias/hub.git"])
def test_every_spelling_of_an_address_is_taken_for_remote(address, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_SSH_COMMAND", "false")
    with pytest.raises(TapestryError, match="TAPESTRY_OFFLINE is set"):
        HubRepository(address, tmp_path, offline=True).update()


def test_offline_contacts_no_host(httpserver, tmp_path, online):
    with pytest.raises(TapestryError, match=r"no copy of .* TAPESTRY_OFFLINE is set"):
        HubRepository(httpserver.url_for("/hub.git"), tmp_path, offline=True).update()
    assert httpserver.log == []


@pytest.mark.parametrize("login", ["", "user:secret@"])
def test_a_refused_login_fails_without_a_prompt_or_the_password(httpserver, tmp_path, online, login):
    challenge = {"WWW-Authenticate": 'Basic realm="hub"'}
    httpserver.expect_request("/hub.git/info/refs").respond_with_data(status=401, headers=challenge)
    url = httpserver.url_for("/hub.git").replace("://", f"://{login}")
    with pytest.raises(TapestryError, match=r"Authentication failed|prompts disabled") as caught:
        HubRepository(url, tmp_path, offline=False).update()
    assert "secret" not in str(caught.value)


def test_a_server_that_never_answers_is_given_up(tmp_path, online):
    with socket.create_server(("127.0.0.1", 0)) as server, pytest.raises(GitError, match="no answer"):
        Git(tmp_path).run("ls-remote", f"http://127.0.0.1:{server.getsockname()[1]}/hub.git", seconds=0.3)


def test_every_real_version_of_the_populations_is_read(real_hubs, tmp_path):
    repository = HubRepository(str(real_hubs["flusight"]), tmp_path, offline=True)
    versions = repository.versions(LOCATIONS_FILE)
    populations = [read_populations(repository.snapshot(version.time)) for version in versions]

    assert [len(each) for each in populations] == [53] * 5
    assert [each["01"] for each in populations[-2:]] == [5157699] * 2
