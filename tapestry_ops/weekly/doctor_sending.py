"""`doctor`'s checks of what sending needs: metadata, forks and `gh`. Nothing is pushed."""

import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import yaml

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.hub.git import Git, GitError, is_remote
from tapestry_ops.weekly.fork import WORKFLOW_SCOPE
from tapestry_ops.weekly.github import account
from tapestry_ops.weekly.proposal import stage
from tapestry_ops.weekly.registration import unsent_metadata
from tapestry_ops.workspace.metadata import USERS, merges_by_itself, metadata_file, registered_file
from tapestry_ops.workspace.workspace import Hub, Workspace

Diagnosis = tuple[Literal["pass", "warn", "fail", "skipped"], str]

OFFLINE: Diagnosis = "skipped", "This node is offline."
SECONDS = 20


@dataclass(frozen=True)
class Sending:
    workspace: Workspace

    def metadata(self, hub: Hub, name: str) -> Diagnosis:
        try:
            with tempfile.TemporaryDirectory(prefix="tapestry-") as folder:
                unsent = stage(hub, sources := unsent_metadata(self.workspace, hub, name), Path(folder))
        except TapestryError as error:
            return self._unready(str(error))
        path = next(iter(sources.values()), None) or metadata_file(self.workspace, hub, name)
        assert path is not None
        if merges_by_itself(hub) and not self._is_listed(yaml.safe_load(path.read_bytes()).get(USERS) or []):
            return "warn", (
                f"Your forecasts will wait for a person to merge them. Add your GitHub name to {USERS} in "
                f"submissions/{hub.name}/model-metadata/{path.name}. Run `tapestry-ops submit --metadata`."
            )
        if not unsent:
            return "pass", f"The hub holds {path.name}."
        if registered_file(self.workspace, hub, name):
            return (
                "warn",
                f"{path} differs from the hub's. Run `tapestry-ops submit --metadata`, or delete it.",
            )
        return "pass", f"{path.name} is valid, and not in the hub yet. Run `tapestry-ops submit --metadata`."

    def _is_listed(self, users: list[str] | str) -> bool:
        """Where `gh` cannot say who we are, any name will do."""
        listed = [str(user).lower() for user in ([users] if isinstance(users, str) else users)]
        with suppress(TapestryError):
            if not self.workspace.settings.offline:
                return account().login.lower() in listed
        return bool(listed)

    def fork(self, hub: Hub) -> Diagnosis:
        offline, fork = self.workspace.settings.offline, hub.settings.fork
        if fork is None:
            return self._unready(f"`submit` needs one. Fork the hub, and set hubs.{hub.name}.fork.")
        if offline and is_remote(fork):
            return OFFLINE
        with tempfile.TemporaryDirectory(prefix="tapestry-") as folder:
            git = Git(Path(folder), "file" if offline else None)
            git.run("init", "--quiet", "--bare")
            try:
                commit = git.text("commit-tree", git.text("mktree"), "-m", "Check access")
            except GitError:
                return (
                    "fail",
                    "git cannot commit here. Set user.name and user.email with `git config --global`.",
                )
            try:
                git.run("push", "--dry-run", "--", fork, f"{commit}:refs/heads/access-check", seconds=SECONDS)
            except GitError as error:
                raise TapestryError(
                    f"git cannot push to it: {error}. Check the address, and your key."
                ) from None
        return "pass", "git can push to it without a prompt."

    def gh(self) -> Diagnosis:
        if self.workspace.settings.offline:
            return OFFLINE
        try:
            login, scopes = account()
        except TapestryError as error:
            return self._unready(f"{error} Until then, you open each pull request from a link.")
        if scopes is None or not {"repo", "public_repo"} & set(scopes):
            return (
                "warn",
                "This token may not open requests. Use a classic one, with `public_repo`.",
            )
        if "workflow" not in scopes:
            return "warn", f"It is logged in as {login}. {WORKFLOW_SCOPE}"
        return "pass", f"It is logged in as {login}."

    def _unready(self, message: str) -> Diagnosis:
        """What blocks sending is a failure only where sending is automatic."""
        return "fail" if self.workspace.settings.send.automatic else "warn", message
