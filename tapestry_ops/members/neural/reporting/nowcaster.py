"""The nowcaster: it predicts how the newest reported weeks will be revised, and applies that."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import numpy as np

from tapestry_ops.core.arrays import Floats, observed_max, observed_mean
from tapestry_ops.members.neural.reporting.episodes import OWN, Episodes, ceilings
from tapestry_ops.members.neural.reporting.regressors import Regressor, fit_trees, predict
from tapestry_ops.members.neural.reporting.settings import NowcasterSettings

MIN_PAIRS = 30
_TREES = {"max_iter": 100, "max_leaf_nodes": 7, "min_samples_leaf": 100, "learning_rate": 0.05}


@dataclass(frozen=True, eq=False)
class Pairs:
    """Reported histories, and what each cell turned out to be (NaN where that may not be known)."""

    reported: Episodes
    truth: Floats

    def without_days(self, days: Collection[int]) -> Self:
        hidden = np.isin(self.reported.days, list(days))[:, None, None]
        return type(self)(self.reported, np.where(hidden, np.nan, self.truth))


@dataclass(frozen=True, eq=False)
class Nowcaster:
    settings: NowcasterSettings
    regressors: dict[str, Regressor]
    """By signal kind. A signal with too few pairs has none, and is left as reported."""

    @classmethod
    def fit(cls, pairs: Pairs, settings: NowcasterSettings) -> Self:
        reported, regressors = pairs.reported, dict[str, Regressor]()
        floor = _floor(reported)
        revisions = np.log((pairs.truth + floor) / (reported.values + floor))[..., -settings.weeks :]
        for index, signal in enumerate(reported.signals[OWN]):
            known = ~np.isnan(revisions[:, :, index])
            if signal.kind not in settings.signals or known.sum() < MIN_PAIRS:
                continue
            features = _features(reported, index, settings.weeks)[known]
            target = revisions[:, :, index][known]
            regressors[signal.kind] = fit_trees(features, target, l2_regularization=settings.l2, **_TREES)
        return cls(settings, regressors)

    def correct(self, reported: Episodes) -> Episodes:
        weeks, floor = self.settings.weeks, _floor(reported)
        shift = np.zeros_like(reported.values)
        for index, signal in enumerate(reported.signals[OWN]):
            if signal.kind in self.regressors:
                revision = predict(self.regressors[signal.kind], _features(reported, index, weeks))
                shift[:, :, index, -weeks:] = self.settings.strength * np.clip(
                    revision, -np.log(4), np.log(4)
                )
        values = reported.values + (reported.values + floor) * np.expm1(shift)
        return reported.with_values(np.clip(values, 0, ceilings(reported.signals)))


def _scale(episodes: Episodes) -> Floats:
    return np.asarray(np.fmax(observed_max(episodes.values, -1)[..., None], episodes.units))


def _floor(episodes: Episodes) -> Floats:
    return np.asarray(np.maximum(0.05 * _scale(episodes), episodes.units))


def _features(episodes: Episodes, signal: int, weeks: int) -> Floats:
    """`[episode, location, week, feature]` for the newest `weeks` of one signal."""
    floor = _floor(episodes)
    level = np.log((episodes.values + floor) / (_scale(episodes) + floor))
    own = level[:, :, signal, -8:]
    means = [observed_mean(level[..., span], -1, empty=0) for span in np.s_[-2:, -4:-2, -8:-4]]
    covariates = [observed_mean(episodes.covariates[..., span], -1, empty=0) for span in np.s_[-2:, -6:-2]]
    blocks = [
        own,
        ~np.isnan(own),
        *means,
        episodes.calendar()[:, None],
        np.eye(len(episodes.locations)),
        *(np.sign(mean) * np.log1p(np.abs(mean)) for mean in covariates),
    ]
    ages = np.arange(weeks)[::-1, None]
    shape = (*own.shape[:2], weeks)
    columns = [ages, *(block[..., None, :] for block in blocks)]
    return np.concatenate([np.broadcast_to(c, (*shape, c.shape[-1])) for c in columns], -1, dtype=np.float32)
