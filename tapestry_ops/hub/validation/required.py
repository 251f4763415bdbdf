"""The check that nothing required is missing, without listing the combinations.

Whatever is submitted must be submitted for every required value of each column. So it is enough to take
one column at a time, group the rows by the others, and count that column's required values in each group.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tapestry_ops.core.arrays import Bools, Ints
from tapestry_ops.hub.validation.forecast import Block, ForecastFile
from tapestry_ops.hub.validation.results import Outcome, first_few, quoted, verdict
from tapestry_ops.hub.validation.table import EMPTY, first_rows, group_numbers


@dataclass(frozen=True)
class _Demand:
    """Each group of `rows` that holds an `obliging` row must hold every one of `required`."""

    what: str
    required: list[str]
    rows: Ints
    groups: Ints
    position: Ints
    """Each row's index in `required`, or -1."""
    obliging: Bools


def req_vals(forecast: ForecastFile) -> Outcome:
    problems = []
    for blocks in _judged_together(forecast):
        problems += _absent_altogether(forecast, blocks)
        demands = [_outputs(forecast, blocks), *(d for block in blocks for d in _task_ids(forecast, block))]
        problems += [problem for demand in demands if demand for problem in _unmet(forecast, demand)]
    shown = [first_few(problems, len(problems), ". ", limit=8)] if problems else []
    return verdict(shown, "Add the missing rows.", "Every required row is present.")


def _judged_together(forecast: ForecastFile) -> Iterator[list[Block]]:
    """Since schema v4 each output type stands alone. Before, one required type called for all the others."""
    for task in forecast.round.model_tasks:
        blocks = [block for block in forecast.blocks if block.task is task]
        yield from ([block] for block in blocks if block.rules.stated_required is not None)
        yield [block for block in blocks if block.rules.stated_required is None]


def _is_required(forecast: ForecastFile, block: Block) -> bool:
    """Since schema v4, submitting an optional output type makes it a required one."""
    submitted = block.output_type in forecast.table["output_type"].labels
    return block.rules.is_required or (block.rules.stated_required is not None and submitted)


def _required_values(forecast: ForecastFile, block: Block) -> dict[str, tuple[str, ...]]:
    """For the task ids that offer a choice, the values that must be given."""
    return {
        name: block.task.task_ids[name].required
        for name in forecast.task_ids
        if name != forecast.round_column and block.task.allowed(name)
    }


def _absent_altogether(forecast: ForecastFile, blocks: list[Block]) -> list[str]:
    """A model task may be left out only if one of its task ids is wholly optional."""
    return [
        f"The required {block.title} is missing"
        for block in blocks
        if not block.rows.size
        and _is_required(forecast, block)
        and all(_required_values(forecast, block).values())
    ]


def _outputs(forecast: ForecastFile, blocks: list[Block]) -> _Demand | None:
    blocks = [block for block in blocks if _is_required(forecast, block)]
    if not any(block.rows.size for block in blocks):
        return None
    required: list[str] = []
    positions = []
    for block in blocks:
        ids = block.rules.id_values.required
        position = _positions(forecast, "output_type_id", ids, block.rows) if ids else 0 * block.rows
        positions.append(np.where(position < 0, -1, position + len(required)))
        required += [f"{block.output_type} {id_}".strip() for id_ in ids or (EMPTY,)]
    rows = np.concatenate([block.rows for block in blocks])
    groups = group_numbers([forecast.tasks[rows]], len(rows))
    return _Demand("output", required, rows, groups, np.concatenate(positions), np.ones(len(rows), bool))


def _task_ids(forecast: ForecastFile, block: Block) -> Iterator[_Demand]:
    required, rows = _required_values(forecast, block), block.rows
    if not rows.size or not any(required.values()):
        return
    positions = {name: _positions(forecast, name, values, rows) for name, values in required.items()}
    optional_cells = sum(position < 0 for position in positions.values()) + len(forecast.derived_ids)
    ids = [] if block.rules.samples else ["output_type_id"]
    for name in (name for name, values in required.items() if values):
        groups = forecast.table.groups([*(other for other in required if other != name), *ids], rows)
        # An optional output for one optional value, such as a mean for one state, obliges nothing more.
        alone = (positions[name] < 0) & (optional_cells == 1) & (not _is_required(forecast, block))
        yield _Demand(name, list(required[name]), rows, groups, positions[name], ~alone)


def _positions(forecast: ForecastFile, name: str, required: tuple[str, ...], rows: Ints) -> Ints:
    index = {value: position for position, value in enumerate(required)}
    return np.asarray(forecast.table[name].map(lambda text: index.get(text, -1), int)[rows])


def _unmet(forecast: ForecastFile, demand: _Demand) -> list[str]:
    groups, position = demand.groups, demand.position
    distinct = first_rows(group_numbers([groups, position + 1], len(groups)))
    held = np.bincount(groups[distinct], weights=position[distinct] >= 0)
    obliged = np.bincount(groups, weights=demand.obliging) > 0
    short = np.sort(first_rows(groups)[obliged & (held < len(demand.required))])

    def lack(index: int) -> str:
        present = set(position[groups == groups[index]].tolist())
        missing = [quoted(value) for at, value in enumerate(demand.required) if at not in present]
        task = forecast.examples(demand.rows[[index]], "output_type")
        return f"the task of {task} lacks {demand.what} {first_few(missing, len(missing), ', ')}"

    return [f"Required rows are missing: {first_few(map(lack, short), len(short))}"] if short.size else []
