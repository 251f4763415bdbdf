"""A team's program, in R or anything else, as a recipe. It is given the paths of three CSV files."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import Field, field_validator

from tapestry_ops.members.own.process import Process
from tapestry_ops.members.own.recipes import Program
from tapestry_ops.members.own.sources import CODE, existing, module_files, with_dependencies

if TYPE_CHECKING:
    import pandas as pd


class Command(Program):
    command: tuple[str, ...] = Field(min_length=1)
    """Run in the workspace, with no shell."""

    @field_validator("command", mode="before")
    @classmethod
    def _check_list(cls, words: object) -> object:
        if isinstance(words, str):
            raise ValueError('write it as a list of words, like ["Rscript", "models/model.R"]')
        return words

    @property
    def shown(self) -> str:
        return " ".join(self.command[:2])

    def code(self) -> list[Path]:
        """The scripts that the command names, and its program if that is a file of the workspace."""
        program, *words = self.command
        named = [
            path
            for path in existing([program], [self._root])
            if not (path.is_symlink() or Path(program).is_absolute())
        ]
        named += filter(
            _is_script, existing((word.rpartition("=")[2] for word in self.command), [self._root])
        )
        if "-m" in words[:-1] and Path(program).name.startswith("python"):
            named += module_files(words[words.index("-m") + 1], [self._root])
        return with_dependencies(named, [self._root, self._root / "models"])

    def run(self, data: pd.DataFrame, tasks: pd.DataFrame, answer: Path) -> None:
        paths = answer.with_name("data.csv"), answer.with_name("tasks.csv")
        for table, path in zip((data, tasks), paths, strict=True):
            _write(table, path)
        Process([*self.command, *paths, answer], self._root).finish(self.timeout)


RECIPE = Command


def _is_script(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return bool(re.fullmatch(CODE, path.suffix)) or file.read(2) == b"#!"
    return False


def _write(table: pd.DataFrame, path: Path) -> None:
    """Several times faster than `to_csv`."""
    import pyarrow as pa
    import pyarrow.csv

    columns = pa.Table.from_pandas(table, preserve_index=False, nthreads=1)
    days = [f.with_type(pa.date32()) if pa.types.is_timestamp(f.type) else f for f in columns.schema]
    pyarrow.csv.write_csv(columns.cast(pa.schema(days)), path)
