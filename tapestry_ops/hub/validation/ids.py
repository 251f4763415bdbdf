"""Checks that each row's ids are a combination that the hub allows, and that no row is repeated."""

import re
from collections.abc import Sequence

import numpy as np

from tapestry_ops.core.arrays import Ints
from tapestry_ops.core.locations import location_code
from tapestry_ops.hub.config import spell
from tapestry_ops.hub.validation.forecast import Block, ForecastFile
from tapestry_ops.hub.validation.results import Outcome, failed, first_few, passed, quoted, skipped, verdict
from tapestry_ops.hub.validation.table import EMPTY, Table, first_rows, repeats


def valid_vals(forecast: ForecastFile) -> Outcome:
    table, invalid = forecast.table, np.flatnonzero(~forecast.matched)
    if not invalid.size:
        return passed("Every row is a combination that the hub allows.")
    nearest = _nearest_blocks(forecast, invalid)
    problems = []
    for name in (*forecast.task_ids, "output_type", "output_type_id"):
        blamed = np.full(table.size, -1)
        for index, block in enumerate(forecast.blocks):
            if name in block.allowed:
                rows = invalid[nearest == index]
                blamed[rows[~table[name].isin(block.allowed[name])[rows]]] = index
        firsts = _first_of_each_value(table, name, np.flatnonzero(blamed >= 0))
        if firsts.size:
            faults = (_fault(forecast, row, name, forecast.blocks[blamed[row]]) for row in firsts)
            problems.append(first_few(faults, len(firsts)))
    return failed(
        f"{len(invalid):,} of {table.size:,} rows fit no model task: {'; '.join(problems)}. "
        "The hub compares cells as text, so spell them as its tasks.json does."
    )


def _nearest_blocks(forecast: ForecastFile, rows: Ints) -> Ints:
    """The block that each row was most likely meant for. Its target counts most, then its output type."""
    weights = {"output_type": 100} | {
        name: 1000
        for block in forecast.blocks
        for target in block.task.targets
        for name in target.target_keys or ()
    }
    distances = [
        sum(
            weights.get(name, 1) * ~forecast.table[name].isin(values)[rows]
            for name, values in block.allowed.items()
        )
        for block in forecast.blocks
    ]
    return np.asarray(np.array(distances).argmin(axis=0))


def _first_of_each_value(table: Table, name: str, rows: Ints) -> Ints:
    return np.sort(rows[first_rows(table[name].codes[rows])])


def _fault(forecast: ForecastFile, row: int, name: str, block: Block) -> str:
    text, where = forecast.table[name].text(row), forecast.table.describe(row, [name])
    anywhere = list(
        dict.fromkeys(value for other in forecast.blocks for value in other.allowed.get(name, ()))
    )
    if name == "output_type":
        return f"{where} {_advice(text, list(block.task.output_types))}"
    if name != "output_type_id" and text not in anywhere and block.allowed[name] != (EMPTY,):
        return f"{where} {_advice(text, [value for value in anywhere if value != EMPTY])}"
    return f"{where} {_advice(text, block.allowed[name])} in the {block.title}"


def _advice(text: str, allowed: Sequence[str]) -> str:
    if list(allowed) == [EMPTY]:
        return "must be empty (NA in CSV, null in Parquet)"
    meant = [value for value in allowed if _loosely(value) == _loosely(text) or value == location_code(text)]
    if meant:
        return f"must be written {quoted(meant[0])}"
    if re.fullmatch(r"\d+[/.]\d+[/.]\d+", text):
        return "must be written YYYY-MM-DD"
    return f"must be one of {first_few(map(quoted, allowed), len(allowed), ', ', limit=5)}"


def _loosely(text: str) -> str:
    """What two spellings of one value have in common."""
    try:
        return spell(float(f"{float(text):.6g}"))
    except ValueError:
        return " ".join(text.casefold().replace("_", " ").split()).removesuffix(" 00:00:00")


def derived_task_id_vals(forecast: ForecastFile) -> Outcome:
    if not forecast.derived_ids:
        return skipped("the hub declares no derived task ids")
    table, problems = forecast.table, []
    for name in forecast.derived_ids:
        listed = forecast.round.allowed(name)
        unused = any(not task.allowed(name) for task in forecast.round.model_tasks)
        rows = np.flatnonzero(~table[name].isin((*listed, EMPTY) if unused else listed))
        firsts = _first_of_each_value(table, name, rows)
        if rows.size:
            faults = (
                f"{table.describe(row, [name])} {_advice(table[name].text(row), listed)}" for row in firsts
            )
            problems.append(f"The hub does not list these values: {first_few(faults, len(firsts))}")
    return verdict(problems, "Use the values in the hub's tasks.json.", "The hub lists every derived value.")


def rows_unique(forecast: ForecastFile) -> Outcome:
    table = forecast.table
    rows = np.flatnonzero(repeats(table.groups(forecast.round.columns, np.arange(table.size))))
    if rows.size:
        return failed(f"Rows repeat earlier ones: {forecast.examples(rows, 'output_type_id')}. Delete them.")
    return passed("No row is repeated.")
