"""Cells with no usable report, and the estimates that take their place."""

import numpy as np

from tapestry_ops.core.arrays import Floats
from tapestry_ops.prepare.corrections import Corrections
from tapestry_ops.prepare.screening.cells import Cells
from tapestry_ops.prepare.screening.estimates import estimate, to_level
from tapestry_ops.prepare.screening.nationwide import unreleased
from tapestry_ops.prepare.screening.suspects import NEWEST
from tapestry_ops.prepare.screening.zeros import false_zero_counts, false_zeros

CLOSE = np.log(2)
"""A zero or an early report that is this close to its estimate may well be true, and stands."""


def set_aside_absent(cells: Cells, corrections: Corrections | None) -> None:
    """Apply the corrections, and take out false zeros and the weeks that only a few places have reported."""
    cells.correct(corrections or Corrections())
    cells.set_aside(unreleased(cells.reported)[:, None], "late")
    finders = [false_zero_counts if signal.is_count else false_zeros for signal in cells.signals]
    zeros = [find(cells.used[..., column]) for column, find in enumerate(finders)]
    cells.set_aside(np.stack(zeros, axis=-1), "false zero")


def fill_gaps(cells: Cells, typical: Floats) -> None:
    """Estimate each cell that was set aside, and complete each series that lacks one of its newest weeks."""
    is_late = (np.isnan(cells.reported).all(1) | unreleased(cells.reported))[:, None]
    left_missing = is_late.all(2, keepdims=True).repeat(len(cells.signals), axis=2)
    # Until 2025 ED always came a week after admissions, and the models are used to that.
    left_missing[-1] |= ~(cells.is_count & cells.fill_late) & is_late[-1] & ~is_late[-2:].all(0)
    gaps = np.isnan(cells.used) & ~left_missing & ~cells.trusted
    gaps &= gaps[-NEWEST:].any(0) | (cells.kinds != "")
    absent, estimates, places = np.isnan(cells.used).all(0), cells.used.copy(), gaps.any((0, 2))
    ceilings = [signal.ceiling / signal.unit for signal in cells.signals]
    if places.any():
        estimates[:, places] = np.minimum(estimate(cells.used[:, places], typical[:, places]), ceilings)
    cells.used[gaps] = estimates[gaps]

    is_close = np.abs(to_level(estimates) - to_level(cells.reported)) < CLOSE + cells.slack
    is_zero = cells.kinds == "false zero"
    is_zero &= ~(is_zero & ~is_close)[-NEWEST:].any(0)  # A feed that is plainly down is estimated throughout.
    stands = gaps & is_close & (is_zero | (cells.kinds == "late"))
    cells.kinds[gaps & (cells.kinds == "")] = "missing"
    cells.kinds[gaps & absent] = "absent"
    cells.kinds[is_late & ~cells.trusted] = "late"
    cells.used[stands], cells.kinds[stands] = cells.reported[stands], ""
    is_zero = cells.kinds == "false zero"
    cells.kinds[is_zero & (is_zero.sum(1, keepdims=True) > max(is_zero.shape[1] / 2, 1))] = "break"
