"""The archive's table of contents. Replacing this one file is what commits a change."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, ValidationError

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.files import write_text
from tapestry_ops.data.release import HUB, Instant, Quarantined, ReleaseInfo, Retraction

FORMAT = 2
"""Format 1 is the same without the fields that have defaults. Its readers would overlook retractions."""


@dataclass(frozen=True)
class Shelved:
    """A release, and where its rows are."""

    info: ReleaseInfo
    content: str
    file: str
    start: int
    stop: int
    added: Instant | None = None
    undated: bool = False
    origin: str | None = None


class _Versioned(BaseModel):
    model_config = ConfigDict(defer_build=True)

    format: int


class Catalogue(_Versioned):
    entries: list[Shelved]
    quarantined: list[Quarantined]
    origins: set[str]
    """Names of the inputs that have been read in full, which a later fetch can skip."""
    retractions: list[Retraction] = []
    """In the order entered. Nothing is ever taken off this record."""
    tips: dict[str, str] = {}
    """By hub, a hash of the history of its target data when we last read it."""

    @classmethod
    def empty(cls) -> Self:
        return cls(format=FORMAT, entries=[], quarantined=[], origins=set())

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            content = path.read_bytes()
            if (version := _Versioned.model_validate_json(content).format) > FORMAT:
                raise TapestryError(
                    f"The archive in {path.parent} has format {version}, and this version of "
                    f"tapestry-ops reads format {FORMAT}. Upgrade tapestry-ops."
                )
            return cls.model_validate_json(content)
        except (OSError, ValidationError) as error:
            cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
            raise TapestryError(
                f"The archive's catalogue {path} is missing or damaged ({cause}). Restore the archive from a "
                "backup, or move it aside and fetch and import again."
            ) from error

    def save(self, path: Path) -> None:
        self.format = FORMAT
        write_text(path, self.model_dump_json(exclude_defaults=True))

    def in_order(self, series: str | None = None) -> list[Shelved]:
        """From the release that yields to every other, to the one that overrules them all."""
        chosen = [entry for entry in self.entries if series in (None, entry.info.series)]
        return sorted(chosen, key=lambda entry: precedence(entry.info))

    def last_words(self) -> dict[str, Retraction]:
        """The newest line of the record for each release that has one."""
        return {retraction.release: retraction for retraction in self.retractions}

    def retracted(self) -> dict[str, Retraction]:
        """The retractions in force, by release."""
        return {release: last for release, last in self.last_words().items() if not last.undo}


def precedence(release: ReleaseInfo) -> tuple[datetime, bool, str]:
    """Later wins, and then the hub's. A stable sort leaves a feed's own ties to the one added last."""
    return release.published, release.source == HUB, release.source
