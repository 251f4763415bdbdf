"""Running a team's code in a process of its own, where a crash or a hang costs only its forecast."""

import logging
import os
import select
import signal
import subprocess
import time
import weakref
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from tapestry_ops.core.errors import TapestryError

log = logging.getLogger(__name__)

_TAIL_BYTES = 4000
_LAST_LINES = 3
_LONGEST_COMPLAINT = 400
_POLL_SECONDS = 0.005


class TimedOutError(TapestryError):
    def __init__(self, seconds: float) -> None:
        super().__init__(
            f"It was stopped after {seconds:g} seconds. If it needs longer, raise the recipe's `timeout`."
        )


class Process:
    """It is stopped, with any process that it started, by `stop` or when this object goes.

    What it prints goes to a file, and is shown only if it fails. With `talks`, it answers line by line.
    """

    def __init__(self, arguments: Sequence[str | Path], folder: Path, talks: bool = False) -> None:
        self._printed = TemporaryFile()  # noqa: SIM115 (`stop` closes it)
        try:
            self._process = subprocess.Popen(
                arguments,
                bufsize=0,
                cwd=folder,
                stdin=subprocess.PIPE if talks else subprocess.DEVNULL,
                stdout=subprocess.PIPE if talks else self._printed,
                stderr=self._printed,
                start_new_session=True,
            )
        except OSError as error:
            self._printed.close()
            raise TapestryError(
                f"{arguments[0]} could not be started: {error.strerror}. Install it, or correct the recipe."
            ) from None
        self.stop = weakref.finalize(self, _stop, self._process, self._printed)

    def finish(self, seconds: float) -> None:
        """Wait for it to end, and raise an error with its last words unless it succeeded."""
        try:
            limit = time.monotonic() + seconds
            while (status := self._process.poll()) is None:
                if time.monotonic() > limit:
                    raise TimedOutError(seconds)
                time.sleep(_POLL_SECONDS)
            if status:
                how = f"with status {status}" if status > 0 else f"by signal {-status}"
                raise TapestryError(f"It ended {how}: {self._last_words() or 'it printed nothing'}")
        finally:
            self.stop()

    def ask(self, question: str, seconds: float) -> None:
        """Send a line and wait for one back. If none comes, the process has been stopped."""
        assert self._process.stdin
        assert self._process.stdout
        try:
            with suppress(BrokenPipeError):
                self._process.stdin.write(f"{question}\n".encode())
            limit = time.monotonic() + seconds
            while not select.select([self._process.stdout], [], [], min(seconds, 1))[0]:
                if self._process.poll() is not None:  # A process that it started still holds the pipe.
                    break
                if time.monotonic() > limit:
                    raise TimedOutError(seconds)
            else:
                if self._process.stdout.readline():
                    return
            self.finish(seconds)
            raise TapestryError("It ended Python before it returned. Return the forecast instead.")
        except BaseException:
            self.stop()
            raise

    def _last_words(self) -> str:
        self._printed.seek(max(self._printed.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
        text = self._printed.read().decode(errors="replace")
        log.debug("%s printed:\n%s", self._process.args, text)
        lines = text.rpartition("\f")[2].strip().splitlines()[-_LAST_LINES:]
        return " ".join(" ".join(lines).split())[-_LONGEST_COMPLAINT:]


def _stop(process: "subprocess.Popen[bytes]", printed: IO[bytes]) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    with process, printed:
        process.wait()
