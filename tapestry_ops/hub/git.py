"""Reading a git repository's history, with few processes, time-outs and no prompts."""

import os
import re
import signal
import subprocess
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.weeks import WEEK

OLDEST = (2, 29)
"""The first version that can fetch a list of missing files."""
_SECONDS = 600
_REDIRECTIONS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")
_SETTINGS = (
    "http.lowSpeedLimit=1000",
    "http.lowSpeedTime=60",
    "gc.autoDetach=false",
    "core.autocrlf=false",
    "core.quotePath=false",
    "log.showSignature=false",
    "log.showRoot=true",
    "log.follow=false",
)


def is_address(source: str) -> bool:
    """Whether git would take `source` for a URL (or for `host:path`) rather than a folder."""
    return re.match(r"[^/\\]{2,}:", source) is not None


def is_remote(source: str) -> bool:
    return is_address(source) and not source.startswith("file://")


class GitError(TapestryError):
    """Git's own complaint, to which the caller adds what it was doing and the next step."""


@dataclass(frozen=True)
class Version:
    """A file as one commit left it. `blob` is None if the commit deleted it."""

    path: str
    commit: str
    time: datetime
    blob: str | None


@dataclass(frozen=True)
class Git:
    """`protocols`, if given, lists the only transports that git may use, even to fetch a missing file."""

    folder: Path
    protocols: str | None = None
    locks: tuple[int, ...] = ()
    """Descriptors of locked files, which git keeps open until it ends."""

    def run(self, *arguments: str, lines: Iterable[str] = (), seconds: float = _SECONDS) -> bytes:
        settings = [part for setting in _SETTINGS for part in ("-c", setting)]
        try:
            # In a session of its own, neither git nor ssh has a terminal on which to ask for a password.
            process = subprocess.Popen(
                ["git", "-C", self.folder, *settings, *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=self._environment(),
                start_new_session=True,
                pass_fds=self.locks,
            )
        except FileNotFoundError:
            raise TapestryError("Reading a hub needs git, which was not found. Install git.") from None
        with process:
            try:
                output, errors = process.communicate("".join(f"{line}\n" for line in lines).encode(), seconds)
            except subprocess.TimeoutExpired:
                raise GitError(f"git gave no answer in {seconds:g} seconds") from None
            finally:
                if process.returncode is None:
                    with suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL)
        if process.returncode:
            if arguments != ("--version",):
                self.require_version()
            raise GitError(_complaint(errors.decode(errors="replace")))
        return output

    def text(self, *arguments: str) -> str:
        return self.run(*arguments).decode(errors="replace").strip()

    def require_version(self) -> str:
        """The version of git, or an error if it is too old. Whatever else it failed for is then moot."""
        numbers = tuple(map(int, re.findall(r"\d+", replace(self, folder=Path("/")).text("--version"))[:2]))
        found, oldest = (".".join(map(str, version)) for version in (numbers, OLDEST))
        if numbers < OLDEST:
            raise TapestryError(f"This is git {found}; tapestry-ops needs {oldest} or later. Upgrade git.")
        return found

    def versions(self, paths: Sequence[str]) -> list[Version]:
        """Every change to files under `paths` along the first-parent history, oldest first.

        A pull request's data count from its merge, not from when its author committed them. A change does not
        count as earlier than the one that it replaced, unless that one's clock was over a week fast.
        """
        options = ("--first-parent", "-m", "--reverse", "--raw", "--no-abbrev", "--no-renames", "--no-color")
        versions: list[Version] = []
        latest: dict[str, int] = {}
        commit, seconds = "", "0"
        for line in self.text("log", *options, "--format=%H %ct", "HEAD", "--", *paths).splitlines():
            if line.startswith(":"):
                change, path = line.split("\t", 1)
                *_, blob, status = change.split()
                behind = latest.get(path, 0) - int(seconds)
                latest[path] = int(seconds) + (behind if 0 < behind <= WEEK.total_seconds() else 0)
                time = datetime.fromtimestamp(latest[path], UTC)
                versions.append(Version(path, commit, time, None if status == "D" else blob))
            elif line:
                commit, seconds = line.split()
        return versions

    def blobs(self, names: Sequence[str]) -> list[bytes]:
        output = self.run("cat-file", "--batch", lines=names) if names else b""
        contents, start = [], 0
        for name in names:
            body = output.index(b"\n", start) + 1
            size = output[start:body].split()[-1]
            if not size.isdigit():
                raise GitError(f"object {name} is missing")
            contents.append(output[body : body + int(size)])
            start = body + int(size) + 1
        return contents

    def _environment(self) -> dict[str, str]:
        environment = {name: value for name, value in os.environ.items() if name not in _REDIRECTIONS}
        environment |= {"GIT_TERMINAL_PROMPT": "0", "GIT_ASKPASS": "", "SSH_ASKPASS": "", "LC_ALL": "C"}
        if self.protocols is not None:
            environment["GIT_ALLOW_PROTOCOL"] = self.protocols
        return environment


def _complaint(errors: str) -> str:
    lines = errors.strip().splitlines() or ["git failed"]
    if rejected := re.search(r"\[remote rejected\].*?\((.*)\)", errors):
        return "; ".join([*re.findall(r"^remote: (\S.*?) *$", errors, re.MULTILINE)[:1], rejected[1]])
    fatal = next((line for line in lines if line.startswith(("fatal:", "error:"))), lines[-1])
    return fatal.removeprefix("fatal: ").removeprefix("error: ").rstrip(".")
