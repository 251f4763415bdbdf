"""Whether a release agrees with what other releases, from any source, said about the same weeks.

Another disease's column, shuffled labels, another unit or a table of zeros all show in weeks that are no
longer revised much. The newest week is never judged here: it is for screening.
"""

from collections.abc import Iterable
from datetime import date

import numpy as np

from tapestry_ops.core.series import Series
from tapestry_ops.data.cells import EPOCH, Cells
from tapestry_ops.data.quarantine import SETTLED_AFTER_DAYS

_NEWEST_DAYS = 10
_FACTOR = 1.5
_LEAST_UNITS = 10
"""Smaller values differ by chance, and say nothing either way."""
_LEAST_SETTLED = 200
_LEAST_RECENT = 20


def find_disagreement(series: Series, published: date, cells: Cells, others: Iterable[Cells]) -> str | None:
    """The reason to refuse a release, if most of its settled values, or of each of its weeks, are disputed.

    A value is disputed if some of the `others` state it and none comes near. A level has no scale to go by.
    """
    day = (published - EPOCH).days
    cells = cells[cells.days < day - _NEWEST_DAYS]
    if series.measure == "level" or not len(cells):
        return None
    compared, agreed = np.zeros((2, len(cells)), bool)
    for other in others:
        theirs = other.values_for(cells)
        low, high = np.minimum(cells.values, theirs), np.maximum(cells.values, theirs)
        compared |= high >= _LEAST_UNITS * series.unit
        agreed |= high <= _FACTOR * low + series.unit
        if not (compared & ~agreed).any() and agreed.mean() > 0.5:
            return None
    days, disputed = cells.days[compared], ~agreed[compared]
    settled = disputed[days <= day - SETTLED_AFTER_DAYS]
    weeks = np.unique(days, return_inverse=True)[1]
    if len(settled) >= _LEAST_SETTLED and settled.mean() > 0.5:
        disputed = settled
    elif len(disputed) < _LEAST_RECENT or (2 * np.bincount(weeks, disputed) <= np.bincount(weeks)).any():
        return None
    return (
        f"{disputed.sum():,} of {len(disputed):,} values for earlier weeks differ by a factor of over "
        f"{_FACTOR} from what other releases said, as if targets, labels, columns or units were mixed up"
    )
