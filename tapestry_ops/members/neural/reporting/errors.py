"""Artificial reporting errors: a real Wednesday's errors, lent to a final history that resembles it."""

from dataclasses import dataclass

import numpy as np

from tapestry_ops.core.arrays import Bools, Floats, Ints, any_observed, observed_mean
from tapestry_ops.core.locations import US
from tapestry_ops.core.weeks import season_position
from tapestry_ops.members.neural.reporting.episodes import Episodes, ceilings, windows
from tapestry_ops.members.neural.reporting.settings import ErrorSettings
from tapestry_ops.members.neural.reporting.vintages import Vintages

MIN_DONORS = 8
_NEAREST = 8


@dataclass(frozen=True, eq=False)
class _Histories:
    """Final histories, with the floor that keeps ratios of small values calm and the shape to match on."""

    episodes: Episodes
    floor: Floats
    shape: Floats


class ErrorSource:
    """Draws reported versions of `episodes`, which are final histories cut from `vintages`."""

    def __init__(self, episodes: Episodes, vintages: Vintages, donors: Vintages, settings: ErrorSettings):
        self.settings = settings
        self._own = _describe(episodes, vintages)
        final = donors.episodes(episodes.lookback)
        recent = any_observed(donors.as_reported(final).values[..., -4:], axis=(1, 3))
        qualifies = recent[:, episodes.is_count].sum(axis=1) > 0
        wanted = np.array([signal.kind in settings.signals for signal in episodes.signals])
        self.active: Bools = wanted & (recent[qualifies].sum(axis=0) >= MIN_DONORS)
        """Per signal: whether it is given errors, which takes enough donors."""
        if not self.active.any():
            return
        lenders = _describe(final.where(qualifies), donors)
        reported = donors.as_reported(lenders.episodes).values
        self._errors = np.log((reported + lenders.floor) / (lenders.episodes.values + lenders.floor))
        self._unreported = (
            np.isnan(reported) & ~np.isnan(lenders.episodes.values) & episodes.is_count[:, None]
        )
        self._nearest, self._cumulative = _match(self._own, lenders, settings.synchronised)
        self._fill: Floats | float = self._nearest_errors() if settings.synchronised else 0.0

    def draw(self, rng: np.random.Generator) -> Episodes:
        episodes, floor = self._own.episodes, self._own.floor
        if not self.active.any():
            return episodes
        chance = rng.random((*self._cumulative.shape[:2], 1))
        rank = (chance > self._cumulative[..., :-1]).sum(axis=-1, keepdims=True)
        lent = np.take_along_axis(self._nearest, rank, -1)[..., 0], np.arange(len(episodes.locations))
        errors = self._errors[lent]
        errors = np.where(np.isnan(errors), self._fill, errors) * self.settings.strength
        if self.settings.random_strength:
            errors *= rng.random((len(errors), 1, 1, 1), dtype=np.float32)
        errors[:, :, ~self.active] = 0
        values = episodes.values + (episodes.values + floor) * np.expm1(errors)
        values = np.clip(values, 0, ceilings(episodes.signals))
        if self.settings.copy_missing:
            values[self._unreported[lent]] = np.nan
        return episodes.with_values(values)

    def _nearest_errors(self) -> Floats:
        """For cells that a shared donor lacks: the nearest donor's that has one, else US, else anywhere."""
        fill = self._errors[self._nearest[:, 0, 0]]
        for rank in range(1, _NEAREST):
            fill = np.where(np.isnan(fill), self._errors[self._nearest[:, 0, rank]], fill)
        locations = self._own.episodes.locations
        for location in sorted(range(len(locations)), key=lambda index: locations[index] != US):
            fill = np.where(np.isnan(fill), fill[:, location, None], fill)
        return np.nan_to_num(fill)


def _describe(episodes: Episodes, vintages: Vintages) -> _Histories:
    peaks = windows(vintages.season_peaks(), episodes.origins, range(1 - episodes.lookback, 1))
    relative = episodes.values / np.maximum(peaks[..., -1:], episodes.units)
    newer = np.log(observed_mean(relative[..., -2:], -1) + 0.05)
    older = np.log(observed_mean(relative[..., -4:-2], -1) + 0.05)
    shape = np.concatenate([newer / np.log(2), (newer - older) / 0.5], axis=-1)
    return _Histories(episodes, np.fmax(0.05 * peaks, episodes.units), shape)


def _match(own: _Histories, lenders: _Histories, synchronised: bool) -> tuple[Ints, Floats]:
    """Each `[episode, location]`'s nearest donors and their cumulative chances; one location if shared."""
    distance = observed_mean((own.shape[:, :, None] - lenders.shape.swapaxes(0, 1)) ** 2, -1)
    here, there = (np.array([season_position(day) for day in h.episodes.origins]) for h in (own, lenders))
    apart = np.abs(here[:, None] - there) % 52
    apart = np.minimum(apart, 52 - apart)[:, None]
    if synchronised:
        distance = observed_mean(distance, 1, empty=0)[:, None]
        excluded = np.arange(len(there)) == apart.argmin(axis=-1, keepdims=True)
    else:
        distance = np.nan_to_num(distance) + (apart / 8) ** 2
        excluded = (own.episodes.days[:, -1:] == lenders.episodes.days[:, -1])[:, None]
    distance = np.where(excluded, np.inf, distance)
    nearest = np.argsort(distance, axis=-1, kind="stable")[..., :_NEAREST]
    distance = np.take_along_axis(distance, nearest, -1)
    weights = np.exp((distance[..., :1] - distance) / 2)
    return nearest, weights.cumsum(axis=-1) / weights.sum(axis=-1, keepdims=True)
