"""Carrying paths on to the season's end, along the curves of earlier seasons that stood where they stand."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tapestry_ops.core.arrays import Floats, observed_max, observed_mean

_CORE_WEEKS = slice(14, 40)
"""November to April. A curve has to cover most of them."""
_MOST_GAPS = 3
_FLOOR = 0.03
"""Added to shares of the usual peak before taking logs, so that the noise of quiet weeks is not growth."""
_CANDIDATES = 48
_SHIFT_WEEKS = 2.5
_GROWTH_WEEKS = 2
_TOLERANCES = np.array([0.6, 0.3, 0.3], dtype=np.float32)
"""How closely a curve has to match in level, growth, and fall from the season's high, all in logs."""


@dataclass(frozen=True, eq=False)
class Curves:
    logs: Floats
    """`[curve, week of the season]`: the log of each week's share of its location's usual peak."""
    usual_peaks: Floats
    """`[location]`, in admissions."""

    @classmethod
    def of(cls, admissions: Floats, flu_visits: Floats, populations: Floats) -> Self | None:
        """From earlier seasons as `[season, location, week]`. None without one of admissions."""
        admissions, flu_visits = _whole(admissions), _whole(flu_visits)
        rates = _usual_peaks(admissions) / populations
        if np.isnan(rates).all():
            return None
        shares = np.concatenate([part / _usual_peaks(part)[:, None] for part in (admissions, flu_visits)])
        shares = shares[~np.isnan(shares).all(axis=-1)]
        usual_peaks = np.where(np.isnan(rates), np.nanmedian(rates), rates) * populations
        return cls(np.log(_smoothed(shares) + _FLOOR).astype(np.float32), usual_peaks)

    def extend(self, paths: Floats, position: int, weeks: int, rng: np.random.Generator) -> Floats:
        """The `weeks` after `paths[location, week, draw]`, the season up to its week `position`."""
        draws, last = paths.shape[-1], self.logs.shape[1] - 1
        logs = np.log(paths / self.usual_peaks[:, None, None] + _FLOOR).astype(np.float32)
        own = _standing(logs[:, -1], logs[:, -1 - _GROWTH_WEEKS], logs.max(axis=1))

        curves = rng.integers(len(self.logs), size=(draws, _CANDIDATES))
        starts = np.clip(position + rng.normal(0, _SHIFT_WEEKS, curves.shape).round().astype(int), 0, last)
        before = self.logs[curves, np.maximum(starts - _GROWTH_WEEKS, 0)]
        highs = np.maximum.accumulate(self.logs, axis=1)[curves, starts]
        theirs = _standing(self.logs[curves, starts], before, highs)
        # Gumbel noise makes the best match a draw in proportion to a Gaussian kernel.
        fit = rng.gumbel(size=curves.shape).astype(np.float32) - 0.5 * (theirs**2).sum(axis=0)
        chosen = np.arange(draws), (fit + np.einsum("fld,fdc->ldc", own, theirs)).argmax(axis=-1)

        curve, start = curves[chosen][:, None], starts[chosen][:, None]
        later = self.logs[curve, np.minimum(start + np.arange(1, weeks + 1)[:, None], last)]
        shares = np.exp(logs[:, -1:] + later - self.logs[curve, start]) - _FLOOR
        expected = np.maximum(shares * self.usual_peaks[:, None, None], 0)
        counts: Floats = expected + np.sqrt(expected) * rng.standard_normal((weeks, draws))
        return np.maximum(counts, 0)


def _standing(now: Floats, before: Floats, high: Floats) -> Floats:
    return np.asarray(np.stack([now, now - before, now - high]) / _TOLERANCES[:, None, None])


def _whole(seasons: Floats) -> Floats:
    core = seasons[..., _CORE_WEEKS]
    usable = (np.isnan(core).sum(axis=-1) <= _MOST_GAPS) & (observed_max(core, -1) > 0)
    return np.where(usable[..., None], seasons, np.nan)


def _usual_peaks(seasons: Floats) -> Floats:
    return np.exp(observed_mean(np.log(observed_max(seasons, -1)), 0))


def _smoothed(curves: Floats) -> Floats:
    """Each week with its neighbours, weighted 1-2-1. A longer gap, as in old summers, counts as quiet."""
    padded = np.pad(curves, ((0, 0), (1, 1)), constant_values=np.nan)
    return observed_mean(np.stack([padded[:, :-2], curves, curves, padded[:, 2:]]), 0, empty=0)
