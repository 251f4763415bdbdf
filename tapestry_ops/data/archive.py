"""The archive: every release ever seen, in Parquet files that are never changed.

Listing it needs only the standard library, so that `status` is quick. Array libraries load on first use.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.data.catalogue import Catalogue
from tapestry_ops.data.release import AddReport, Quarantined, Release, ReleaseInfo

if TYPE_CHECKING:
    from tapestry_ops.data.history import History

__all__ = ["AddReport", "Archive"]

_LOCK_SECONDS = 600


class Archive:
    """Readers take no lock: files are written before the catalogue that names them, and then stay."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._catalogue_path = path / "catalogue.json"
        self._folder = path / "releases"

    def add(self, releases: Iterable[Release], origins: Iterable[str] = ()) -> AddReport:
        """Add all the new releases or, on any failure, none. `origins` name what they were read from."""
        from filelock import FileLock, Timeout

        from tapestry_ops.data.intake import Intake

        try:
            self.path.mkdir(parents=True, exist_ok=True)
            with FileLock(self.path / ".lock", timeout=_LOCK_SECONDS):
                catalogue = self._prepare()
                intake = Intake(catalogue, self._folder)
                for release in sorted(releases, key=lambda release: release.published):
                    intake.offer(release)
                intake.write_files()
                new_origins = set(origins) - catalogue.origins
                if intake.report.added or intake.report.quarantined or new_origins:
                    catalogue.origins |= new_origins
                    catalogue.save(self._catalogue_path)
                return intake.report
        except Timeout as error:
            raise TapestryError(
                f"Another process has been writing to the archive in {self.path} for ten minutes. "
                "Let it finish or stop it, and try again."
            ) from error
        except OSError as error:
            raise TapestryError(
                f"Could not add to the archive in {self.path}: {error.strerror or error}. What it held is "
                "unchanged. Check the disk's free space and permissions, and try again."
            ) from error

    def releases(self, series: str | None = None) -> list[ReleaseInfo]:
        """The good releases, in order of publication."""
        return [entry.info for entry in self._catalogue().in_order(series)]

    def quarantined(self) -> list[Quarantined]:
        return sorted(self._catalogue().quarantined, key=lambda release: release.published)

    def origins(self) -> set[str]:
        return self._catalogue().origins

    def history(self, series: Sequence[str]) -> History:
        """Load these series into memory. One that the archive lacks is missing throughout."""
        from tapestry_ops.data.history import History, Revisions
        from tapestry_ops.data.intake import CellStore

        catalogue = self._catalogue()
        revisions = {}
        for name in series:
            entries, store = catalogue.in_order(name), CellStore(self._folder)
            revisions[name] = Revisions([entry.info for entry in entries], map(store.read, entries))
        return History(revisions)

    def _catalogue(self) -> Catalogue:
        if self._folder.exists() or self._catalogue_path.exists():
            return Catalogue.load(self._catalogue_path)
        return Catalogue()

    def _prepare(self) -> Catalogue:
        """Clear a killed writer's drafts. A catalogue precedes any data, so a lost one is always noticed."""
        catalogue = self._catalogue()
        if not self._catalogue_path.exists():
            catalogue.save(self._catalogue_path)
        for draft in (*self.path.glob(".*.tmp"), *self._folder.glob(".*.tmp")):
            draft.unlink()
        return catalogue
