"""Checks of the value column: its bounds, the order of quantiles and the sum of probabilities."""

from collections.abc import Iterator

import numpy as np

from tapestry_ops.core.arrays import Bools, Floats, Ints
from tapestry_ops.hub.config import OutputType, ValueRule, spell
from tapestry_ops.hub.validation.forecast import Block, ForecastFile
from tapestry_ops.hub.validation.results import Outcome, failed, first_few, passed, skipped, verdict
from tapestry_ops.hub.validation.table import EMPTY, first_rows

SUM_TOLERANCE = 1.5e-8


def value_col_valid(forecast: ForecastFile) -> Outcome:
    problems = []
    for block in forecast.blocks:
        faults = _faults(forecast.values[block.rows], block.rules.value)
        if block.rules.value.type == "character":
            faults = iter([("are missing", forecast.table["value"].isin([EMPTY])[block.rows])])
        problems += [
            f"Values in the {block.title} {fault}: {forecast.examples(block.rows[bad], 'value')}"
            for fault, bad in faults
            if bad.any()
        ]
    return verdict(problems, "Correct these values.", "Every value has the right type and is within bounds.")


def _faults(values: Floats, rule: ValueRule) -> Iterator[tuple[str, Bools]]:
    yield "are missing or not numbers", np.isnan(values)
    if rule.minimum is not None:
        yield f"are below {spell(rule.minimum)}", values < rule.minimum
    if rule.maximum is not None:
        yield f"are above {spell(rule.maximum)}", values > rule.maximum
    if rule.type == "integer":
        yield "are not whole numbers", np.isinf(values) | (np.floor(values) < values)


def value_col_non_desc(forecast: ForecastFile) -> Outcome:
    blocks = forecast.filled_blocks("quantile", "cdf")
    if not blocks:
        return skipped("there are no valid quantile or cdf rows")
    rows = np.concatenate([_falling_rows(forecast, block) for block in blocks])
    if rows.size:
        return failed(
            f"Values fall as the id rises: {forecast.examples(rows, 'output_type_id', 'value')}. "
            "Sort each task's values, after any rounding."
        )
    return passed("Quantile and cdf values never fall.")


def _falling_rows(forecast: ForecastFile, block: Block) -> Ints:
    rank = {id_: position for position, id_ in enumerate(_ordered_ids(block.rules))}
    ranks = forecast.table["output_type_id"].map(lambda text: rank.get(text, -1), int)
    rows = block.rows[np.lexsort((ranks[block.rows], forecast.tasks[block.rows]))]
    before, after = rows[:-1], rows[1:]
    same_task = forecast.tasks[before] == forecast.tasks[after]
    return np.extract(same_task & (forecast.values[after] < forecast.values[before]), after)


def _ordered_ids(rules: OutputType) -> list[str]:
    """The hub's order. Numbers split between a required and an optional list are merged."""
    values = rules.id_values
    if values.raw_required and values.raw_optional and not any(isinstance(id_, str) for id_ in values.typed):
        return sorted(rules.ids, key=float)
    return list(rules.ids)


def value_col_sum1(forecast: ForecastFile) -> Outcome:
    rows = np.flatnonzero(forecast.table["output_type"].isin(["pmf"]))
    if not rows.size:
        return skipped("there are no pmf rows")
    groups = forecast.table.groups(forecast.round.task_ids, rows)
    sums, firsts = np.bincount(groups, weights=forecast.values[rows]), rows[first_rows(groups)]
    wrong = np.flatnonzero(~(np.abs(sums - 1) <= SUM_TOLERANCE))
    if not wrong.size:
        return passed("Every pmf sums to 1.")
    wrong = wrong[np.argsort(firsts[wrong])]
    examples = (f"the task of {forecast.examples(firsts[[at]])} sums to {sums[at]:.10g}" for at in wrong)
    return failed(
        f"Probabilities must sum to 1 within {SUM_TOLERANCE}: {first_few(examples, len(wrong))}. "
        "Round first, then give the remainder to the largest."
    )
