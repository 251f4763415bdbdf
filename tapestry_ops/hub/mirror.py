"""Our own copy of a remote hub: a partial, sparse clone, since a hub's forecasts run to gigabytes."""

import fcntl
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from tapestry_ops.core.files import write_text
from tapestry_ops.hub.git import Git, GitError

_FETCH = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules")
_PATTERNS = ".git/info/sparse-checkout"
_VITAL = (".git/config", ".git/index", _PATTERNS)
_LOCK_SECONDS = 900
_POLL_SECONDS = 0.1


class Mirror:
    """`checked_out` paths are in the work tree. Every past version of the `with_history` ones is held too."""

    def __init__(
        self, git: Git, source: str, checked_out: Sequence[str], with_history: Sequence[str]
    ) -> None:
        self._git = git
        self._source = source
        self._checked_out = checked_out
        self._with_history = with_history

    def is_whole(self) -> bool:
        """Whether the copy exists and has lost no files, as it may when a cache is cleaned."""
        if not all((self._git.folder / path).is_file() for path in _VITAL):
            return False
        # Naming the folder keeps git from turning to a repository that lies around ours.
        git, ours = replace(self._git, protocols="none"), "--git-dir=.git"
        try:
            git.run(ours, "ls-tree", "HEAD")
            return not git.run(ours, "ls-files", "--deleted")
        except GitError:
            return False

    def update(self) -> None:
        with self._locked() as git:
            if self.is_whole():
                git.run("remote", "set-url", "--", "origin", self._source)
                git.run(*_FETCH, "origin", "HEAD")
                self._check_out(git, "FETCH_HEAD")
            else:
                self._clone(replace(git, folder=git.folder.with_suffix(".draft")))

    def widen(self, paths: Sequence[str]) -> None:
        """Add folders, or files that match patterns, to the work tree, for good."""
        with self._locked() as git:
            before = _patterns(git)
            try:
                _set_patterns(git, [*before, *(f"/{path}" for path in paths)])
                git.run("reset", "--quiet", "--hard")
            except GitError:
                _set_patterns(git, before)
                raise

    def _clone(self, draft: Git) -> None:
        shutil.rmtree(draft.folder, ignore_errors=True)
        draft.folder.mkdir()
        partial = [] if Path(self._source).is_file() else ["--filter=blob:none"]
        options = ["--quiet", "--no-checkout", "--single-branch", "--no-tags", "--origin=origin", *partial]
        draft.run("clone", *options, "--", self._source, ".")
        draft.run("config", "core.sparseCheckout", "true")
        draft.run("config", "core.sparseCheckoutCone", "false")
        self._check_out(draft, "HEAD")
        shutil.rmtree(self._git.folder, ignore_errors=True)
        draft.folder.rename(self._git.folder)

    def _check_out(self, git: Git, tip: str) -> None:
        """Get the history's files first, so that a failure leaves the old tip, with all that it needs."""
        listing = git.text(
            "rev-list", "--objects", "--missing=print", "--first-parent", tip, "--", *self._with_history
        )
        missing = [line[1:] for line in listing.splitlines() if line.startswith("?")]
        if missing:
            batch = ("--no-write-fetch-head", "--filter=blob:none", "--stdin", "origin")
            git.run("-c", "fetch.negotiationAlgorithm=noop", *_FETCH, *batch, lines=missing)
        _set_patterns(git, [*_patterns(git), *(f"/{path}" for path in self._checked_out)])
        git.run("reset", "--quiet", "--hard", tip)

    @contextmanager
    def _locked(self) -> Iterator[Git]:
        """Git outlives a killed run, so it shares this lock. Any lock of its own is then stale."""
        self._git.folder.parent.mkdir(parents=True, exist_ok=True)
        with self._git.folder.with_suffix(".lock").open("a") as lock:
            _acquire(lock.fileno())
            try:
                inside = self._git.folder / ".git"
                for stale in (*inside.glob("*.lock"), *inside.glob("refs/**/*.lock")):
                    stale.unlink(missing_ok=True)
                yield replace(self._git, locks=(lock.fileno(),))
            finally:
                fcntl.flock(lock, fcntl.LOCK_UN)


def _acquire(descriptor: int) -> None:
    for _ in range(int(_LOCK_SECONDS / _POLL_SECONDS)):
        try:
            return fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(_POLL_SECONDS)
    raise GitError("another process has been updating our copy for too long")


def _patterns(git: Git) -> list[str]:
    file = git.folder / _PATTERNS
    return file.read_text(encoding="utf-8").splitlines() if file.exists() else []


def _set_patterns(git: Git, patterns: Sequence[str]) -> None:
    write_text(git.folder / _PATTERNS, "\n".join(dict.fromkeys(patterns)) + "\n")
