"""Proposing files to a hub: check them as it would, push them to the fork, and open the pull request."""

import logging
import shutil
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.hub.config import METADATA_DIR
from tapestry_ops.hub.validation import validate
from tapestry_ops.weekly.fork import fork_of, push
from tapestry_ops.weekly.github import PullRequest
from tapestry_ops.workspace.workspace import Hub, Workspace

log = logging.getLogger(__name__)


class Proposal(NamedTuple):
    commit: str
    link: str
    """The pull request or, if it could not be opened, the page on which to open it."""
    is_requested: bool


def stage(hub: Hub, sources: Mapping[str, Path], folder: Path) -> dict[str, Path]:
    """Lay out the hub in `folder` as the files would leave it, and validate there. Returns the copies."""
    shutil.copytree(hub.repository.snapshot(datetime.now(UTC)), folder, dirs_exist_ok=True)
    if (hub.repository.path / METADATA_DIR).is_dir():
        shutil.copytree(hub.repository.path / METADATA_DIR, folder / METADATA_DIR)
    for name, source in sources.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, folder / name)
    for name, source in sources.items():
        checks = validate(folder / name, folder, ignore_window=True, strict=not name.startswith(METADATA_DIR))
        if failures := [f"\n  {check.check}: {check.message}" for check in checks if check.status == "fail"]:
            raise TapestryError(f"The hub would refuse {source}:{''.join(failures)}")
    return {name: folder / name for name in sources}


def propose(
    workspace: Workspace, hub: Hub, branch: str, files: Mapping[str, Path], title: str, body: str
) -> Proposal:
    """Safe to repeat."""
    commit = push(workspace, hub, branch, files, title)
    request = PullRequest(hub, fork_of(workspace, hub), branch)
    if not workspace.settings.offline:
        try:
            return Proposal(commit, request.open(title, body), True)
        except TapestryError as error:
            log.warning("The pull request was not opened. %s", error)
    return Proposal(commit, request.link, False)
