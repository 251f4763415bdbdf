"""Putting files on a branch of the user's fork. No work tree is needed, and no push is ever forced."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.hub.git import Git, GitError, is_remote
from tapestry_ops.weekly.faults import without_credentials
from tapestry_ops.workspace.settings_file import FILE_NAME
from tapestry_ops.workspace.workspace import Hub, Workspace

_SECONDS = 180


def fork_of(workspace: Workspace, hub: Hub) -> str:
    if not (fork := hub.settings.fork):
        raise TapestryError(
            f"There is no fork to send to. Fork the hub, and set hubs.{hub.name}.fork in {FILE_NAME}."
        )
    if workspace.settings.offline and is_remote(fork):
        raise TapestryError("Offline, nothing can be sent. Unset TAPESTRY_OFFLINE, on a node with a network.")
    return fork


def push(workspace: Workspace, hub: Hub, branch: str, files: Mapping[str, Path], message: str) -> str:
    """Make `branch` hold `files` (by their paths in the hub), and return its commit. Safe to repeat."""
    fork = fork_of(workspace, hub)
    with tempfile.TemporaryDirectory(prefix="tapestry-") as folder:
        git = Git(Path(folder), "file" if workspace.settings.offline else None)
        try:
            _borrow_from_hub(git, hub)
            commit = _commit(git, _parents(git, hub, branch, files, fork), files, message)
            git.run("push", "--quiet", "--no-thin", "fork", f"{commit}:refs/heads/{branch}", seconds=_SECONDS)
        except GitError as error:
            raise TapestryError(
                without_credentials(
                    f"Could not push to {fork}: {error}. `tapestry-ops doctor` checks git access."
                )
            ) from None
    return commit


def _borrow_from_hub(git: Git, hub: Hub) -> None:
    """An empty repository that reads our copy of the hub, and gets from the hub whatever that copy lacks."""
    copy = hub.repository.path
    objects = copy / Git(copy).text("rev-parse", "--git-path", "objects")
    git.run("init", "--quiet", "--bare")
    (git.folder / "objects/info/alternates").write_text(f"{objects}\n", encoding="utf-8")
    git.run("remote", "add", "--", "hub", hub.settings.source)
    git.run("config", "remote.hub.promisor", "true")
    git.run("update-ref", "refs/hub", hub.repository.tip()[0])


def _parents(git: Git, hub: Hub, branch: str, files: Mapping[str, Path], fork: str) -> list[str]:
    """The first gives the tree to build on.

    A new branch starts where the fork parted from the hub, so that a stale fork costs no upload of other
    teams' files. Once the hub holds a version, a correction has to start from the hub's newest commit.
    """
    git.run("remote", "add", "--", "fork", fork)
    listed = git.run("ls-remote", "fork", "HEAD", f"refs/heads/{branch}", seconds=_SECONDS).decode()
    tips = {name: commit for commit, name in map(str.split, listed.splitlines())}
    if tips:
        git.run("fetch", "--quiet", "--no-tags", "--filter=blob:none", "fork", *tips, seconds=_SECONDS)
    ours, hub_tip = tips.get(f"refs/heads/{branch}"), hub.repository.tip()[0]
    if git.text("ls-tree", hub_tip, "--", *files) and (
        not ours or git.text("rev-list", f"{ours}..{hub_tip}", "--", *files)
    ):
        return [hub_tip, ours] if ours else [hub_tip]
    if ours or "HEAD" not in tips:
        return [ours or hub_tip]
    try:
        return [git.text("merge-base", hub_tip, tips["HEAD"])]
    except GitError:
        raise GitError("it shares no history with the hub, so it is not a fork of it") from None


def _commit(git: Git, parents: list[str], files: Mapping[str, Path], message: str) -> str:
    git.run("read-tree", parents[0])
    for name, path in files.items():
        blob = git.text("hash-object", "-w", "--no-filters", "--", str(path.absolute()))
        git.run("update-index", "--add", "--cacheinfo", f"100644,{blob},{name}")
    tree = git.text("write-tree", "--missing-ok")
    if len(parents) == 1 and tree == git.text("rev-parse", f"{parents[0]}^{{tree}}"):
        return parents[0]
    return git.text(
        "commit-tree", tree, *(part for parent in parents for part in ("-p", parent)), "-m", message
    )
