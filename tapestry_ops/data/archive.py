"""The archive: every release ever seen, in Parquet files that are never changed.

Listing it needs no array library, so that `status` is quick. Those load on first use.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from tapestry_ops.core.errors import TapestryError, UsageError
from tapestry_ops.core.series import Series
from tapestry_ops.core.signals import BUILT_IN
from tapestry_ops.data.catalogue import Catalogue
from tapestry_ops.data.release import AddReport, Quarantined, Release, ReleaseInfo

if TYPE_CHECKING:
    from tapestry_ops.data.history import History

__all__ = ["AddReport", "Archive"]

_LOCK_SECONDS = 600


class Archive:
    """Readers take no lock: files are written before the catalogue that names them, and then stay."""

    def __init__(self, path: Path, declared: Iterable[Series] = ()) -> None:
        """It takes the built-in series, and those `declared`."""
        self.path = path
        self.series = _by_name(declared) | BUILT_IN
        self._catalogue_path = path / "catalogue.json"
        self._folder = path / "releases"

    def add(
        self, releases: Iterable[Release], origins: Iterable[str] = (), series: Iterable[Series] = ()
    ) -> AddReport:
        """Add all the new releases or, on any failure, none.

        `origins` name what they were read from, and `series` describe any that the archive was not told of.
        """
        from tapestry_ops.data.intake import Intake

        offered, known = list(releases), _by_name(series) | self.series
        for name in {release.series for release in offered} - set(known):
            raise _unknown(name, known)
        with self.changing() as catalogue:
            catalogue.origins |= set(origins)
            return Intake(catalogue, self._folder, known).take(offered)

    def releases(self, series: str | None = None) -> list[ReleaseInfo]:
        """The releases in use, in order of publication."""
        catalogue = self.catalogue()
        retracted = catalogue.retracted()
        return [entry.info for entry in catalogue.in_order(series) if entry.info.id not in retracted]

    def quarantined(self) -> list[Quarantined]:
        return sorted(self.catalogue().quarantined, key=lambda release: release.published)

    def origins(self) -> set[str]:
        return self.catalogue().origins

    def history(self, series: Sequence[str | Series]) -> History:
        """These series as the archive has them now. One with no release is missing throughout."""
        from tapestry_ops.data.history import History

        catalogue = self.catalogue()
        held = _by_name(map(Series, {entry.info.series for entry in catalogue.entries}))
        known = held | self.series | _by_name(each for each in series if isinstance(each, Series))
        names = [each if isinstance(each, str) else each.name for each in series]
        for name in set(names) - set(known):
            raise _unknown(name, known)
        return History([known[name] for name in names], catalogue, self._folder)

    def catalogue(self) -> Catalogue:
        if self._folder.exists() or self._catalogue_path.exists():
            return Catalogue.load(self._catalogue_path)
        return Catalogue.empty()

    @contextmanager
    def changing(self) -> Iterator[Catalogue]:
        """The catalogue, under the writers' lock. It is saved if the block changes it and succeeds."""
        from filelock import FileLock, Timeout

        try:
            self.path.mkdir(parents=True, exist_ok=True)
            with FileLock(self.path / ".lock", timeout=_LOCK_SECONDS):
                catalogue = self._prepare()
                yield catalogue
                if catalogue != self.catalogue():
                    catalogue.save(self._catalogue_path)
        except Timeout as error:
            raise TapestryError(
                f"Another process has been writing to the archive in {self.path} for ten minutes. "
                "Let it finish or stop it, and try again."
            ) from error
        except OSError as error:
            raise TapestryError(
                f"Could not write to the archive in {self.path}: {error.strerror or error}. What it held is "
                "unchanged. Check the disk's free space and permissions, and try again."
            ) from error

    def _prepare(self) -> Catalogue:
        """Clear a killed writer's drafts. A catalogue precedes any data, so a lost one is always noticed."""
        catalogue = self.catalogue()
        if not self._catalogue_path.exists():
            catalogue.save(self._catalogue_path)
        for draft in (*self.path.glob(".*.tmp"), *self._folder.glob(".*.tmp")):
            draft.unlink()
        return catalogue


def _by_name(series: Iterable[Series]) -> dict[str, Series]:
    return {each.name: each for each in series}


def _unknown(name: str, known: Mapping[str, Series]) -> UsageError:
    return UsageError(f"The archive has no series {name!r}. Choose from: {', '.join(known)}.")
