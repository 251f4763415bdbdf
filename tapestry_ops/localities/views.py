"""The ways to forecast one week's `Steps`. Each gives `[place, horizon, level]`, in steps."""

from collections.abc import Sequence
from datetime import date

import numpy as np

from tapestry_ops.core.arrays import Floats, observed_mean
from tapestry_ops.core.panel import Panel
from tapestry_ops.core.series import Disease, Series
from tapestry_ops.localities.steps import CUSHION, Steps
from tapestry_ops.members.baseline import flat_quantiles
from tapestry_ops.members.recipe import Member
from tapestry_ops.members.shape.corpus import busy_level
from tapestry_ops.members.shape.features import Features
from tapestry_ops.members.shape.network import predict_changes
from tapestry_ops.members.shape.windows import COUNT, Places, Windows, disease_numbers, weeks_after_christmas

_BUSY_RATE = 8e-5
"""Admissions per person in a busy week. A place's own busy weeks are shown to the network at this level."""
_HALF_YEAR = 183


def by_network(
    members: Sequence[Member], steps: Steps, near: Places, last: date, disease: Disease | None, shift: int = 0
) -> Floats:
    """With no disease it sees only shapes. `shift` moves the time of year by so many days."""
    values = np.full((len(steps.filled), 1, len(steps.size), 2), np.nan, np.float32)
    values[:, 0, :, COUNT] = steps.filled
    sizes = (np.maximum(busy_level(steps.filled), 1) / _BUSY_RATE).astype(np.float32)
    places, days = Places(sizes, near.cushions, near.neighbours, near.total), np.array([last.toordinal()])
    features = Features(Windows(values, places, days, days + shift, disease_numbers([disease])))
    rows, anchors = features.rows()[0, :, COUNT], features.anchors[0, :, COUNT, None, None]
    logs = anchors + np.mean([predict_changes(member.arrays, rows) for member in members], axis=0)
    quantiles: Floats = np.maximum(np.exp(logs) - CUSHION, 0)
    return np.maximum.accumulate(quantiles, axis=-1)


def calendar_shift(steps: Steps, last: date) -> int | None:
    """0 if the past year was busiest in the northern winter, half a year if in the southern, or else None."""
    logs = np.log(steps.filled[-52:] + CUSHION)
    away = np.abs(weeks_after_christmas(last.toordinal() - 14 - 7 * np.arange(52)[::-1]))
    rise = observed_mean(logs[away < 8], 0) - observed_mean(logs[away > 18], 0)
    rise = rise[~np.isnan(logs[:4]).all(axis=0)]
    for shift, sign in ((0, 1), (_HALF_YEAR, -1)):
        if len(rise) and (sign * rise > 0).mean() >= 0.8 and sign * np.median(rise) > 0.4:
            return shift
    return None


def flat(steps: Steps, last: date) -> Floats:
    """No change from the newest report."""
    is_late = np.arange(len(steps.filled))[::-1, None] < steps.late
    values = np.where(is_late, np.nan, steps.filled)[..., None]
    return flat_quantiles(Panel(last, (), ("value",), values), [Series("value", "count")])[:, 0]
