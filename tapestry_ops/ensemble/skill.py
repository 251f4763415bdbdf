"""Weighting recipes by their recent skill, which is worked out anew from the archive for every round."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from tapestry_ops.core.arrays import Floats, observed_mean
from tapestry_ops.core.forecast import Prediction
from tapestry_ops.core.quantiles import MEDIAN, average, offsets_with_noise, wis
from tapestry_ops.core.weeks import HORIZONS
from tapestry_ops.prepare.log_scale import cushions, from_logs
from tapestry_ops.snapshot.snapshot import Snapshot

ROUNDS = 8
_FADING = 0.85
"""What a reported week counts for against the week after."""
_POWER, _WORST = 15, 1.2
"""A loss 5% above the best halves a weight. Past 20% it falls no further, since a wave may soon turn."""
_PRIOR_WEEKS = 2
_TOTAL_WEIGHT, _SHARE_WEIGHT = 0.5, 0.5
"""The total counts half as much as all its parts, since a wrong trend shows there through the least noise."""

Replayer = Callable[[Snapshot], Mapping[str, Prediction]]
"""The recipes' predictions from an earlier snapshot, by the same bundle, remembered and without paths."""


class Weighting(NamedTuple):
    weights: Mapping[str, float]
    """In proportion. They need not sum to one."""
    recent_scores: Mapping[str, float] = {}
    """Each recipe's loss, as a multiple of the recipes' mean loss on the same tasks."""


def weigh_by_skill(stated: Mapping[str, float], snapshot: Snapshot, replay: Replayer) -> Weighting:
    """Replay the last `ROUNDS`, and score them on what has been reported since."""
    cushion = cushions(snapshot.signals, snapshot.geography)
    past = snapshot.replays(
        ROUNDS, lambda then: {name: to_logs(made.quantiles, cushion) for name, made in replay(then).items()}
    )
    truth = np.log(snapshot.observed + cushion)
    is_total = np.array(snapshot.locations) == snapshot.geography.total
    importance = np.outer(
        np.where(is_total, _TOTAL_WEIGHT * len(is_total), 1),
        [1 if signal.is_count else _SHARE_WEIGHT for signal in snapshot.signals],
    )
    return weigh_by_record(stated, past, truth, importance)


def weigh_by_record(
    stated: Mapping[str, float], past: Mapping[int, Mapping[str, Floats]], truth: Floats, importance: Floats
) -> Weighting:
    """From each recipe's logs `[location, signal, horizon, level]` of so many rounds ago.

    `truth[week, location, signal]` is on logs too. A recipe with no record keeps its share.
    """
    own, usual, weeks = np.zeros((3, len(stated)))
    for ago, made in past.items():
        for horizon in HORIZONS[:ago]:
            outcome, fading = truth[horizon - ago], _FADING ** (ago - horizon - 1)
            losses = np.array(
                [
                    wis(made[name][:, :, horizon], outcome) if name in made else outcome * np.nan
                    for name in stated
                ]
            )
            is_scored = ~np.isnan(losses)
            counts = fading * importance * (is_scored & (is_scored.sum(axis=0) > 1)) / importance.sum()
            own += np.nansum(counts * losses, axis=(1, 2))
            usual += np.nansum(counts * observed_mean(losses, 0), axis=(1, 2))
            weeks += fading * counts.any(axis=(1, 2))
    scores = ((own + 1e-9) / (usual + 1e-9)).round(6)
    behind = np.minimum(scores / max(scores.min(), 1e-6), _WORST).clip(min=1)
    weights, has_record = np.array([*stated.values()], float), weeks > 0
    if has_record.any():
        earned = (weights * behind ** (-_POWER * weeks.max() / (weeks.max() + _PRIOR_WEEKS)))[has_record]
        weights[has_record] = earned * weights[has_record].sum() / earned.sum()
    return Weighting(
        dict(zip(stated, weights.tolist(), strict=True)),
        {name: float(score) for name, score, seen in zip(stated, scores, weeks, strict=True) if seen},
    )


def to_logs(members: Floats, cushion: Floats) -> Floats:
    """One recipe's `[location, signal, horizon, level]`: the mean logarithm of its members' quantiles."""
    return observed_mean(np.log(members + cushion[..., None, None]), 0)


def blend(logs: Floats, weights: Floats, cushion: Floats) -> Floats:
    """The weighted mean of `logs[recipe, ...]`, as values, and wider by as much as the medians disagree."""
    mean = average(logs, weights)
    disagreement = average((logs[..., MEDIAN, None] - mean[..., MEDIAN, None]) ** 2, weights)
    return from_logs(mean[..., MEDIAN, None] + offsets_with_noise(mean, disagreement), cushion)
