"""The small records that the weekly run keeps. Reading them needs no array library, so `status` is quick."""

import logging
from datetime import date, datetime
from pathlib import Path
from typing import Literal, Self

from pydantic import AwareDatetime, BaseModel, ValidationError

from tapestry_ops.core.files import write_text
from tapestry_ops.core.weeks import EASTERN
from tapestry_ops.workspace.workspace import Workspace

log = logging.getLogger(__name__)

_SHOWN = 3

Stage = Literal["waiting", "fitting", "failed", "ready", "pushed", "sent", "done"]
"""`pushed` is on the fork, `sent` has a pull request, and `done` is in the hub."""


class Record(BaseModel, frozen=True):
    format: Literal[1] = 1

    @classmethod
    def read(cls, path: Path) -> Self | None:
        """None if it is absent or damaged. No record is worth a round, and the next run writes it anew."""
        try:
            return cls.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            return None
        except ValidationError:
            log.warning("Ignoring %s, which is damaged or from a newer tapestry-ops.", path)
            return None

    def write(self, path: Path) -> None:
        write_text(path, self.model_dump_json(indent=1))


class RoundState(Record, frozen=True):
    """Where one model stands in one round."""

    hub: str
    model_id: str
    reference_date: date
    deadline: AwareDatetime
    checked: AwareDatetime
    stage: Stage
    detail: str = ""
    file_sha256: str | None = None
    fallback: str | None = None
    to_follow: tuple[str, ...] = ()
    flags: int = 0
    needs_look: tuple[str, ...] = ()
    """Findings that a person should see before the file is sent."""
    left_out: tuple[str, ...] = ()
    withheld: Literal["shadow", "held"] | None = None
    """Why it is not to be sent."""
    error: str | None = None
    """What went wrong in the last attempt. An earlier forecast may stand all the same."""

    @property
    def title(self) -> str:
        return f"{self.hub} {self.reference_date} {self.model_id}"

    def describe(self) -> str:
        parts = [
            f"{self.stage} ({self.withheld})" if self.withheld else self.stage,
            self.fallback and f"FALLBACK: {self.fallback}",
            self.needs_look and f"NEEDS A LOOK: {_first_of(self.needs_look)}",
            self.left_out and f"INCOMPLETE: {_first_of(self.left_out)}",
            self.to_follow and f"{' and '.join(self.to_follow)} to follow",
            self.flags and f"{self.flags} flagged",
            self.detail,
            self.error and f"ERROR: {self.error}",
        ]
        return "; ".join(part for part in parts if part)


def _first_of(texts: tuple[str, ...]) -> str:
    more = f" (and {len(texts) - _SHOWN} more)" if len(texts) > _SHOWN else ""
    return "; ".join(text.rstrip(".") for text in texts[:_SHOWN]) + more


class Receipt(BaseModel, frozen=True):
    """One push of one version of a file."""

    time: AwareDatetime
    file_sha256: str
    commit: str
    link: str
    """The pull request or, if it could not be opened, the page on which to open it."""
    is_requested: bool


class Receipts(Record, frozen=True):
    receipts: tuple[Receipt, ...] = ()


class LastRun(Record, frozen=True):
    finished: AwareDatetime
    problems: tuple[str, ...]


class SchedulerState(Record, frozen=True):
    seen: AwareDatetime
    last_attempt: AwareDatetime


def state_path(workspace: Workspace, name: str) -> Path:
    return workspace.root / "state" / name


def round_state_path(workspace: Workspace, hub: str, model_id: str, reference_date: date) -> Path:
    return state_path(workspace, hub) / f"{reference_date}-{model_id}.json"


def eastern(instant: datetime) -> str:
    return f"{instant.astimezone(EASTERN):%a %Y-%m-%d %H:%M} Eastern"
