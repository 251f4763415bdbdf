"""What makes a release broken. A doubtful value in a sound release is a matter for screening instead."""

from collections.abc import Sequence
from datetime import date, datetime

import numpy as np

from tapestry_ops.core.arrays import Bools, Floats
from tapestry_ops.core.locations import LOCATIONS, NAMES
from tapestry_ops.core.signals import ILI, POSITIVITY, SIGNALS
from tapestry_ops.core.weeks import EASTERN
from tapestry_ops.data.cells import EPOCH, Cells, to_date
from tapestry_ops.data.release import SERIES

_EARLIEST_DAY = (date(1990, 1, 1) - EPOCH).days
_SATURDAY = 2
_SETTLED_AFTER_DAYS = 56
_LEAST_COMPARED = 1000
_STRAY_SHARE = 0.001
_CEILINGS = {name: 1e7 if signal.is_count else 1.0 for name, signal in SIGNALS.items()} | {
    ILI: 100.0,
    POSITIVITY: 100.0,
}


def without_strays(series: str, cells: Cells) -> Cells:
    """Drop impossible values if they are rare. A feed repeats its history, so one would block it for good."""
    wrong = np.logical_or.reduce(list(_impossible(series, cells).values()))
    return cells[~wrong] if 0 < wrong.sum() <= _STRAY_SHARE * len(cells) else cells


def find_fault(series: str, published: datetime, cells: Cells, earlier: Sequence[Cells]) -> str | None:
    """The reason to quarantine a release, if any. It may not contradict all of its feed's `earlier` ones."""
    if series not in SERIES:
        return f"{series!r} is not a series that the archive holds"
    if not len(cells):
        return "it states no value for any location"
    return (
        _bad_weeks(cells, published.astimezone(EASTERN).date())
        or _repeated_keys(cells)
        or _bad_values(series, cells)
        or _rewritten_history(series, cells, earlier)
    )


def _bad_weeks(cells: Cells, published: date) -> str | None:
    if cells.days[0] < _EARLIEST_DAY:
        return f"{(cells.days < _EARLIEST_DAY).sum():,} rows have no date, or one before 1990"
    if cells.days[-1] > (published - EPOCH).days:
        return f"the week ending {np.datetime64(int(cells.days[-1]), 'D')} lies after its publication"
    other_days = cells.days[cells.days % 7 != _SATURDAY]
    if len(other_days):
        return f"{len(other_days):,} rows are not dated on a Saturday, such as {to_date(other_days[0])}"
    return None


def _repeated_keys(cells: Cells) -> str | None:
    repeats = np.flatnonzero(np.diff(cells.keys) == 0)
    if not len(repeats):
        return None
    if (cells.locations == cells.locations[0]).all():
        return (
            f"every row is labelled {LOCATIONS[cells.locations[0]]}, so {len(repeats):,} rows repeat a week"
        )
    return f"{len(repeats):,} rows repeat a week and location, such as {_describe(cells, repeats[0])}"


def _bad_values(series: str, cells: Cells) -> str | None:
    for what, wrong in _impossible(series, cells).items():
        if wrong.any():
            row = int(wrong.argmax())
            example = f"{cells.values[row]:g} for {_describe(cells, row)}"
            return f"{wrong.sum():,} values are {what}, such as {example}"
    return None


def _impossible(series: str, cells: Cells) -> dict[str, Bools]:
    ceiling = _CEILINGS.get(series, np.inf)
    return {
        "infinite": np.isinf(cells.values),
        "negative": cells.values < 0,
        f"above {ceiling:,.0f}" + (", as if in percent" if ceiling == 1 else ""): cells.values > ceiling,
    }


def _rewritten_history(series: str, cells: Cells, earlier: Sequence[Cells]) -> str | None:
    """Shuffled labels, another column, another unit or a table of zeros all show in weeks long settled."""
    if not earlier or series not in SIGNALS:
        return None
    for previous in earlier:
        ratios = _settled_ratios(cells, previous, least_value=10 * SIGNALS[series].unit)
        moved = int(((ratios > 2) | (ratios < 0.5)).sum())
        if len(ratios) < _LEAST_COMPARED or 2 * moved <= len(ratios):
            return None
    return (
        f"{moved:,} of {len(ratios):,} long-settled values are under half or over twice those of the release "
        "before, as if labels, columns or units were mixed up"
    )


def _settled_ratios(cells: Cells, previous: Cells, least_value: float) -> Floats:
    is_settled = previous.days <= previous.days[-1] - _SETTLED_AFTER_DAYS
    settled, keys = previous[is_settled & (previous.values >= least_value)], cells.keys
    rows = np.minimum(np.searchsorted(keys, settled.keys), len(keys) - 1)
    return np.asarray((cells.values[rows] / settled.values)[keys[rows] == settled.keys])


def _describe(cells: Cells, row: int) -> str:
    return f"{NAMES[LOCATIONS[cells.locations[row]]]} on {to_date(cells.days[row])}"
