"""Relative WIS: a forecaster's summed WIS over the hub ensemble's, place by place, and then averaged."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tapestry_ops.core.arrays import Bools, Floats, Ints, observed_mean
from tapestry_ops.core.choices import Breakdown

LEAST_SHARE = 0.75
"""Of the tasks. A model with fewer is listed, but not ranked: it may have chosen its weeks."""
_TOTAL_WEIGHT = 0.2


def relative_wis(own: Floats, hub: Floats) -> Floats:
    """From summed WIS as `[..., place]`: 0.8 x the parts' mean ratio + 0.2 x the total's.

    The total's sum is last, and zero where there is no total. Without one side, the other counts in full.
    """
    ratios = np.divide(own, hub, out=np.full(own.shape, np.nan), where=hub > 0)
    parts, total = observed_mean(ratios[..., :-1], -1), ratios[..., -1]
    blend = (1 - _TOTAL_WEIGHT) * parts + _TOTAL_WEIGHT * total
    return np.asarray(np.where(np.isnan(blend), np.fmax(parts, total), blend))


class Groups:
    """The rows of a table of tasks, sorted into groups and, within each, by place."""

    def __init__(self, table: pd.DataFrame, groups: Ints, count: int):
        is_total = table.is_total.to_numpy(bool)
        places, parts = pd.factorize(table.location.where(~is_total), sort=True)
        self.codes = np.array([*parts, next(iter(table.location[is_total]), "")])
        """The places. The last is kept for the total."""
        self.of_rows, self.shape = groups, (count, len(self.codes))
        self.cells = groups * len(self.codes) + np.where(is_total, len(parts), places)

    def sums(self, values: Floats) -> Floats:
        """From `[..., row]` to `[..., group, place]`. NaN adds nothing."""
        sums, known = np.zeros((*values.shape[:-1], *self.shape)), np.where(np.isnan(values), 0, values)
        for at in np.ndindex(values.shape[:-1]):
            sums[at] = np.bincount(self.cells, known[at], sums[at].size).reshape(self.shape)
        return sums

    def head_to_head(self, scores: Floats, hub: Floats) -> Floats:
        """From WIS as `[model, row]`: `[group, model, rival]`, relative WIS on the pair's tasks."""
        order = np.argsort(self.cells, kind="stable")
        edges = np.searchsorted(self.cells[order], np.arange(self.shape[0] * self.shape[1] + 1))
        done = (~np.isnan(scores[:, order])).astype(float)
        sides = np.stack([np.nan_to_num(scores[:, order]), done * hub[order]])
        found = []
        for first in range(0, len(edges) - 1, self.shape[1]):
            rows = [slice(*edges[cell : cell + 2]) for cell in range(first, first + self.shape[1])]
            held = [*(part for part in rows[:-1] if part.stop > part.start), rows[-1]]
            found.append(relative_wis(*np.stack([sides[..., part] @ done[:, part].T for part in held], -1)))
        return np.array(found)


def grouped(table: pd.DataFrame, by: Breakdown | None = None) -> tuple[pd.DataFrame, Groups]:
    """A group for each target and season, and within those for each value of `by`; and their keys."""
    groups = table.groupby(["target", "season", *([by] if by else [])])
    keys = groups.size().reset_index(name="offered")
    return keys, Groups(table, groups.ngroup().to_numpy(), len(keys))


def sums_by_location(table: pd.DataFrame, groups: Ints, count: int, columns: Sequence[str]) -> list[Floats]:
    """For each column, its sum as `[group, place]` over the tasks that were forecast."""
    values = np.where(table.native.notna(), table[list(columns)].to_numpy(float).T, np.nan)
    return list(Groups(table, groups, count).sums(values))


def ranks(head_to_head: Floats, counts: Bools) -> Ints:
    """One more than the number of rivals that beat each model, of those that `counts[..., model, rival]`."""
    beaten = np.swapaxes(head_to_head, -1, -2) < head_to_head - 1e-12
    return np.asarray(1 + (beaten * counts).sum(axis=-1), int)
