"""Checks of a table's columns: their names, their types and the one that names the round."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from tapestry_ops.core.arrays import Bools
from tapestry_ops.hub.config import HubConfig, RoundGroup, Scalar, iso_date
from tapestry_ops.hub.validation.results import (
    Outcome,
    Outcomes,
    failed,
    first_few,
    passed,
    quoted,
    skipped,
    verdict,
)
from tapestry_ops.hub.validation.table import EMPTY, Column, Table, first_rows

ROUND_ID_CHECKS = ("valid_round_id_col", "unique_round_id", "match_round_id")
_ROW_NUMBERS = {"", "X", "...1", "index", "Unnamed: 0", "__index_level_0__"}
_CSV_FORMS = {
    "Date": "dates written YYYY-MM-DD",
    "integer": "whole numbers with no decimal point",
    "double": "numbers with a decimal point and no other marks",
    "logical": "true or false",
}
_CSV_PATTERNS = {"integer": re.compile(r"-?[0-9]+"), "logical": re.compile(r"(?i)true|false|0|1")}
_STORED_AS = {
    "Date": ("date32", pa.types.is_date32),
    "integer": ("int32", pa.types.is_integer),
    "double": ("double", pa.types.is_floating),
    "logical": ("bool", pa.types.is_boolean),
    "character": ("string", lambda type_: type_ in (pa.string(), pa.large_string())),
}


def hub_types(config: HubConfig) -> dict[str, str]:
    """Each column's type: the simplest that holds its values in every round, under the hubverse's names."""
    kinds: dict[str, set[str]] = {"output_type": {"character"}, "output_type_id": set(), "value": set()}
    for task in (task for round_ in config.rounds for task in round_.model_tasks):
        for name, values in task.task_ids.items():
            kinds.setdefault(name, set()).update(map(_kind, values.typed))
        for output in task.output_types.values():
            kinds["output_type_id"].update(map(_kind, output.id_values.typed))
            kinds["output_type_id"].update([output.samples.type] if output.samples else [])
            kinds["value"].add(output.value.type)
    if config.output_type_id_datatype != "auto":
        kinds["output_type_id"] = {config.output_type_id_datatype}
    return {name: _simplest(found) for name, found in kinds.items()}


def _kind(value: Scalar) -> str:
    if isinstance(value, str):
        return "Date" if iso_date(value) else "character"
    return {bool: "logical", int: "integer", float: "double"}[type(value)]


def _simplest(kinds: set[str]) -> str:
    if kinds in ({"integer", "double"}, {"numeric"}):
        return "double"
    return next(iter(kinds)) if len(kinds) == 1 and kinds <= _STORED_AS.keys() else "character"


def file_read(table: Table, types: dict[str, str]) -> Outcome:
    """The hub parses a CSV file with its own column types. Other formats bring theirs."""
    problems = []
    for name, column in table.columns.items():
        if table.csv is not None and types.get(name) in _CSV_FORMS:
            rows = np.flatnonzero(_unparsed(column, types[name]))
            if rows.size:
                problems.append(f"{name} must hold {_CSV_FORMS[types[name]]}: {table.examples(rows, [name])}")
    fix = "Correct these cells, and write a missing one as NA or leave it empty."
    return verdict(problems, fix, f"{table.size:,} rows were read.")


def _unparsed(column: Column, kind: str) -> Bools:
    if kind == "double":
        return column.not_numeric
    parses = iso_date if kind == "Date" else _CSV_PATTERNS[kind].fullmatch
    return column.map(lambda text: text != EMPTY and not parses(text.strip()), bool)


def col_types(table: Table, types: dict[str, str]) -> Outcome:
    if table.csv is not None:
        return passed("A CSV file takes the hub's column types.")
    problems = []
    for name in (name for name in table.columns if name in types):
        wanted, fits = _STORED_AS[types[name]]
        if not fits(table[name].type):
            problems.append(f"{name} is stored as {table[name].type}, not {wanted}")
    return verdict(problems, "Cast these columns before writing.", "The columns have the hub's types.")


def colnames(table: Table, round_: RoundGroup) -> Outcome:
    extra = [name for name in table.columns if name not in round_.columns]
    faults = {
        "Missing columns": [name for name in round_.columns if name not in table.columns],
        "Unexpected columns": [name for name in extra if name not in _ROW_NUMBERS],
        "Repeated columns": [name for name in table.columns if table.names.count(name) > 1],
    }
    problems = [f"{fault}: {_listed(names)}" for fault, names in faults.items() if names]
    problems += [
        f"Column {table.names.index(name) + 1} ({quoted(name)}) is unnamed or a row-number column: "
        "write with index=False in pandas, or row.names=FALSE in R"
        for name in extra
        if name in _ROW_NUMBERS
    ]
    fix = f"Use exactly these columns, in any order: {', '.join(round_.columns)}."
    return verdict(problems, fix, "The columns are those of the round.")


def _listed(names: Iterable[str]) -> str:
    return ", ".join(map(quoted, names))


def round_id_checks(table: Table, round_: RoundGroup, named: str | None) -> Outcomes:
    """`named` is the round id in the file's name."""
    name = round_.round_id
    if not round_.round_id_from_variable:
        return dict.fromkeys(ROUND_ID_CHECKS, skipped("no column names this round"))
    if name not in table.columns:
        return dict.fromkeys(ROUND_ID_CHECKS, skipped(f"there is no {name} column")) | {
            "valid_round_id_col": failed(f"The {name} column, which names the round, is missing. Add it.")
        }
    firsts = np.sort(first_rows(table[name].codes))
    found = first_few((table.describe(row, [name]) for row in firsts), len(firsts))
    unique = passed("The file holds one round.")
    if len(firsts) > 1:
        unique = failed(f"The file holds {len(firsts)} round ids: {found}. Write one file per round.")
    match = passed("The round in the file is the one in its name.")
    if named is None:
        match = skipped("the file's name gives no round")
    elif table[name].labels != [named]:
        match = failed(f"The name says round {named}, and the file says {found}. Make them the same.")
    return dict(zip(ROUND_ID_CHECKS, (passed(f"{name} names the round."), unique, match), strict=True))
