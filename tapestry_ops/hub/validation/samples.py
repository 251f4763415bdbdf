"""Checks of samples. A sample holds its compound task ids fixed, and runs over all the others.

A file may be coarser than the hub asks (one sample for all locations, say), so the compound task ids are
those that the file's samples show, as long as the hub allows them.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tapestry_ops.core.arrays import Bools, Ints
from tapestry_ops.hub.config import Samples
from tapestry_ops.hub.validation.forecast import Block, ForecastFile
from tapestry_ops.hub.validation.results import Outcome, Outcomes, failed, first_few, passed, skipped, verdict
from tapestry_ops.hub.validation.table import distinct_counts, first_rows, group_numbers


@dataclass(frozen=True)
class _Draws:
    """The samples of one model task. Arrays are by sample, unless they say otherwise."""

    forecast: ForecastFile
    block: Block
    rules: Samples

    @cached_property
    def sample_of_row(self) -> Ints:
        return self.forecast.table.groups(["output_type_id"], self.block.rows)

    @cached_property
    def first_row(self) -> Ints:
        return self.block.rows[first_rows(self.sample_of_row)]

    @cached_property
    def configured(self) -> list[str]:
        stated = self.rules.compound_taskid_set
        return [name for name in self.forecast.task_ids if stated is None or name in stated]

    @cached_property
    def fixes(self) -> dict[str, Bools]:
        """Whether a sample holds a task id fixed. One with a single value in the file shows nothing."""
        codes = {name: self.forecast.table[name].codes[self.block.rows] for name in self.forecast.task_ids}
        return {
            name: distinct_counts(self.sample_of_row, cells) == 1
            for name, cells in codes.items()
            if name in self.configured or np.ptp(cells) > 0
        }

    @cached_property
    def structure(self) -> Ints:
        """A number shared by the samples that fix the same task ids."""
        return group_numbers([fixed.astype(int) for fixed in self.fixes.values()], len(self.first_row))

    @cached_property
    def usual(self) -> int:
        """A sample with the commonest structure."""
        return int(np.argmax(np.bincount(self.structure)[self.structure]))

    @cached_property
    def compound(self) -> list[str]:
        return [name for name in self.configured if self.fixes[name][self.usual]]

    def examples(self, samples: Bools) -> str:
        return self.forecast.examples(self.first_row[samples], "output_type_id")


def sample_checks(forecast: ForecastFile) -> Outcomes:
    draws = [
        _Draws(forecast, block, block.rules.samples)
        for block in forecast.filled_blocks("sample")
        if block.rules.samples
    ]
    nothing = skipped("there are no valid samples of the kind that schema v3 introduced")
    return {name: check(draws) if draws else nothing for name, check in SAMPLE_CHECKS.items()}


def _mt_unique(tasks: list[_Draws]) -> Outcome:
    forecast, rows = tasks[0].forecast, np.concatenate([draws.first_row for draws in tasks])
    ids = forecast.table["output_type_id"].codes[rows]
    reused = np.delete(rows, first_rows(ids))
    if reused.size:
        return failed(
            f"Sample ids are used in two model tasks: {forecast.examples(reused, 'output_type_id')}. "
            "Give each model task its own ids, for example with a prefix."
        )
    return passed("No sample id is used in two model tasks.")


def _compound_taskid_set(tasks: list[_Draws]) -> Outcome:
    problems = []
    for draws in tasks:
        odd = draws.structure != draws.structure[draws.usual]
        finer = [
            name for name in draws.fixes if draws.fixes[name][draws.usual] and name not in draws.compound
        ]
        if odd.any():
            problems.append(
                f"In the {draws.block.title}, most samples fix {_names([*draws.compound, *finer])}, "
                f"but not those of {draws.examples(odd)}"
            )
        if finer:
            problems.append(
                f"In the {draws.block.title}, a sample may fix only {_names(draws.configured)}, "
                f"but these also fix {_names(finer)}: {draws.examples(~odd)}"
            )
    fix = "Use one sample id for all the rows of one trajectory, and build every sample alike."
    return verdict(problems, fix, "The samples share a structure that the hub allows.")


def _compound_tid(tasks: list[_Draws]) -> Outcome:
    problems = [
        f"Samples hold more than one {name}: at {draws.examples(~draws.fixes[name])}"
        for draws in tasks
        for name in draws.compound
        if not draws.fixes[name].all()
    ]
    return verdict(problems, "Give each its own sample id.", "Each sample stays within one compound unit.")


def _non_compound_tid(tasks: list[_Draws]) -> Outcome:
    problems = []
    for draws in tasks:
        others = [name for name in draws.forecast.task_ids if name not in draws.compound]
        odd = _differ_from_most(draws.sample_of_row, draws.forecast.table.groups(others, draws.block.rows))
        if odd.any():
            problems.append(f"Samples cover other {_names(others)} than the rest: at {draws.examples(odd)}")
    return verdict(problems, "Make every sample cover the same ones.", "Every sample covers the same steps.")


def _differ_from_most(samples: Ints, steps: Ints) -> Bools:
    """Whether each sample lacks a step that most samples have, or has one that most lack."""
    pairs = first_rows(group_numbers([samples, steps], len(samples)))
    samples, steps = samples[pairs], steps[pairs]
    common = np.bincount(steps) * 2 > samples.max() + 1
    held, held_common = np.bincount(samples), np.bincount(samples, weights=common[steps])
    return np.asarray((held != common.sum()) | (held_common != common.sum()))


def _n(tasks: list[_Draws]) -> Outcome:
    problems = []
    counts_by_limits: dict[tuple[int, int], dict[int, str]] = {}
    for draws in tasks:
        low, high = draws.rules.min_samples_per_task, draws.rules.max_samples_per_task
        table = draws.forecast.table
        units = table.groups(draws.compound, draws.first_row)
        counts, rows = np.bincount(units), draws.first_row[first_rows(units)]
        outside = np.flatnonzero((counts < low) | (counts > high))
        if outside.size:
            found = (f"{table.describe(rows[unit], draws.compound)} has {counts[unit]}" for unit in outside)
            limits = f"exactly {low}" if low == high else f"{low} to {high}"
            problems.append(f"Each unit needs {limits} samples: that of {first_few(found, len(outside))}")
        seen = counts_by_limits.setdefault((low, high), {})
        for unit in np.setdiff1d(first_rows(counts), outside).tolist():
            seen.setdefault(counts[unit], f"{counts[unit]} at {table.describe(rows[unit], draws.compound)}")
    problems += [
        f"The number of samples varies between units: {first_few(seen.values(), len(seen))}"
        for seen in counts_by_limits.values()
        if len(seen) > 1
    ]
    return verdict(problems, "Draw the same number for each.", "Every unit has the right number of samples.")


def _names(task_ids: list[str]) -> str:
    return ", ".join(task_ids) or "no task id"


SAMPLE_CHECKS = {
    "spl_mt_unique": _mt_unique,
    "spl_compound_taskid_set": _compound_taskid_set,
    "spl_compound_tid": _compound_tid,
    "spl_non_compound_tid": _non_compound_tid,
    "spl_n": _n,
}
