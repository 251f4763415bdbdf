"""A forecast file's rows, each matched to the model task and output type that allow it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tapestry_ops.core.arrays import Bools, Floats, Ints
from tapestry_ops.hub.config import HubConfig, ModelTask, OutputType, RoundGroup
from tapestry_ops.hub.validation.table import EMPTY, Table

_ON_THE_TARGETS_SCALE = ("quantile", "mean", "median", "sample")


@dataclass(frozen=True)
class Block:
    """One output type of one model task: what each column may hold, and the rows that fit."""

    task: ModelTask
    output_type: str
    allowed: dict[str, tuple[str, ...]]
    rows: Ints

    @property
    def rules(self) -> OutputType:
        return self.task.output_types[self.output_type]

    @property
    def title(self) -> str:
        targets = " or ".join(repr(target.target_id) for target in self.task.targets)
        return f"{self.output_type} output of {targets or 'this model task'}"


@dataclass(frozen=True)
class ForecastFile:
    table: Table
    config: HubConfig
    round: RoundGroup
    round_id: str

    @cached_property
    def derived_ids(self) -> list[str]:
        """The task ids that follow from others, and so play no part in matching or grouping rows."""
        stated = self.round.derived_task_ids
        derived = (self.config.derived_task_ids if stated is None else stated) or ()
        return [name for name in self.round.task_ids if name in derived]

    @cached_property
    def task_ids(self) -> list[str]:
        """The task ids that are not derived."""
        return [name for name in self.round.task_ids if name not in self.derived_ids]

    @property
    def round_column(self) -> str | None:
        return self.round.round_id if self.round.round_id_from_variable else None

    @property
    def values(self) -> Floats:
        return self.table["value"].numbers

    @cached_property
    def tasks(self) -> Ints:
        """A number for each row, shared by the rows with the same task ids."""
        return self.table.groups(self.task_ids, np.arange(self.table.size))

    @cached_property
    def blocks(self) -> list[Block]:
        return [
            self._block(task, output_type)
            for task in self.round.model_tasks
            if self.round_column is None or self.round_id in task.allowed(self.round_column)
            for output_type in task.output_types
        ]

    @cached_property
    def matched(self) -> Bools:
        matched = np.zeros(self.table.size, bool)
        for block in self.blocks:
            matched[block.rows] = True
        return matched

    def filled_blocks(self, *output_types: str) -> list[Block]:
        return [block for block in self.blocks if block.output_type in output_types and block.rows.size]

    def rows_of(self, keys: dict[str, list[str]]) -> Bools:
        """The valid rows that hold one of these values in each of these columns."""
        rows = self.matched.copy()
        for name, values in keys.items():
            rows &= self.table[name].isin(values) if name in self.table.columns else False
        return rows

    def amounts_of(self, targets: Iterable[str]) -> Bools:
        """The valid rows whose value is an amount of one of these targets, and not a probability."""
        return self.rows_of({"target": list(targets), "output_type": list(_ON_THE_TARGETS_SCALE)})

    def examples(self, rows: Ints, *names: str) -> str:
        """The first few rows, by the task ids that tell them apart and by `names`."""
        varying = [name for name in self.task_ids if len(self.table[name].labels) > 1]
        return self.table.examples(np.unique(rows), list(dict.fromkeys([*varying, *names])))

    def _block(self, task: ModelTask, output_type: str) -> Block:
        rules = task.output_types[output_type]
        allowed = {"output_type": (output_type,)} | {
            name: task.allowed(name) or (EMPTY,) for name in self.task_ids
        }
        if rules.samples is None:
            allowed["output_type_id"] = rules.ids or (EMPTY,)
        fits = np.logical_and.reduce([self.table[name].isin(values) for name, values in allowed.items()])
        return Block(task, output_type, allowed, np.flatnonzero(fits))
