"""What a network sees of each location, built for all episodes at once."""

from dataclasses import dataclass

import numpy as np

from tapestry_ops.core.arrays import Floats, observed_max, observed_mean
from tapestry_ops.core.locations import US
from tapestry_ops.core.neighbours import is_neighbour
from tapestry_ops.members.neural.reporting.episodes import Episodes
from tapestry_ops.members.neural.scaling import Scaling
from tapestry_ops.members.neural.settings import InputSettings

_LARGEST_FACTOR = 30


@dataclass(frozen=True, eq=False)
class Inputs:
    features: Floats
    """`[episode, location, feature]`. It opens with each signal's values, masks and any final-value flags."""
    anchors: Floats
    """`[episode, location, signal, 3]`, for `scaling.to_native`."""


def build_inputs(
    episodes: Episodes, scaling: Scaling, populations: Floats, settings: InputSettings
) -> Inputs:
    episodes, factor = _toward_usual(episodes, scaling, populations, settings)
    x = scaling.signals(episodes, populations, settings.count_root)
    v = scaling.covariates(episodes)
    newest, age = _newest(x)
    is_us = np.array(episodes.locations) == US
    seen = ~np.isnan(x)
    per_week = [np.where(seen, x, 0), seen, seen & ~episodes.is_preliminary][: settings.per_week]
    per_series = [np.concatenate(per_week, axis=-1), _dynamics(x, age)]
    if settings.covariates:
        per_series.append(_summary(v))
    if settings.multiscale:
        per_series.append(_multiscale(np.concatenate([x, v], axis=2)))
    if settings.growth or settings.turns:
        level = _log_level(episodes, populations, settings.ed_floor)
    if settings.growth:
        per_series.append(_growth(level[..., -5:]))
    if settings.turns:
        per_series.append(_turns(level, episodes.locations))
    blocks = [
        *(block.reshape(*x.shape[:2], -1) for block in per_series),
        episodes.calendar()[:, None],
        np.stack([np.log(populations / 1e5), is_us], axis=-1),
    ]
    if settings.holidays:
        blocks.append(_holidays(episodes))
    blocks = [np.broadcast_to(block, (*x.shape[:2], block.shape[-1])) for block in blocks]
    anchors = scaling.anchors(episodes, newest, populations, settings.count_root)
    anchors[..., 1] /= factor
    return Inputs(np.concatenate(blocks, axis=-1, dtype=np.float32), anchors)


def features_per_signal(settings: InputSettings) -> int:
    return settings.per_week * settings.lookback + 5 + 18 * settings.multiscale


def feature_count(settings: InputSettings, signals: int) -> int:
    per_covariate = 6 + 18 * settings.multiscale
    per_signal = features_per_signal(settings) + 10 * (settings.growth + settings.turns)
    return signals * per_signal + len(settings.covariates) * per_covariate + 5 + 7 * settings.holidays


def _toward_usual(
    episodes: Episodes, scaling: Scaling, populations: Floats, settings: InputSettings
) -> tuple[Episodes, Floats | float]:
    """The episodes as shown, and each series' factor as `[episode, location, signal]`, to scale back by.

    A network that sees true heights takes those of past peaks for a law.
    """
    if not settings.relative:
        return episodes, 1
    usual, cushion = scaling.usual(episodes, populations, settings.count_root), 2 * episodes.units[:, 0]
    ratio = (usual + cushion) / (observed_mean(episodes.values, -1, empty=0) + cushion)
    factor = np.minimum(ratio**settings.relative, _LARGEST_FACTOR).astype(np.float32)
    # An ED zero stands for under one unit, and must grow with the rest of its series.
    least = np.where(episodes.is_count[:, None], 0, episodes.units / 2)
    return episodes.with_values(np.maximum(episodes.values, least) * factor[..., None]), factor


def _newest(series: Floats) -> tuple[Floats, Floats]:
    """The last observed value (NaN if none), and its age as a share of the lookback (1 if none)."""
    age = (~np.isnan(series[..., ::-1])).argmax(axis=-1)
    value = np.take_along_axis(series, -1 - age[..., None], axis=-1)[..., 0]
    return value, np.where(np.isnan(value), 1, age / series.shape[-1])


