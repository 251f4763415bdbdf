"""What a covariate implies about the signals, whatever its scale and however far it leads them.

In each place, the recent weeks of a signal are fitted to the covariate of some weeks before, by whichever of
four simple curves suits the places best. Its newest values then speak of weeks that are not yet reported.
"""

from typing import NamedTuple

import numpy as np

from tapestry_ops.core.arrays import Floats, observed_max, observed_mean, observed_median

LEADS = 5
"""A covariate may lead by 0 to 4 weeks."""
WEEKS = 20
_FADING = 0.87
_NEWEST = (0.7, 0.3)
"""The last two weeks are still being revised, and count for less."""
_PARAMETERS, _HANDICAPS = np.array([[1, 2, 2, 2], [1, 1.2, 1.5, 1.7]])
"""Of the curves: a ratio, a line, an exponential and a power. The later ones extrapolate worse."""
_POOLED_WEEKS = 2
"""A place's scatter is drawn toward the usual one by this many weeks' worth."""


class Implied(NamedTuple):
    logs: Floats
    """`[week, lead, location, signal]`: the weeks that were given, and `LEADS - 1` more."""
    scatter: Floats
    """`[lead, location, signal]`: the variance of the reports' logs about them."""
    credit: Floats
    """`[lead, signal]`: the share of the reports' variance accounted for, less if another lead is closer."""


def imply(covariate: Floats, reports: Floats, cushion: Floats) -> Implied:
    """From `covariate[week, location]`, and `reports[week, location, signal]` of the same weeks."""
    shifted = [np.pad(covariate, ((n, LEADS - 1 - n), (0, 0)), constant_values=np.nan) for n in range(LEADS)]
    x = np.stack(shifted, axis=1)[..., None]
    y = np.pad(reports, ((0, LEADS - 1), (0, 0), (0, 0)), constant_values=np.nan)[:, None]
    recency = _FADING ** np.arange(len(reports))[::-1]
    recency[-len(_NEWEST) :] *= _NEWEST
    is_pair = ~np.isnan(x + y)
    weights, pairs = np.pad(recency, (0, LEADS - 1))[:, None, None, None] * is_pair, is_pair.sum(axis=0)
    logs = np.log(y + cushion)

    with np.errstate(all="ignore"):
        size = observed_mean(np.abs(x), 0)
        bare, sure = np.log(y + cushion / 100), weights * (y / (y + cushion)) ** 2
        curves = np.array(
            [
                np.log(np.maximum(x * _mean(y, weights) / _mean(x, weights), 0) + cushion),
                np.log(np.maximum(_line(x, y, weights / (y + cushion)), 0) + cushion),
                np.log(np.exp(_line(x, bare, sure)) + cushion),
                np.log(np.exp(_line(np.log(x + size / 1000), bare, sure)) + cushion),
            ]
        )
        curves[~np.isfinite(curves)] = np.nan
        spare = pairs - 1.5 * _PARAMETERS[:, None, None, None]
        squares = np.array([_mean((curve - logs) ** 2, weights) for curve in curves])
        scatter = np.where(spare > 0, squares * pairs / spare, np.nan)
        usual = observed_median(scatter, 2)
        best = np.nan_to_num(usual * _HANDICAPS[:, None, None], nan=np.inf).argmin(axis=0)[None, :, None]
        pooled = (pairs * scatter + _POOLED_WEEKS * usual[:, :, None]) / (pairs + _POOLED_WEEKS)
        chosen = np.take_along_axis(pooled, best, 0)[0]
        variance = _mean((logs - _mean(logs, weights)) ** 2, weights) * pairs / (pairs - 1)
        explained = np.nan_to_num(observed_median(np.clip(1 - chosen / variance, 0, 1), 1))
        # While an epidemic keeps its pace every lead fits, and the wrong ones only carry that pace on.
        closeness = 1 / (observed_median(chosen, 1) + 1e-6)
        credit = explained * np.nan_to_num(closeness / observed_max(closeness, 0))
    return Implied(np.take_along_axis(curves, best[:, None], 0)[0], chosen, credit)


def _mean(values: Floats, weights: Floats) -> Floats:
    """Over the weeks."""
    counts = weights > 0
    return np.asarray(
        np.where(counts, values * weights, 0).sum(axis=0) / np.where(counts, weights, 0).sum(axis=0)
    )


def _line(x: Floats, y: Floats, weights: Floats) -> Floats:
    """The least-squares line of `y` on `x`, at each `x`."""
    x, centre = x - _mean(x, weights), _mean(y, weights)
    return centre + x * _mean(x * (y - centre), weights) / _mean(x * x, weights)
