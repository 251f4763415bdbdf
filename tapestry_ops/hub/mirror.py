"""Our own copy of a remote hub: a partial, sparse clone, since a hub's forecasts run to gigabytes."""

import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from tapestry_ops.core.files import write_text
from tapestry_ops.hub.git import Git, GitError

_FETCH = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules")
_LOCK_SECONDS = 1800


class Mirror:
    """`checked_out` paths are in the work tree. Every past version of the `with_history` ones is held too."""

    def __init__(
        self, git: Git, source: str, checked_out: Sequence[str], with_history: Sequence[str]
    ) -> None:
        self._git = git
        self._source = source
        self._checked_out = checked_out
        self._with_history = with_history

    def update(self) -> None:
        with self._locked():
            if self._git.folder.exists():
                self._git.run("remote", "set-url", "--", "origin", self._source)
                self._git.run(*_FETCH, "origin", "HEAD")
                self._check_out(self._git, "FETCH_HEAD")
            else:
                self._clone()

    def widen(self, path: str) -> None:
        """Add a folder to the work tree, for good."""
        with self._locked():
            before = self._patterns(self._git)
            try:
                self._set_patterns(self._git, [*before, f"/{path}/"])
                self._git.run("reset", "--quiet", "--hard")
            except GitError:
                self._set_patterns(self._git, before)
                raise

    def _clone(self) -> None:
        """Each attempt has its own draft, since a killed run's git may still be at work on an older one."""
        folder = self._git.folder
        for abandoned in folder.parent.glob(f"{folder.name}.*.draft"):
            shutil.rmtree(abandoned, ignore_errors=True)
        draft = folder.with_name(f"{folder.name}.{uuid.uuid4().hex[:8]}.draft")
        partial = [] if Path(self._source).is_file() else ["--filter=blob:none"]
        options = ["--quiet", "--no-checkout", "--single-branch", "--no-tags", "--origin=origin", *partial]
        replace(self._git, folder=draft.parent).run("clone", *options, "--", self._source, draft.name)
        git = replace(self._git, folder=draft)
        git.run("config", "core.sparseCheckout", "true")
        git.run("config", "core.sparseCheckoutCone", "false")
        self._check_out(git, "HEAD")
        draft.rename(folder)

    def _check_out(self, git: Git, tip: str) -> None:
        """Get the history's files first, so that a failure leaves the old tip, with all that it needs."""
        listing = git.text(
            "rev-list", "--objects", "--missing=print", "--first-parent", tip, "--", *self._with_history
        )
        missing = [line[1:] for line in listing.splitlines() if line.startswith("?")]
        if missing:
            batch = ("--no-write-fetch-head", "--filter=blob:none", "--stdin", "origin")
            git.run("-c", "fetch.negotiationAlgorithm=noop", *_FETCH, *batch, lines=missing)
        self._set_patterns(git, [*self._patterns(git), *(f"/{path}" for path in self._checked_out)])
        git.run("reset", "--quiet", "--hard", tip)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Only the holder of this lock changes the clone, so any lock of git's own is a killed run's."""
        from filelock import FileLock

        self._git.folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self._git.folder.with_suffix(".lock"), timeout=_LOCK_SECONDS):
            inside = self._git.folder / ".git"
            for stale in (*inside.glob("*.lock"), *inside.glob("refs/**/*.lock")):
                stale.unlink(missing_ok=True)
            yield

    @staticmethod
    def _patterns(git: Git) -> list[str]:
        file = git.folder / ".git/info/sparse-checkout"
        return file.read_text(encoding="utf-8").splitlines() if file.exists() else []

    @staticmethod
    def _set_patterns(git: Git, patterns: Sequence[str]) -> None:
        write_text(git.folder / ".git/info/sparse-checkout", "\n".join(dict.fromkeys(patterns)) + "\n")
