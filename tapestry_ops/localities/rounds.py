"""Forecasting a file's next four weeks, and replaying its recent ones in the same way."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.quantiles import LEVELS, widen_for_doubt
from tapestry_ops.core.series import Disease
from tapestry_ops.core.weeks import HORIZONS, WEEK
from tapestry_ops.ensemble.skill import ROUNDS, blend, weigh_by_record
from tapestry_ops.localities import views
from tapestry_ops.localities.network import LocalNetwork
from tapestry_ops.localities.reading import Reports
from tapestry_ops.localities.steps import CUSHION, Steps
from tapestry_ops.members.shape.windows import Places
from tapestry_ops.prepare.doubt import with_width

REPLAYED = 12
_STATED = {"shape": 0.5, "smooth": 0.5, "calendar": 0.5, "state": 0.3}
_FLAT = 0.1
"""The baseline's share. It is fixed, since it does best just when its record is worst: at a turn."""


@dataclass(frozen=True, eq=False)
class LocalRound:
    """Arrays are `[place, horizon, level]` in the file's own unit, and NaN for a place that is left out."""

    steps: Steps
    views: dict[str, Floats]
    flat: Floats


@dataclass(frozen=True, eq=False)
class LocalRounds:
    """A round is named by how many weeks ago it was, and sees only the weeks before it."""

    reports: Reports
    network: LocalNetwork
    disease: Disease
    _made: dict[int, LocalRound | None] = field(default_factory=dict)

    def round(self, ago: int) -> LocalRound | None:
        if ago not in self._made:
            steps = Steps.of(self._known(ago), self.reports.measure == "count")
            self._made[ago] = self._make(ago, steps) if ago <= REPLAYED and steps.is_usable.any() else None
        return self._made[ago]

    def weights(self, ago: int) -> dict[str, float]:
        """Each view's share of the round, by its record in the rounds before."""
        now = self.round(ago)
        assert now is not None
        earlier = {back: made for back in range(1, ROUNDS + 1) if (made := self.round(ago + back))}
        past = {back: {n: _logs(q, now) for n, q in made.views.items()} for back, made in earlier.items()}
        truth = np.log(now.steps.reported + CUSHION)[..., None]
        stated = {name: _STATED[name] for name in now.views}
        earned = weigh_by_record(stated, past, truth, np.ones(truth.shape[1:])).weights
        return {name: (1 - _FLAT) * w / sum(earned.values()) for name, w in earned.items()} | {"flat": _FLAT}

    def forecast(self, ago: int) -> Floats | None:
        if (now := self.round(ago)) is None:
            return None
        logs = np.array([_logs(each, now) for each in (*now.views.values(), now.flat)])
        cushion, weeks = np.full((len(now.flat), 1), CUSHION), np.array(HORIZONS) + 1
        mixed = blend(logs, np.array([*self.weights(ago).values()]), cushion)[:, 0]
        mixed = with_width(widen_for_doubt(mixed, np.sqrt(1 + now.steps.late[:, None] / weeks)), LEVELS)
        return np.asarray(np.maximum.accumulate(mixed, axis=-1) * now.steps.size[:, None, None])

    @cached_property
    def _places(self) -> Places:
        return Places.of(self.reports.geography.with_populations({}))

    def _known(self, ago: int) -> Floats:
        return self.reports.values[: max(len(self.reports.values) - ago, 0)]

    def _make(self, ago: int, steps: Steps) -> LocalRound:
        network, last = self.network, self.reports.reference_date - (ago + 1) * WEEK
        made = {"shape": views.by_network(network.members, steps, self._places, last, None)}
        if steps.is_small:
            made["smooth"] = views.by_network(network.members, steps.smoothed(), self._places, last, None)
        in_the_us = len(self.reports.geography.parents) == len(steps.size)
        if (shift := views.calendar_shift(steps, last)) is not None or in_the_us:
            shift = 0 if in_the_us else shift or 0
            made["calendar"] = views.by_network(
                network.members, steps, self._places, last, self.disease, shift
            )
        if network.snapshot and self.reports.geography.parents:
            with suppress(TapestryError):  # The archive has nothing on the states for that week.
                now = network.snapshot.weeks_ago(ago) if ago else network.snapshot
                values, cushion = steps.reported[..., None], np.full((len(steps.size), 1), CUSHION)
                followed = network.parent.following(
                    network.members, now, values, self.reports.geography, cushion
                )
                made["state"] = followed[:, 0]
        size = np.where(steps.is_usable, steps.size, np.nan)[:, None, None]
        views_ = {name: quantiles * size for name, quantiles in made.items() if not np.isnan(quantiles).all()}
        return LocalRound(steps, views_, views.flat(steps, last) * size)


def _logs(quantiles: Floats, now: LocalRound) -> Floats:
    """`[place, 1, horizon, level]`, in the steps of the round that is being made."""
    return np.asarray(np.log(quantiles / now.steps.size[:, None, None] + CUSHION)[:, None])
