"""Keeping a total, such as the US, in step with its parts. Arrays are one signal's, in units."""

import numpy as np

from tapestry_ops.core.arrays import Bools, Floats

_MOST_OF_THE_TOTAL, _SHARE_OF_WEEKS = 0.85, 0.2
_TIGHT, _LOOSE, _UNITS_TOLERANCE = 0.05, 0.3, 10
"""How far a total may be from its parts: tight for a count whose parts have all reported."""


def follow_parts(
    total: Floats, reported: Floats, used: Floats, weights: Floats | None
) -> tuple[Floats, Bools]:
    """`total[week]` once its parts, `reported[week, part]`, are `used`; and the weeks in which it was wrong.

    A count is the sum of its parts, and a share their mean by `weights[part]`. A total that was made from
    the faulty reports moves with them. One that already fits the repaired values stays.
    """
    covered: float | Floats
    if weights is None:
        before, after = np.nansum(reported, 1), np.nansum(used, 1)
        # A part with no report may be in the total all the same, so add only what the total lacks.
        unreported = np.nansum(np.where(np.isnan(reported), used, 0), 1)
        lacking = np.where(total - before < unreported / 2, unreported - np.maximum(total - before, 0), 0)
        guessed, tolerance = np.nansum(np.abs(used - np.nan_to_num(reported)), 1), _TIGHT
        after, covered = after - unreported, 1.0
    else:
        # A part that sent no visits is in neither side of the total's share.
        counted = np.where((reported > 0) & ~np.isnan(used), weights, 0)
        covered = counted.sum(1)
        before, after = (
            np.nansum(counted * each, 1) / np.maximum(covered, 1e-9) for each in (reported, used)
        )
        unreported = lacking = np.zeros_like(total)
        guessed, tolerance = np.abs(after - before), _LOOSE
    # Only if the two have often agreed are these all of the parts. Those weeks give their usual ratio.
    agrees = (before > 0) & (np.abs(total - before) < tolerance * before)
    is_whole = (covered > _MOST_OF_THE_TOTAL) & (agrees.sum() > _SHARE_OF_WEEKS * (before > 0).sum())
    ratio = np.median(total[agrees] / before[agrees]) if agrees.any() else 1
    stays = is_whole & (np.abs(total - ratio * after) < np.abs(total - ratio * before))
    shift = (after - before) * covered * (1 if weights is None else total / np.maximum(before, 1))
    moved = np.maximum(total + np.where(stays, 0, shift) + lacking, 0).round()
    implied = ratio * (after + unreported)
    allowed = np.where(np.isnan(reported).any(1), _LOOSE, tolerance)
    limit = allowed * np.minimum(implied, moved) + guessed.clip(max=implied) / 2 + _UNITS_TOLERANCE
    if weights is None:  # The total may hold a place that is not forecast, with a season of its own.
        limit += (moved > implied) * np.max(total - before, where=agrees, initial=0)
    wrong = is_whole & (np.abs(moved - implied) > limit)
    return np.where(wrong, implied.round(), np.where(moved == total.round(), total, moved)), wrong
