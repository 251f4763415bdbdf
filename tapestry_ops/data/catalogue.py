"""The archive's table of contents. Replacing this one file is what commits an addition."""

import json
from dataclasses import asdict, dataclass, field
from datetime import date, datetime
from pathlib import Path
from typing import Any, Self

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.files import write_text
from tapestry_ops.data.release import HUB, Quarantined, ReleaseInfo

FORMAT = 1


@dataclass(frozen=True)
class Entry:
    """A release, and where its rows are."""

    info: ReleaseInfo
    content: str
    file: str
    start: int
    stop: int


@dataclass
class Catalogue:
    entries: list[Entry] = field(default_factory=list)
    quarantined: list[Quarantined] = field(default_factory=list)
    origins: set[str] = field(default_factory=set)
    """Names of the inputs that have been read in full, which a later fetch can skip."""

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            saved = json.loads(path.read_bytes())
            if saved["format"] != FORMAT:
                raise TapestryError(
                    f"The archive in {path.parent} has format {saved['format']}, and this version of "
                    f"tapestry-ops reads format {FORMAT}. Upgrade tapestry-ops."
                )
            return cls(
                [
                    Entry(**row | {"info": ReleaseInfo(**_with_dates(row["info"]))})
                    for row in saved["entries"]
                ],
                [Quarantined(**_with_dates(row)) for row in saved["quarantined"]],
                set(saved["origins"]),
            )
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise TapestryError(
                f"The archive's catalogue {path} is missing or damaged ({error}). Restore the archive from a "
                "backup, or move it aside and fetch and import again."
            ) from error

    def save(self, path: Path) -> None:
        saved = {
            "format": FORMAT,
            "entries": [vars(entry) | {"info": vars(entry.info)} for entry in self.entries],
            "quarantined": [asdict(release) for release in self.quarantined],
            "origins": sorted(self.origins),
        }
        write_text(path, json.dumps(saved, default=lambda when: when.isoformat()))

    def in_order(self, series: str | None = None) -> list[Entry]:
        """From the release that yields to every other, to the one that overrules them all."""
        chosen = [entry for entry in self.entries if series in (None, entry.info.series)]
        return sorted(chosen, key=lambda entry: precedence(entry.info))


def precedence(release: ReleaseInfo) -> tuple[datetime, bool, str]:
    """Later wins, and then the hub's. A stable sort leaves a feed's own ties to the one added last."""
    return release.published, release.source == HUB, release.source


def _with_dates(row: dict[str, Any]) -> dict[str, Any]:
    weeks = {key: date.fromisoformat(row[key]) for key in ("first_week", "last_week") if key in row}
    return row | weeks | {"published": datetime.fromisoformat(row["published"])}
