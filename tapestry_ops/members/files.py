"""Forecasts that were made elsewhere, as a recipe: a folder of hub files, or a model in the hub."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from pydantic import Field

from tapestry_ops.core.cache import json_digest
from tapestry_ops.core.errors import TapestryError
from tapestry_ops.members.own.recipes import OwnRecipe
from tapestry_ops.members.own.sources import digest_of, files_under
from tapestry_ops.members.recipe import Member

if TYPE_CHECKING:
    from tapestry_ops.core.forecast import Prediction
    from tapestry_ops.snapshot.snapshot import Snapshot

_SUFFIXES = (".csv", ".parquet")


class Files(OwnRecipe):
    proves_inputs = False

    files: str = Field(min_length=1)
    """A folder, from the workspace. If there is none of that name, a model's id in the hub."""

    @property
    def description(self) -> str:
        return self.about or ("forecasts made elsewhere" if self._is_folder else f"the hub's {self.files}")

    @property
    def key(self) -> str:
        return json_digest([self.files, self._digest])

    def key_in(self, snapshot: Snapshot) -> str:
        """Only the round's own file counts."""
        if self._is_folder:
            return digest_of(self._files(str(snapshot.reference_date)))
        try:
            return json_digest([version.blob for version in snapshot.merged(self.files)])
        except TapestryError:
            return ""

    def predict(self, members: Sequence[Member], snapshot: Snapshot) -> Prediction:
        from tapestry_ops.members.own.answers import read_answer

        with TemporaryDirectory(prefix="tapestry-") as copies:
            found = self._in_folder(snapshot) if self._is_folder else self._in_hub(snapshot, Path(copies))
            if len(found) > 1:
                raise TapestryError(
                    f"{self.files} has both {found[0].name} and {found[1].name} for one round. Keep one "
                    "model's files in it, and one file for each round."
                )
            prediction = read_answer(found[0], snapshot, self.files)
        caveat = f"{self.files} is taken from files, which cannot prove what was known at the deadline"
        return replace(prediction, notes=(caveat, *prediction.notes))

    def _in_folder(self, snapshot: Snapshot) -> list[Path]:
        if found := self._files(str(snapshot.reference_date)):
            return found
        raise TapestryError(
            f"{self.files} has no file for the round. Name each by its reference date, like "
            "2026-01-10-team-model.csv."
        )

    def _in_hub(self, snapshot: Snapshot, copies: Path) -> list[Path]:
        found = []
        for version in snapshot.merged(self.files):
            found.append(copies / Path(version.path).name)
            found[-1].write_bytes(snapshot.content(version))
        if not found:
            raise TapestryError(f"The hub had not merged the round's file of {self.files} by the deadline.")
        return found

    @property
    def _is_folder(self) -> bool:
        return self._folder.is_dir()

    @property
    def _folder(self) -> Path:
        return self._root / Path(self.files).expanduser()

    def _files(self, start: str = "") -> list[Path]:
        held = files_under(self._folder) if self._is_folder else []
        return [path for path in held if path.name.startswith(start) and path.suffix.lower() in _SUFFIXES]

    @cached_property
    def _digest(self) -> str:
        return digest_of(self._files())


RECIPE = Files
