"""Pushing to a fork. TEST_OLD_GITS lists folders with other versions of git, like PATH does."""

import os
import re
import shutil
import subprocess

import pytest

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.hub.git import OLDEST
from tapestry_ops.weekly.fork import push
from tapestry_ops.weekly.github import PullRequest
from tests.weekly.world import git, merge_by_itself

FILE, OTHERS = "model-output/Demo-Small/ours.csv", "model-output/Other-Team/theirs.csv"
REFUSE_WORKFLOWS = """#!/bin/sh
read old new ref
if git log --name-only --format= $new --not --all | grep -q .github/workflows; then
    echo 'refusing to allow an OAuth App to create or update workflow without `workflow` scope' >&2
    exit 1
fi
"""


@pytest.fixture(params=["", *filter(None, os.environ.get("TEST_OLD_GITS", "").split(os.pathsep))])
def git_version(request, monkeypatch):
    if request.param:
        monkeypatch.setenv("PATH", f"{request.param}{os.pathsep}{os.environ['PATH']}")
    return tuple(map(int, re.findall(r"\d+", subprocess.check_output(["git", "--version"], text=True))[:2]))


def add(world, path, content="x"):
    (world.hub / path).parent.mkdir(parents=True, exist_ok=True)
    (world.hub / path).write_text(content)
    git(world.hub, "add", path)
    git(world.hub, "commit", "-qm", "Add")


def send(world, content="1"):
    (path := world.root / "ours.csv").write_text(content)
    workspace = world.workspace
    workspace.hub("flusight").repository.update()
    return push(workspace, workspace.hub("flusight"), "ours", {FILE: path}, "Forecast \N{SNOWMAN}")


def is_up_to_date(world, fork):
    return git(world.hub, "rev-parse", "HEAD") in git(fork, "rev-list", "ours")


def test_sending_downloads_no_other_teams_file(git_version, world, fork, outside, tmp_path, cli):
    git(world.hub, "config", "uploadpack.allowFilter", "true")
    git(world.hub, "config", "uploadpack.allowAnySHA1InWant", "true")
    world.set("hubs.flusight.source", world.hub.as_uri())
    if git_version < OLDEST:
        with pytest.raises(TapestryError, match=r"needs 2\.29 or later"):
            send(world)
        assert "FAIL    git: This is git 2." in cli("doctor")[1]
        return
    add(world, OTHERS, "another team's forecast")
    git(fork, "fetch", "-q", world.hub, "main:main")
    add(world, f"{OTHERS}.2", "one that the fork lacks")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GIT_TRACE_PACKET", str(tmp_path / "packets"))
        first = send(world)
        assert send(world) == first
        add(world, FILE, "1")
        send(world, "2")
    wanted = set(re.findall(r"want (\w{40})", (tmp_path / "packets").read_text()))
    theirs = {git(world.hub, "rev-parse", f"HEAD:{path}") for path in (OTHERS, f"{OTHERS}.2")}
    assert wanted and not wanted & theirs
    assert (git(fork, "show", f"ours:{FILE}"), is_up_to_date(world, fork)) == ("2", True)
    git(fork, "fsck", "--strict")


def test_a_hub_that_merges_by_itself_gets_an_up_to_date_branch(world, fork):
    send(world)
    assert not is_up_to_date(world, fork)
    merge_by_itself(world)
    commit = send(world)
    assert is_up_to_date(world, fork)
    assert send(world) == commit


def test_a_token_that_may_not_push_workflows_still_sends_or_is_told_why(world, fork, caplog):
    (fork / "hooks/pre-receive").write_text(REFUSE_WORKFLOWS)
    (fork / "hooks/pre-receive").chmod(0o755)
    merge_by_itself(world)
    add(world, ".github/workflows/new.yml")
    send(world)
    assert (git(fork, "show", f"ours:{FILE}"), is_up_to_date(world, fork)) == ("1", False)
    assert "gh auth refresh -s workflow" in caplog.text
    add(world, FILE, "1")
    with pytest.raises(TapestryError, match="gh auth refresh -s workflow"):
        send(world, "2")


def test_an_organisations_fork_gets_its_request_and_doctor_reads_the_scopes(world, fork, outside, cli):
    fork = shutil.move(fork.parent, fork.parent.with_name("the-lab")) / fork.name
    world.set("hubs.flusight.fork", str(fork))
    send(world)
    request = PullRequest(world.workspace.hub("flusight"), str(fork), "ours")
    assert request.open("@title", "{body}") == request.open("Again", "") == "https://example.org/pull/1"
    assert [(r["head"], r["base"], r["title"]) for r in outside.requests] == [
        ("the-lab:ours", "main", "@title")
    ]
    outside.github.scopes = "repo, gist"
    assert re.search("WARN +gh: .*alice.*-s workflow", cli("doctor")[1])
