"""The workspace's two locks. The system frees them when their holder dies, so none is ever stale."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from filelock import FileLock, Timeout

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.weekly.records import state_path
from tapestry_ops.workspace.workspace import Workspace

_WAIT_MINUTES = 12


@contextmanager
def submissions_lock(workspace: Workspace) -> Iterator[None]:
    """Held while forecasting and sending, and never while fitting."""
    try:
        held = _lock(workspace, "run.lock").acquire(timeout=60 * _WAIT_MINUTES)
    except Timeout:
        raise TapestryError(
            f"Another `run` or `submit` has held this workspace for {_WAIT_MINUTES} minutes. "
            "Stop it, and run again."
        ) from None
    with held:
        yield


@contextmanager
def fitting_lock(workspace: Workspace) -> Iterator[bool]:
    """Yields False, at once, if another run is fitting."""
    with ExitStack() as held:
        lock = _lock(workspace, "fit.lock")
        with suppress(Timeout):
            held.enter_context(lock.acquire(blocking=False))
        yield lock.is_locked


def _lock(workspace: Workspace, name: str) -> FileLock:
    path = state_path(workspace, name)
    path.parent.mkdir(exist_ok=True)
    return FileLock(path)
