"""The settings and keys of a recipe whose model lies outside this package."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Self

from pydantic import Field, PrivateAttr

from tapestry_ops.core.cache import json_digest
from tapestry_ops.core.errors import TapestryError
from tapestry_ops.members.own.process import TimedOutError
from tapestry_ops.members.own.sources import digest_of, files_under
from tapestry_ops.members.recipe import Member, Recipe

if TYPE_CHECKING:
    import pandas as pd

    from tapestry_ops.core.forecast import Prediction
    from tapestry_ops.snapshot.snapshot import Snapshot

_MOST_TIMEOUTS = 2
"""In a row, after which a backtest stops waiting for the model."""


class OwnRecipe(Recipe):
    optional: bool = True
    about: str = ""
    """A noun phrase for the hub's metadata."""
    _root: Path = PrivateAttr()

    def model_post_init(self, context: Any) -> None:
        self._root = (context or {}).get("root", Path()).absolute()

    @property
    def description(self) -> str:
        return self.about or "a model of the team's own"


class Program(OwnRecipe):
    """Code that is run for each round. It stands for its source as that was when it was read or promoted."""

    timeout: float = Field(120, gt=0, le=86_400)
    """Seconds for one round."""
    sources: tuple[str, ...] = ()
    """Files and folders that it depends on, beside those that `code` finds."""
    _source: str = PrivateAttr()

    def model_post_init(self, context: Any) -> None:
        super().model_post_init(context)
        self._source = self._present_source()

    @property
    @abstractmethod
    def shown(self) -> str:
        """How notes name it."""

    @abstractmethod
    def code(self) -> list[Path]:
        """The files that make up the program."""

    @abstractmethod
    def run(self, data: pd.DataFrame, tasks: pd.DataFrame, answer: Path) -> None:
        """Have it write `answer`, whose folder is the run's own."""

    @property
    def source(self) -> str:
        return self._source

    def with_source(self, source: str) -> Self:
        copy = self.model_copy()
        copy._source = source
        return copy

    @property
    def key(self) -> str:
        return json_digest([self.stated("weight", "optional", "about", "timeout"), self._source])

    def predict(self, members: Sequence[Member], snapshot: Snapshot) -> Prediction:
        from tapestry_ops.members.own.answers import read_answer
        from tapestry_ops.members.own.questions import tasks_of

        if absent := [name for name in self.sources if not (self._root / name).exists()]:
            raise TapestryError(f"There is no {absent[0]} in {self._root}. Correct the recipe's `sources`.")
        if self._present_source() != self._source:
            raise TapestryError(
                "Its source has changed since it was promoted, or since this run began. Put it back, or "
                "backtest and promote the new one."
            )
        if len(self._timeouts) >= _MOST_TIMEOUTS:
            raise TapestryError(f"It was not tried, after {_MOST_TIMEOUTS} time-outs. {self._timeouts[-1]}")
        with TemporaryDirectory(prefix="tapestry-") as folder:
            answer = Path(folder, "forecast.csv")
            try:
                self.run(snapshot.table(), tasks_of(snapshot), answer)
                self._timeouts.clear()
                if not answer.exists():
                    raise TapestryError("It wrote no forecast. Write it to the third path that it is given.")
                return read_answer(answer, snapshot, self.shown)
            except TapestryError as error:
                self._timeouts.extend([str(error)] * isinstance(error, TimedOutError))
                raise TapestryError(str(error).replace(f"{folder}/", "")) from None

    @cached_property
    def _timeouts(self) -> list[str]:
        return []

    def _present_source(self) -> str:
        listed = (file for name in self.sources for file in files_under(self._root / name))
        return digest_of([*self.code(), *listed])
