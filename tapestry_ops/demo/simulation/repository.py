"""Writing a whole git history at once."""

import os
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from tapestry_ops.core.errors import TapestryError


@dataclass(frozen=True)
class Commit:
    time: datetime
    message: str
    files: dict[str, bytes]


def write_repository(path: Path, commits: Sequence[Commit]) -> None:
    """Make `path` a repository with these commits on `main`, checked out."""
    path.mkdir(parents=True, exist_ok=True)
    _git(path, "init", "--quiet", "--initial-branch=main")
    _git(path, "-c", "pack.compression=1", "fast-import", "--quiet", stdin=b"".join(_stream(commits)))
    _git(path, "read-tree", "--reset", "-u", "main")


def _stream(commits: Sequence[Commit]) -> Iterator[bytes]:
    # git stores a blob as its difference from the one before, so a file's versions go in together.
    versions = sorted((name, number) for number, commit in enumerate(commits) for name in commit.files)
    marks = {version: mark for mark, version in enumerate(versions, 1)}
    for (name, number), mark in marks.items():
        content = commits[number].files[name]
        yield f"blob\nmark :{mark}\ndata {len(content)}\n".encode()
        yield content
    for number, commit in enumerate(commits):
        lines = [
            "commit refs/heads/main",
            f"committer Simulated hub <hub@example.org> {commit.time.timestamp():.0f} {commit.time:%z}",
            f"data <<END\n{commit.message}\nEND",
            *(f"M 100644 :{marks[name, number]} {name}" for name in commit.files),
        ]
        yield "\n".join([*lines, "\n"]).encode()


def _git(path: Path, *arguments: str, stdin: bytes = b"") -> None:
    # The caller's git settings could change the files' bytes, or point git at another repository.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    try:
        subprocess.run(
            ["git", *arguments], cwd=path, input=stdin, env=environment, capture_output=True, check=True
        )
    except FileNotFoundError:
        raise TapestryError("git was not found. Install git, then try again.") from None
    except subprocess.CalledProcessError as error:
        cause = error.stderr.decode(errors="replace").strip()
        raise TapestryError(f"git could not write {path}: {cause}. Try another folder.") from None
