"""Setting a workspace up to run on GitHub Actions, in a repository that keeps it between runs."""

import sys
from collections.abc import Iterator
from datetime import date
from importlib.resources import files
from pathlib import Path

from tapestry_ops.core.files import write_text
from tapestry_ops.hub.deadlines import Closing
from tapestry_ops.weekly.timetable import TICK_MINUTES, WORKFLOW
from tapestry_ops.weekly.wheel import pinned_requirements, write_wheel
from tapestry_ops.workspace.workspace import Workspace

_INSTALL = Path(".github/tapestry-ops")
_IGNORED = ("/cache/", "/trials/", "/backtests/", "/.venv/", "__pycache__/", "*.lock", ".*.tmp", "*.env")
_UNCONVERTED = ("/archive/** -text", "/bundles/** -text", "/submissions/** -text")
"""These are checked by their hashes, so git must leave their line ends alone."""
_FIRST_MINUTE = 7
"""GitHub is busiest on the hour, and then delays or drops runs."""


def write_workflow(workspace: Workspace) -> list[Path]:
    """Write the workflow, unless it is there, and this version of the program for it to install."""
    root, written = workspace.root, []
    if not (root / WORKFLOW).exists():
        text = (files(__package__) / "workflow.yml").read_text(encoding="utf-8")
        schedule = "\n".join(f'    - cron: "{line}"  # {why}' for line, why in _schedule(workspace))
        write_text(root / WORKFLOW, text.replace("@SCHEDULE@", schedule))
        written.append(WORKFLOW)
    write_text(root / _INSTALL / ".python-version", f"{sys.version_info.major}.{sys.version_info.minor}\n")
    write_text(root / _INSTALL / "requirements.txt", "".join(f"{line}\n" for line in pinned_requirements()))
    wheel = write_wheel(root / _INSTALL)
    for old in set(wheel.parent.glob("tapestry_ops-*.whl")) - {wheel}:
        old.unlink()
    _add_lines(root / ".gitignore", _IGNORED)
    _add_lines(root / ".gitattributes", _UNCONVERTED)
    return [*written, _INSTALL, Path(".gitignore"), Path(".gitattributes")]


def _schedule(workspace: Workspace) -> Iterator[tuple[str, str]]:
    """09:00 to 23:00 in New York is 13:00 to 03:00 UTC in summer, and 14:00 to 04:00 in winter."""
    minutes = ",".join(map(str, range(_FIRST_MINUTE, 60, TICK_MINUTES)))
    saturday = date(2000, 1, 1)
    days = {(hub.settings.closing or Closing()).day(saturday) for hub in workspace.hubs.values()}
    for day in sorted(days):
        yield f"{minutes} 13-23 * * {day.isoweekday() % 7}", f"{day:%A}, from 09:00"
        yield f"{minutes} 0-3 * * {(day.isoweekday() + 1) % 7}", f"{day:%A}, until 23:00"
    yield "12 0,2,3,14,20 * * *", "Daily, and in the evening in case a deadline has moved there"


def _add_lines(path: Path, wanted: tuple[str, ...]) -> None:
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    write_text(path, "\n".join([*lines, *(line for line in wanted if line not in lines)]) + "\n")
