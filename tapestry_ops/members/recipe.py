"""The recipe protocol: all that the engine knows of any kind of model.

A kind is one module in this package that names a subclass of `Recipe` as `RECIPE`. Reading an ensemble's file
imports that module, so it must import torch and the like only where it fits or predicts.
"""

from __future__ import annotations

import importlib
import pkgutil
import sys
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, model_validator

from tapestry_ops.core.cache import json_digest

if TYPE_CHECKING:
    from tapestry_ops.core.forecast import Prediction
    from tapestry_ops.core.geography import Geography
    from tapestry_ops.snapshot.snapshot import Snapshot

Arrays = dict[str, NDArray[Any]]
Progress = Callable[[str], None]
_DEFAULT_KIND = "neural"


class Section(BaseModel):
    """A table in an ensemble's file. Changing a default changes a model, like changing its code."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    def stated(self, *but: str) -> dict[str, Any]:
        """The settings that are not defaults, so that a new setting changes nothing that never used it."""
        return self.model_dump(mode="json", exclude_defaults=True, exclude=set(but))


@dataclass(frozen=True, eq=False)
class Member:
    """One recipe fitted with one seed, as plain arrays. The bundle saves and checks it."""

    seed: int
    arrays: Arrays
    epochs: int = 0
    notes: tuple[str, ...] = ()
    settings: dict[str, Any] = field(default_factory=dict)
    """The recipe as it was fitted, which the bundle fills in."""


@dataclass(frozen=True, eq=False)
class Training:
    """A fit that is ready to start. It is pickled for another process, so it holds data, not a snapshot."""

    recipe: Recipe
    digest: str
    """Of the data. Fits with equal recipes and digests are made once, whatever the ensemble or the hub."""
    fit: Callable[[Sequence[int], str, Progress], Iterator[Member]]
    """Given the seeds and a torch device, it yields each member as soon as that is finished."""
    seconds: float = 1
    """Rough core-seconds for one seed, to start long jobs first and to tell if a fit is in time."""
    seasons: Sequence[int] = ()


class Recipe(Section):
    fit_version: ClassVar[int] = 1
    """Raise it when a change to the code or a default alters what is fitted."""
    prediction_version: ClassVar[int] = 1
    """Raise it when a change alters what the same members predict."""
    uses_gpu: ClassVar[bool] = False
    takes_old_data: ClassVar[bool] = False
    """Whether it widens as it should when the newest report is over three weeks old."""
    proves_inputs: ClassVar[bool] = True
    """Whether a snapshot is all that it can have seen. If not, its scores say so."""

    kind: str = _DEFAULT_KIND
    weight: float = Field(1.0, gt=0)
    """Relative to the other recipes', however many members each has."""
    optional: bool = False
    """If it cannot be fitted or run, leave it out with a note, and go on with the other recipes."""

    def prepare(self, snapshot: Snapshot) -> Training | None:
        """The fit on the snapshot of a season's cut-off, or None if there is nothing to fit."""
        return None

    @abstractmethod
    def predict(self, members: Sequence[Member], snapshot: Snapshot) -> Prediction:
        """`members` are the fitted seeds, in order."""

    def serves(self, geography: Geography) -> bool:
        """If not, the ensemble goes on as though it had no such recipe."""
        return True

    @property
    def covariates(self) -> tuple[str, ...]:
        """The series that it would read beside the signals. A bundle records which of them it had."""
        return ()

    @property
    def description(self) -> str:
        """A noun phrase for the hub's metadata."""
        return f"a {self.kind} model"

    @property
    def needs_fluview(self) -> bool:
        return False

    @property
    def key(self) -> str:
        """Names how it is fitted. Extend it with anything else that decides what the recipe does."""
        return json_digest([self.fit_version, self.stated("weight", "optional")])

    def key_in(self, snapshot: Snapshot) -> str:
        """Names what decides its prediction for one round, beside the snapshot and the members."""
        return self.key

    @model_validator(mode="before")
    @classmethod
    def _name_its_kind(cls, table: Any) -> Any:
        kind = cls.__module__.removeprefix(f"{__package__}.").partition(".")[0]
        return {"kind": kind} | table if isinstance(table, dict) else table


def read_recipe(table: Any, info: ValidationInfo) -> Any:
    """A table's kind is its `kind`, or else a key that is named after one, or else the network."""
    if not isinstance(table, dict):
        return table
    kind = table.get("kind") or next(iter(sorted(table.keys() & _modules())), _DEFAULT_KIND)
    if (found := _recipe_in(kind) if kind in _modules() else None) is None:
        raise ValueError(
            f"{kind!r} is no kind of recipe. Choose from {', '.join(filter(_recipe_in, _modules()))}"
        )
    return found.model_validate(table, context=info.context)


def _modules() -> tuple[str, ...]:
    return tuple(module.name for module in pkgutil.iter_modules(sys.modules[__package__].__path__))


def _recipe_in(module: str) -> type[Recipe] | None:
    return getattr(importlib.import_module(f"{__package__}.{module}"), "RECIPE", None)
