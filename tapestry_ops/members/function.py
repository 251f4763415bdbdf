"""A team's Python function, `forecast(data, tasks)`, as a recipe."""

from __future__ import annotations

import json
import pickle
import sys
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import field_validator

from tapestry_ops.members.own import worker
from tapestry_ops.members.own.process import Process
from tapestry_ops.members.own.recipes import Program
from tapestry_ops.members.own.sources import module_files, with_dependencies

if TYPE_CHECKING:
    import pandas as pd


class Function(Program):
    function: str

    @field_validator("function")
    @classmethod
    def _check_name(cls, text: str) -> str:
        module, _, name = text.partition(":")
        if module.endswith(".py") or not all(part.isidentifier() for part in (*module.split("."), name)):
            raise ValueError('write it like "student:forecast", for `forecast` in models/student.py')
        return text

    @property
    def shown(self) -> str:
        return self.function

    def code(self) -> list[Path]:
        return with_dependencies(module_files(self.function.partition(":")[0], self._folders), self._folders)

    def run(self, data: pd.DataFrame, tasks: pd.DataFrame, answer: Path) -> None:
        (given := answer.with_name("given.pickle")).write_bytes(pickle.dumps((data, tasks)))
        if not (self._workers and self._workers[0].stop.alive):
            self._workers[:] = [Process([sys.executable, "-BP", worker.__file__], self._root, talks=True)]
        question = {
            "function": self.function,
            "root": self._root,
            "path": [*self._folders, *(Path(folder).absolute() for folder in sys.path)],
            "own": self.code(),
            "given": given,
            "answer": answer,
        }
        self._workers[0].ask(json.dumps(question, default=str), self.timeout)

    @property
    def _folders(self) -> list[Path]:
        return [self._root / "models", self._root]

    @cached_property
    def _workers(self) -> list[Process]:
        """The one that served the last round, if any did."""
        return []


RECIPE = Function
