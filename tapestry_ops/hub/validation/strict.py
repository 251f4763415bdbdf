"""Defects that the hub's validator lets through. They warn on another team's file, and block ours."""

import numpy as np

from tapestry_ops.core.arrays import Bools
from tapestry_ops.hub.validation.forecast import ForecastFile
from tapestry_ops.hub.validation.optional import FLU_ADMISSIONS
from tapestry_ops.hub.validation.results import Outcome, failed, passed, skipped, verdict
from tapestry_ops.hub.validation.table import EMPTY, group_numbers, repeats

_DAYS_IN = {"day": 1, "week": 7}


def _keys_unique(forecast: ForecastFile) -> Outcome:
    table = forecast.table
    outputs = [table[name].codes for name in ("output_type", "output_type_id")]
    keys = group_numbers([forecast.tasks, *outputs], table.size)
    restated = repeats(keys)
    if restated.any():  # Exact copies are left to rows_unique.
        restated &= ~repeats(table.groups(forecast.round.columns, np.arange(table.size)))
    return _unless(
        forecast,
        restated,
        "A task is stated again, differently: {}. Keep one row for each.",
        "No task is stated twice with different values.",
    )


def _values_finite(forecast: ForecastFile) -> Outcome:
    problem = "Values are infinite: {}. Replace them with numbers."
    return _unless(forecast, np.isinf(forecast.values), problem, "No value is infinite.")


def _admissions_integer(forecast: ForecastFile) -> Outcome:
    rows = forecast.amounts_of(FLU_ADMISSIONS) & ~forecast.table["output_type"].isin(["mean"])
    if not rows.any():
        return skipped("there are no valid rows of flu admissions")
    return _unless(
        forecast,
        rows & (np.floor(forecast.values) < forecast.values),
        "FluSight asks for whole admissions: {}. Round them.",
        "Flu admissions are whole numbers.",
    )


def _proportion_max(forecast: ForecastFile) -> Outcome:
    rows = forecast.amounts_of(
        str((target.target_keys or {}).get("target"))
        for task in forecast.round.model_tasks
        for target in task.targets
        if target.target_units == "proportion"
    )
    if not rows.any():
        return skipped("there are no valid rows of a proportion")
    return _unless(
        forecast,
        rows & (forecast.values > 1),
        "Proportions are above 1: {}. If they are percentages, divide by 100.",
        "No proportion is above 1.",
    )


def _target_end_date(forecast: ForecastFile) -> Outcome:
    table = forecast.table
    if not {"reference_date", "horizon", "target_end_date"} <= table.columns.keys():
        return skipped("the hub does not count horizons from a reference_date to a target_end_date")
    expected = np.full(table.size, np.nan)
    wrong = np.zeros(table.size, bool)
    for block in forecast.blocks:
        rows, units = block.rows, {target.time_unit or "" for target in block.task.targets}
        if not block.task.allowed("target_end_date"):
            wrong[rows] = ~table["target_end_date"].isin([EMPTY])[rows]
        elif len(units) == 1 and (step := _DAYS_IN.get(units.pop())):
            expected[rows] = table["reference_date"].days[rows] + step * table["horizon"].numbers[rows]
    rows = np.flatnonzero(wrong | (~np.isnan(expected) & (table["target_end_date"].days != expected)))
    if rows.size:
        return failed(
            "target_end_date does not fit the horizon: "
            f"{forecast.examples(rows, 'horizon', 'target_end_date')}. "
            "Count the horizon from reference_date, and leave the date empty where there is none."
        )
    return passed("Every target_end_date fits its horizon.")


def _sample_ids(forecast: ForecastFile) -> Outcome:
    blocks = forecast.filled_blocks("sample")
    if not blocks:
        return skipped("there are no valid samples")
    lengths, problems = forecast.table["output_type_id"].map(len, int), []
    for block in blocks:
        limit = block.rules.samples and block.rules.samples.max_length
        faults = {"empty": lengths == 0, f"over {limit} characters long": lengths > (limit or np.inf)}
        problems += [
            f"Sample ids are {fault}: {forecast.examples(block.rows[bad[block.rows]], 'output_type_id')}"
            for fault, bad in faults.items()
            if bad[block.rows].any()
        ]
    return verdict(problems, "Rename these samples.", "Sample ids are filled in, and short enough.")


def _unless(forecast: ForecastFile, wrong: Bools, problem: str, otherwise: str) -> Outcome:
    if wrong.any():
        return failed(problem.format(forecast.examples(np.flatnonzero(wrong), "output_type_id", "value")))
    return passed(otherwise)


STRICT_CHECKS = {
    "strict_keys_unique": _keys_unique,
    "strict_values_finite": _values_finite,
    "strict_admissions_integer": _admissions_integer,
    "strict_proportion_max": _proportion_max,
    "strict_target_end_date": _target_end_date,
    "strict_sample_ids": _sample_ids,
}
