"""GitHub's REST interface, through `gh api`. Unlike `gh pr create`, it takes an organisation's fork."""

import json
import os
import re
import subprocess
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import urlencode

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.hub.git import is_remote
from tapestry_ops.workspace.known_hubs import KNOWN_HUBS
from tapestry_ops.workspace.workspace import Hub

HUB_BRANCH = "tapestry-hub"
"""The fork's branch that follows the hub."""
_SECONDS = 60
_PLAIN = {"GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1", "CLICOLOR_FORCE": "0", "GH_FORCE_TTY": ""}


@dataclass(frozen=True)
class PullRequest:
    hub: Hub
    fork: str
    branch: str

    @property
    def link(self) -> str:
        """The page on which a person can open it."""
        return f"https://github.com/{self._upstream}/compare/{self._head}?expand=1"

    def open(self, title: str, body: str) -> str:
        """The address of the branch's open request, which is created if there is none."""
        hub = f"repos/{self._upstream}"
        if found := _api(f"{hub}/pulls?{urlencode({'state': 'open', 'head': self._head})}"):
            return str(found[0]["html_url"])
        fields = {"title": title, "body": body, "head": self._head, "base": _api(hub)["default_branch"]}
        # An organisation's fork cannot let the hub's maintainers edit it, which is the default.
        return str(_api(f"{hub}/pulls", "POST", **fields, maintainer_can_modify=False)["html_url"])

    @property
    def _upstream(self) -> str:
        source = self.hub.settings.source
        if is_remote(source):
            return _repository(source)
        if self.hub.name not in KNOWN_HUBS:
            raise TapestryError(
                f"A pull request needs the hub's address. Give it as hubs.{self.hub.name}.source."
            )
        return _repository(KNOWN_HUBS[self.hub.name].address)

    @property
    def _head(self) -> str:
        return f"{_repository(self.fork).partition('/')[0]}:{self.branch}"


def show_fork(fork: str, commit: str) -> None:
    """Point a branch of the fork at one of the hub's commits. GitHub holds both, so nothing is uploaded."""
    refs = f"repos/{_repository(fork)}/git/refs"
    try:
        _api(f"{refs}/heads/{HUB_BRANCH}", "PATCH", sha=commit, force=True)
    except TapestryError:
        _api(refs, "POST", ref=f"refs/heads/{HUB_BRANCH}", sha=commit)


class Account(NamedTuple):
    login: str
    scopes: list[str] | None
    """None for a kind of token that has no scopes."""


def account() -> Account:
    """Who `gh` is logged in as."""
    headers, body = _gh("--include", "user").split("\n\n", 1)
    scopes = re.search(r"^x-oauth-scopes:(.*)", headers, re.IGNORECASE | re.MULTILINE)
    return Account(json.loads(body)["login"], re.findall(r"[\w:]+", scopes[1]) if scopes else None)


def _api(path: str, method: str = "GET", **fields: str | bool) -> Any:
    given = ("--input", "-") if fields else ()
    return json.loads(_gh("--method", method, *given, path, text=json.dumps(fields)))


def _gh(*arguments: str, text: str = "") -> str:
    try:
        done = subprocess.run(
            ["gh", "api", *arguments],
            input=text,
            capture_output=True,
            text=True,
            timeout=_SECONDS,
            env=os.environ | _PLAIN,
        )
    except FileNotFoundError:
        raise TapestryError("gh is not installed. Install it, and run `gh auth login`.") from None
    except subprocess.TimeoutExpired:
        raise TapestryError(f"gh gave no answer in {_SECONDS} seconds. Try again.") from None
    if done.returncode:
        complaint = done.stderr.strip().partition("\n")[0].removeprefix("gh: ").rstrip(".")
        raise TapestryError(f"gh failed: {complaint}. Check `gh auth status`.")
    return done.stdout


def _repository(address: str) -> str:
    """Its owner and name."""
    return "/".join(re.split(r"[/:]", address.rstrip("/").removesuffix(".git"))[-2:])
