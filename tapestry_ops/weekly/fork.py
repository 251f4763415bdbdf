"""Putting files on a branch of the user's fork. No work tree is needed, and no push is ever forced."""

import logging
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from tapestry_ops.core.errors import TapestryError, without_credentials
from tapestry_ops.hub.git import Git, GitError, is_remote
from tapestry_ops.weekly.github import show_fork
from tapestry_ops.workspace.metadata import merges_by_itself
from tapestry_ops.workspace.settings_file import FILE_NAME
from tapestry_ops.workspace.workspace import Hub, Workspace

log = logging.getLogger(__name__)

WORKFLOW_SCOPE = (
    "The hub's own workflow files can reach your fork only by a token with the scope `workflow`. "
    "Run `gh auth refresh -s workflow`, or press Sync fork on the fork's page."
)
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
    fork, offline, hub_tip = fork_of(workspace, hub), workspace.settings.offline, hub.repository.tip()[0]
    with tempfile.TemporaryDirectory(prefix="tapestry-") as folder:
        git = Git(Path(folder), "file" if offline else None)
        try:
            _borrow_from_hub(git, hub)
            *preferred, last_resort = _starts(git, hub_tip, branch, files, fork, merges_by_itself(hub))

            def push_from(parents: list[str]) -> str:
                if hub_tip in parents and not offline:
                    with suppress(TapestryError):  # Without it, the push carries all that the fork lacks.
                        show_fork(fork, hub_tip)
                commit = _commit(git, parents, files, message)
                target = f"{commit}:refs/heads/{branch}"
                git.run("push", "--quiet", "--no-thin", "fork", target, seconds=_SECONDS)
                return commit

            for parents in preferred:
                try:
                    return push_from(parents)
                except GitError as error:
                    log.warning("The branch stays behind the hub, to be merged by hand: %s", _refusal(error))
            return push_from(last_resort)
        except GitError as error:
            raise TapestryError(without_credentials(f"Could not push to {fork}: {_refusal(error)}")) from None


def _refusal(error: GitError) -> str:
    advice = WORKFLOW_SCOPE if "workflow" in str(error) else "`tapestry-ops doctor` checks git access."
    return without_credentials(f"{error}. {advice}")


def _borrow_from_hub(git: Git, hub: Hub) -> None:
    """An empty repository that reads our copy of the hub, and gets from the hub whatever that copy lacks."""
    copy = hub.repository.path
    objects = copy / Git(copy).text("rev-parse", "--git-path", "objects")
    git.run("init", "--quiet", "--bare")
    (git.folder / "objects/info/alternates").write_text(f"{objects}\n", encoding="utf-8")
    git.run("remote", "add", "--", "hub", hub.settings.source)
    git.run("config", "remote.hub.promisor", "true")
    git.run("update-ref", "refs/hub", hub.repository.tip()[0])


def _starts(
    git: Git, hub_tip: str, branch: str, files: Mapping[str, Path], fork: str, up_to_date: bool
) -> list[list[str]]:
    """The parents that the new commit could have, best first. The first parent gives the tree to build on.

    A branch that starts where the fork parted from the hub brings none of the hub's later files with it. But
    once the hub holds a version, a correction has to start from the hub's newest commit.
    """
    git.run("remote", "add", "--", "fork", fork)
    listed = git.run("ls-remote", "fork", "HEAD", f"refs/heads/{branch}", seconds=_SECONDS).decode()
    tips = {name: commit for commit, name in map(str.split, listed.splitlines())}
    if not tips:
        return [[hub_tip]]
    git.run("fetch", "--quiet", "--no-tags", "--filter=blob:none", "fork", *tips, seconds=_SECONDS)
    ours = tips.get(f"refs/heads/{branch}")
    try:
        parted = git.text("merge-base", hub_tip, ours or tips["HEAD"])
    except GitError:
        raise GitError("it shares no history with the hub, so it is not a fork of it") from None
    behind, current = [ours or parted], [hub_tip, ours] if ours else [hub_tip]
    if parted == hub_tip:
        return [behind]
    if git.text("rev-list", "-1", f"{parted}..{hub_tip}", "--", *files):
        return [current]
    return [current, behind] if up_to_date else [behind]


def _commit(git: Git, parents: list[str], files: Mapping[str, Path], message: str) -> str:
    """With fast-import, which reads only trees. Before git 2.39, an index would download the whole hub."""
    blobs = {
        name: git.text("hash-object", "-w", "--no-filters", "--", str(path.absolute()))
        for name, path in files.items()
    }
    held = git.text("ls-tree", parents[0], "--", *files)
    if len(parents) == 1 and all(f"{blob}\t{name}" in held for name, blob in blobs.items()):
        return parents[0]
    script = [
        "commit refs/draft",
        f"author {git.text('var', 'GIT_AUTHOR_IDENT')}",
        f"committer {git.text('var', 'GIT_COMMITTER_IDENT')}",
        f"data {len(message.encode()) + 1}",
        message,
        f"from {parents[0]}",
        *(f"merge {parent}" for parent in parents[1:]),
        *(f"M 100644 {blob} {name}" for name, blob in blobs.items()),
    ]
    git.run("fast-import", "--quiet", "--force", lines=script)
    return git.text("rev-parse", "refs/draft")
