"""The record of every switch of ensemble. Entries are only ever added, and the settings are never edited."""

import getpass
import os
from collections.abc import Sequence
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import AwareDatetime, BaseModel, Field, ValidationError, field_serializer

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.files import write_text
from tapestry_ops.ensemble.spec import Ensemble
from tapestry_ops.members.own.recipes import Program
from tapestry_ops.workspace.workspace import Hub, Workspace

FILE_NAME = "promotions.jsonl"


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return f"uid {os.getuid()}"


class Switch(BaseModel, frozen=True):
    format: Literal[1] = 1
    action: Literal["promote", "rollback"]
    who: str = Field(default_factory=_user)
    when: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))
    hub: str
    model: str
    first_round: date
    """The reference date from which it applies."""
    setting: str
    """The model's `ensemble` in the settings then. The switch applies only while they still say so."""
    replaces: str
    ensemble: Ensemble | None = None
    """What was promoted, whole, so that no later edit of its file gets past the gate."""
    sources: dict[str, str] = {}
    """By recipe, the hash of a team's own code, so that no later edit of that gets past the gate either."""
    override: str | None = None
    """The reason given for overruling the gate."""
    gate: dict[str, Any] = {}
    """The gate's figures and objections."""

    @property
    def promoted(self) -> Ensemble | None:
        if not (self.ensemble and self.sources):
            return self.ensemble
        recipes = {
            name: recipe.with_source(self.sources[name]) if isinstance(recipe, Program) else recipe
            for name, recipe in self.ensemble.recipes.items()
        }
        return self.ensemble.model_copy(update={"recipes": recipes})

    @field_serializer("ensemble")
    def _as_stated(self, ensemble: Ensemble | None) -> dict[str, Any] | None:
        """Without the defaults, so that the record outlives a setting that it never used."""
        return ensemble.model_dump(mode="json", exclude_defaults=True) if ensemble else None


def read_switches(workspace: Workspace) -> list[Switch]:
    path, switches = workspace.root / FILE_NAME, []
    for number, line in enumerate(_lines(path), 1):
        try:
            switches += (
                [Switch.model_validate_json(line, context={"root": workspace.root})] if line.strip() else []
            )
        except ValidationError as error:
            problem = error.errors()[0]
            if problem["loc"] == ("format",):
                raise TapestryError(f"{path} is from a newer tapestry-ops. Upgrade to use it.") from None
            raise TapestryError(
                f"Line {number} of {path} is damaged: {problem['msg']}. Restore the file from a backup, "
                "or delete the line and promote again."
            ) from None
    return switches


def record(workspace: Workspace, switch: Switch) -> None:
    from filelock import FileLock

    path = workspace.root / FILE_NAME
    workspace.cache.mkdir(exist_ok=True)
    with FileLock(workspace.cache / "promotions.lock"):
        write_text(path, "".join(f"{line}\n" for line in (*_lines(path), switch.model_dump_json())))


def standing(switches: Sequence[Switch], hub: Hub, model: str, reference_date: date) -> list[Switch]:
    """The model's promotions by that round that were not rolled back. The last is in force."""
    stack: list[Switch] = []
    wanted = hub.name, model, hub.settings.models[model].ensemble
    for switch in switches:
        if (switch.hub, switch.model, switch.setting) == wanted and switch.first_round <= reference_date:
            stack = [*stack, switch] if switch.action == "promote" else stack[:-1]
    return stack


def _lines(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8-sig").rstrip("\n").split("\n") if path.exists() else []
