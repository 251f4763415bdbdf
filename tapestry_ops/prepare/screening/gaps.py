"""Cells with no usable report, and the estimates that take their place."""

import numpy as np

from tapestry_ops.core.arrays import Floats
from tapestry_ops.prepare.corrections import Corrections
from tapestry_ops.prepare.screening.estimates import estimate, to_level
from tapestry_ops.prepare.screening.nationwide import unreleased
from tapestry_ops.prepare.screening.suspects import NEWEST
from tapestry_ops.prepare.screening.worksheet import Worksheet
from tapestry_ops.prepare.screening.zeros import false_zero_counts, false_zeros

CLOSE = np.log(2)
"""A zero or an early report that is this close to its estimate may well be true, and stands."""


def set_aside_absent(sheet: Worksheet, corrections: Corrections | None) -> None:
    """Apply the corrections, and take out false zeros and the weeks that only a few places have reported."""
    sheet.correct(corrections or Corrections())
    sheet.set_aside(unreleased(sheet.reported)[:, None], "late")
    finders = [false_zero_counts if signal.is_count else false_zeros for signal in sheet.signals]
    zeros = [find(sheet.used[..., column]) for column, find in enumerate(finders)]
    sheet.set_aside(np.stack(zeros, axis=-1), "false zero")


def fill_gaps(sheet: Worksheet, typical: Floats) -> None:
    """Estimate each cell that was set aside, and complete each series that lacks one of its newest weeks."""
    is_late = (np.isnan(sheet.reported).all(1) | unreleased(sheet.reported))[:, None]
    left_missing = is_late.all(2, keepdims=True).repeat(len(sheet.signals), axis=2)
    # Until 2025 ED always came a week after admissions, and the models are used to that.
    left_missing[-1] |= ~(sheet.is_count & sheet.fill_late) & is_late[-1] & ~is_late[-2:].all(0)
    gaps = np.isnan(sheet.used) & ~left_missing & ~sheet.trusted
    gaps &= gaps[-NEWEST:].any(0) | (sheet.kinds != "")
    absent, estimates, places = np.isnan(sheet.used).all(0), sheet.used.copy(), gaps.any((0, 2))
    ceilings = [signal.ceiling / signal.unit for signal in sheet.signals]
    if places.any():
        estimates[:, places] = np.minimum(estimate(sheet.used[:, places], typical[:, places]), ceilings)
    sheet.used[gaps] = estimates[gaps]

    is_close = np.abs(to_level(estimates) - to_level(sheet.reported)) < CLOSE + sheet.slack
    is_zero = sheet.kinds == "false zero"
    is_zero &= ~(is_zero & ~is_close)[-NEWEST:].any(0)  # A feed that is plainly down is estimated throughout.
    stands = gaps & is_close & (is_zero | (sheet.kinds == "late"))
    sheet.kinds[gaps & (sheet.kinds == "")] = "missing"
    sheet.kinds[gaps & absent] = "absent"
    sheet.kinds[is_late & ~sheet.trusted] = "late"
    sheet.used[stands], sheet.kinds[stands] = sheet.reported[stands], ""
    is_zero = sheet.kinds == "false zero"
    sheet.kinds[is_zero & (is_zero.sum(1, keepdims=True) > max(is_zero.shape[1] / 2, 1))] = "break"