def _dynamics(x: Floats, age: Floats) -> Floats:
    change = x[..., -1] - x[..., -2]
    bend = change - (x[..., -2] - x[..., -3])
    return np.stack([np.nan_to_num(change), np.nan_to_num(bend), age, ~np.isnan(change), ~np.isnan(bend)], -1)


def _log_level(episodes: Episodes, populations: Floats, ed_floor: float) -> Floats:
    floor = np.where(episodes.is_count, np.maximum(2e-6 * populations[:, None], 2), ed_floor).astype(
        np.float32
    )
    return np.asarray(np.log1p(episodes.values / floor[..., None]))


def _growth(level: Floats) -> Floats:
    """The last four weekly log changes and the recent log level, here and averaged over all locations."""
    changes, height = np.clip(np.diff(level), -1, 1), observed_mean(level, -1, empty=0)[..., None]
    all_changes, all_height = (
        np.broadcast_to(observed_mean(part, 1, empty=0)[:, None], part.shape) for part in (changes, height)
    )
    # The factors bring each to about the size of the other features.
    return np.concatenate(
        [3 * np.nan_to_num(changes), 4 * all_changes, all_height / 3, height - all_height], -1
    )


def _turns(level: Floats, locations: tuple[str, ...]) -> Floats:
    """Signs that a wave is turning: here, in the nearest states and everywhere. And how noisy a series is."""
    level = level.copy()
    level[..., -1] = now = np.where(np.isnan(level[..., -1]), level[..., -2], level[..., -1])
    growth, fall = now - level[..., -3], now - observed_max(level, -1)
    own = np.nan_to_num(
        np.stack([2 * growth, now - level[..., -5], fall, 3 * (now - observed_mean(level[..., -3:], -1))], -1)
    )
    is_near = is_neighbour(locations).astype(np.float32)
    shares = is_near / np.maximum(is_near.sum(axis=1, keepdims=True), 1)
    near = (shares @ own[..., :3].reshape(*own.shape[:2], -1)).reshape(*now.shape, 3)
    everywhere = np.stack([own[..., 2], np.where(growth > 0, 1, -1)], -1).mean(axis=1, keepdims=True)
    noise = 3 * observed_mean(np.abs(np.diff(level[..., -8:], 2)), -1, empty=0)[..., None]
    return np.concatenate([own, near, np.broadcast_to(everywhere, (*now.shape, 2)), noise], -1)


def _holidays(episodes: Episodes) -> Floats:
    """How near the origin is to Christmas and to each of the three weeks on either side.

    The holidays bend the curve within a week or two, which the smooth calendar features cannot express.
    """
    weeks_after = 26 * episodes.calendar()[:, None, 2:]
    return np.asarray(np.maximum(1 - np.abs(weeks_after - np.arange(-3, 4)), 0))


def _summary(v: Floats) -> Floats:
    newest, age = _newest(v)
    mean, slope, _, share, *_ = _trend(v)
    variance = _trend((v - mean[..., None]) ** 2)[0]
    return np.stack([np.nan_to_num(newest), _trend(v[..., -3:])[0], slope, np.sqrt(variance), share, age], -1)


def _multiscale(series: Floats) -> Floats:
    return np.stack([part for weeks in (3, 6, 12) for part in _trend(series[..., -weeks:])], axis=-1)


def _trend(series: Floats) -> list[Floats]:
    """Of the observed weeks: mean, slope, second derivative, share observed, and whether 2 and 3 are.

    The least-squares fits use polynomials that are orthogonal over the observed weeks, built from moments.
    """
    weeks = series.shape[-1]
    rows = series.reshape(-1, weeks)
    seen = ~np.isnan(rows)
    powers = (np.arange(weeks) - (weeks - 1) / 2) ** np.arange(5)[:, None]
    count, *sums = powers @ seen.T
    m1, m2, m3, m4 = np.array(sums) / np.maximum(count, 1)
    mean, y1, y2 = powers[:3] @ np.where(seen, rows, 0).T / np.maximum(count, 1)
    spread, skew = np.where(count >= 2, m2 - m1**2, np.inf), m3 - m1 * m2
    slope = (y1 - m1 * mean) / spread
    curve = 2 * (y2 - m2 * mean - skew * slope) / np.where(count >= 3, m4 - m2**2 - skew**2 / spread, np.inf)
    parts = [mean, slope, curve, count / weeks, count >= 2, count >= 3]
    return [part.reshape(series.shape[:-1]).astype(np.float32) for part in parts]
