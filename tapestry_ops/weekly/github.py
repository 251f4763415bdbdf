"""Pull requests, through GitHub's `gh`."""

import json
import os
import re
import subprocess
from dataclasses import dataclass

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.hub.git import is_remote
from tapestry_ops.workspace.create import PUBLIC_HUBS
from tapestry_ops.workspace.workspace import Hub

_SECONDS = 60


@dataclass(frozen=True)
class PullRequest:
    hub: Hub
    fork: str
    branch: str

    @property
    def link(self) -> str:
        """The page on which a person can open it."""
        return f"https://github.com/{self._upstream}/compare/{self._owner}:{self.branch}?expand=1"

    def open(self, title: str, body: str) -> str:
        """The address of the branch's open request, which is created if there is none."""
        fields = ("--state", "open", "--json", "url,headRepositoryOwner")
        for found in json.loads(gh("pr", "list", "--repo", self._upstream, "--head", self.branch, *fields)):
            if found["headRepositoryOwner"]["login"].lower() == self._owner.lower():
                return str(found["url"])
        head = f"{self._owner}:{self.branch}"
        created = gh(
            "pr", "create", "--repo", self._upstream, "--head", head, "--title", title, "--body", body
        )
        return created.rpartition("\n")[2]

    @property
    def _upstream(self) -> str:
        source = self.hub.settings.source
        public = {str(name): address for name, address in PUBLIC_HUBS.items()}
        return "/".join(_owner_and_name(source if is_remote(source) else public[self.hub.name]))

    @property
    def _owner(self) -> str:
        return _owner_and_name(self.fork)[0]


def gh(*arguments: str) -> str:
    try:
        done = subprocess.run(
            ["gh", *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=_SECONDS,
            env=os.environ | {"GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1"},
        )
    except FileNotFoundError:
        raise TapestryError("gh is not installed. Install it, and run `gh auth login`.") from None
    except subprocess.TimeoutExpired:
        raise TapestryError(f"gh gave no answer in {_SECONDS} seconds. Try again.") from None
    if done.returncode:
        complaint = done.stderr.strip().partition("\n")[0].rstrip(".")
        raise TapestryError(f"gh failed: {complaint}. Check `gh auth status`.")
    return done.stdout.strip()


def _owner_and_name(address: str) -> list[str]:
    return re.split(r"[/:]", address.rstrip("/").removesuffix(".git"))[-2:]
