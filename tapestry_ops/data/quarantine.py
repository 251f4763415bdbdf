"""What makes a release broken in itself. A doubtful value in a sound release is a matter for screening."""

from datetime import date, datetime

import numpy as np

from tapestry_ops.core.arrays import Bools
from tapestry_ops.core.locations import NAMES
from tapestry_ops.core.series import Series
from tapestry_ops.core.weeks import EASTERN
from tapestry_ops.data.cells import EPOCH, Cells, to_date

SETTLED_AFTER_DAYS = 56
_EARLIEST_DAY = (date(1990, 1, 1) - EPOCH).days
_SATURDAY = 2
_STRAY_SHARE = 0.001
_REPEATED_SHARE = 0.02


def without_strays(series: Series, cells: Cells) -> Cells:
    """Drop impossible values if they are rare. A feed repeats its history, so one would block it for good."""
    wrong = np.logical_or.reduce(list(_impossible(series, cells).values()))
    return cells[~wrong] if 0 < wrong.sum() <= _STRAY_SHARE * len(cells) else cells


def without_old_repeats(cells: Cells) -> Cells:
    """Likewise drop a few long-settled cells that a feed states twice, with both their values."""
    repeats = np.flatnonzero(np.diff(cells.keys) == 0)
    is_rare = 0 < len(repeats) <= _REPEATED_SHARE * len(cells)
    if is_rare and cells.days[repeats[-1]] <= cells.days[-1] - SETTLED_AFTER_DAYS:
        return cells[~np.isin(cells.keys, cells.keys[repeats])]
    return cells


def find_fault(series: Series, published: datetime, cells: Cells) -> str | None:
    """The reason to quarantine a release, if any."""
    if not len(cells):
        return "it states no value for any location"
    day = published.astimezone(EASTERN).date()
    return _bad_weeks(cells, day) or _repeated_keys(cells) or _bad_values(series, cells)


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
            f"every row is labelled {cells.codes[cells.locations[0]]}, so {len(repeats):,} rows repeat a week"
        )
    return f"{len(repeats):,} rows repeat a week and location, such as {_describe(cells, int(repeats[0]))}"


def _bad_values(series: Series, cells: Cells) -> str | None:
    for what, wrong in _impossible(series, cells).items():
        if wrong.any():
            row = int(wrong.argmax())
            example = f"{cells.values[row]:g} for {_describe(cells, row)}"
            return f"{wrong.sum():,} values are {what}, such as {example}"
    return None


def _impossible(series: Series, cells: Cells) -> dict[str, Bools]:
    hint = ", as if in percent" if series.measure == "share" else ""
    return {
        "infinite": np.isinf(cells.values),
        "negative": cells.values < series.floor,
        f"above {series.ceiling:,.0f}{hint}": cells.values > series.ceiling,
    }


def _describe(cells: Cells, row: int) -> str:
    code = cells.codes[cells.locations[row]]
    return f"{NAMES.get(code, code)} on {to_date(cells.days[row])}"
