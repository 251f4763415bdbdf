"""A place follows its state: the state's forecast, shifted by the recent ratio between the two."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from tapestry_ops.core.arrays import Floats, Ints, any_observed, observed_mean
from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.forecast import Prediction
from tapestry_ops.core.geography import Geography
from tapestry_ops.core.locations import UNITED_STATES
from tapestry_ops.core.quantiles import MEDIAN, offsets_with_noise
from tapestry_ops.core.weeks import HORIZONS
from tapestry_ops.members.recipe import Member, Training
from tapestry_ops.members.shape.corpus import STATES
from tapestry_ops.members.shape.recipe import ShapeRecipe
from tapestry_ops.prepare.log_scale import cushions, from_logs

if TYPE_CHECKING:
    from tapestry_ops.snapshot.snapshot import Snapshot

_STATES = UNITED_STATES.with_populations(
    dict(zip(UNITED_STATES.codes, STATES.populations.tolist(), strict=True))
)
_BACKGROUNDS = 3 * 2.0 ** np.arange(8)
"""In the state's units. ILI, for one, is flu on top of much else, and so moves far less than flu does."""
_QUICK, _SLOW, _ERRORS = 0.4, 0.9, 0.85
"""What a week counts for against the week after: in the recent ratio, the usual one, and its errors."""
_STAYS = 0.85
"""How much of the recent ratio's distance from the usual one is left after each week."""


class Parent(ShapeRecipe):
    """Its settings are those of the network that forecasts the states. An equal recipe shares the fit."""

    @property
    def description(self) -> str:
        return "their forecasts of each place's state"

    @property
    def network(self) -> ShapeRecipe:
        return ShapeRecipe.model_validate(self.stated("kind"))

    def serves(self, geography: Geography) -> bool:
        return bool(geography.parents)

    def prepare(self, snapshot: Snapshot) -> Training:
        return self.network.prepare(snapshot)

    def predict(self, members: Sequence[Member], snapshot: Snapshot) -> Prediction:
        cushion = cushions(snapshot.signals, snapshot.geography)
        return Prediction(
            self.following(members, snapshot, snapshot.observed, snapshot.geography, cushion)[None]
        )

    def following(
        self, members: Sequence[Member], now: Snapshot, values: Floats, places: Geography, cushion: Floats
    ) -> Floats:
        """`[place, series, horizon, level]` from `values[week, place, series]`, which end where `now` does.

        The state's ED share leads or, where it has none, its admissions. A place with no state gets NaN.
        """
        states = now.of_states(_STATES)
        if not states.is_recent:
            raise TapestryError(
                "the archive has no recent data for the states. `tapestry-ops fetch` gets them from "
                "data.cdc.gov or from a CDC hub in the workspace, and `import` takes them too."
            )
        units = np.array([signal.unit for signal in states.signals])
        forecasts = self.network.predict(members, states).quantiles.mean(axis=0) / units[:, None, None]
        rows: Ints = np.array([_STATES.codes.index(places.parents.get(code, "US")) for code in places.codes])
        columns = any_observed(states.reported.values[-4:, rows, -1], 0).astype(int)
        history = (states.panel.values / units)[-len(values) :, rows, columns]
        history[:, [code not in places.parents for code in places.codes]] = np.nan
        return follow(values[-len(history) :], cushion, history, forecasts[rows, columns])


RECIPE = Parent


def follow(values: Floats, cushion: Floats, history: Floats, forecast: Floats) -> Floats:
    """Scale each place's parent's `forecast[place, horizon, level]`, and add the ratio's own errors to it.

    `history[week, place]` is the parent's, in its units, and `values[week, place, series]` the place's.
    """
    ratios = np.log(values + cushion) - np.log(history[..., None] + _BACKGROUNDS[:, None, None, None])
    steadiest = observed_mean((ratios[:, 4:] - ratios[:, :-4]) ** 2, 1, empty=np.inf).argmin(axis=0)
    ratio = np.take_along_axis(ratios, steadiest[None, None], 0)[0]
    recent, usual = _faded_means(ratio, _QUICK), _faded_means(ratio, _SLOW)
    shift, variance = np.empty((2, *cushion.shape, len(HORIZONS), 1))
    for horizon in HORIZONS:
        expected, weeks = usual + (recent - usual) * _STAYS ** (horizon + 1), horizon + 1
        shift[..., horizon, 0] = expected[-1]
        variance[..., horizon, 0] = _faded_means((ratio[weeks:] - expected[:-weeks]) ** 2, _ERRORS)[-1]
    logs = np.log(forecast[:, None] + _BACKGROUNDS[steadiest][..., None, None])
    return from_logs(shift + logs[..., MEDIAN, None] + offsets_with_noise(logs, variance), cushion)


def _faded_means(values: Floats, fading: float) -> Floats:
    """For each week, the mean up to it, in which each report counts `fading` times the next."""
    means, (total, weight) = np.empty_like(values), np.zeros((2, *values.shape[1:]))
    for week, value in enumerate(values):
        seen = ~np.isnan(value)
        total, weight = np.where(seen, (fading * total + value, fading * weight + 1), (total, weight))
        means[week] = total / np.where(weight > 0, weight, np.nan)
    return means
