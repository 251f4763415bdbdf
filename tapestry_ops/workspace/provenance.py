"""The record that is written beside every forecast file."""

from datetime import date
from pathlib import Path
from typing import Literal, Self

from pydantic import AwareDatetime, BaseModel, ValidationError

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.signals import Kind
from tapestry_ops.ensemble.manifest import Manifest, ReleaseEntry

Purpose = Literal["live", "replay", "trial"]


class Provenance(BaseModel, frozen=True):
    format: Literal[1] = 1
    hub: str
    model_id: str
    reference_date: date
    kind: Purpose
    """Only a live forecast, made with every seed while its round is open, may be submitted."""
    protocol: Literal["prospective"] = "prospective"
    made: AwareDatetime
    deadline: AwareDatetime
    version: str
    file_sha256: str
    rows: int
    outputs: tuple[str, ...]
    ensemble: str
    releases: tuple[ReleaseEntry, ...]
    """The newest release of each series and source among the inputs."""
    inputs_sha256: str
    """Names all that the file was made from: data, corrections, rules, members and code."""
    newest_weeks: dict[str, date | None]
    stand_in_cells: int
    fallback: str | None
    to_follow: tuple[Kind, ...] = ()
    """The targets that the file lacks for now, as their data and their deadline are later."""
    fixed: tuple[Kind, ...] = ()
    """The targets that had closed. Their rows are an earlier version's, and not from these inputs."""
    flags: tuple[str, ...]
    needs_look: tuple[str, ...] = ()
    """The flags that a person should see before the file is sent."""
    notes: tuple[str, ...]
    left_out: tuple[str, ...] = ()
    """The notes that say what the file lacks."""
    weights: dict[str, float] = {}
    bundle: Manifest | None
    """None where the baseline stood in for the model's ensemble."""

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.model_validate_json(path.read_bytes())
        except ValidationError as error:
            problem = error.errors()[0]["msg"]
            raise TapestryError(f"{path} is not a provenance record ({problem}). Forecast again.") from None

    def summary(self) -> str:
        members, seeds = self.ensemble if self.bundle else "the baseline", ""
        if self.bundle and self.bundle.members:
            members = f"{len(self.bundle.members)} members of {members}"
            seeds = f", seeds {' '.join(map(str, self.bundle.seeds))}"
        return (
            f"{self.model_id}, {self.reference_date}: {self.rows:,} rows from {members} ({self.kind}{seeds})"
        )


def beside(file: Path, folder: Literal["provenance", "workings"]) -> Path:
    """Where a record of a forecast file is kept."""
    return file.parents[2] / folder / file.parent.name / f"{file.stem}.json"
