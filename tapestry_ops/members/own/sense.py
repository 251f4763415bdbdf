"""Telling a team's forecast from nonsense, before it can spoil the ensemble's."""

from dataclasses import dataclass

import numpy as np

from tapestry_ops.core.arrays import Bools, Floats, carry, observed_max
from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.series import Series
from tapestry_ops.prepare.screening.estimates import absurd_leap, to_level
from tapestry_ops.snapshot.snapshot import Snapshot

_ROUNDING = 1e-9
_MEDIAN_FACTOR, _TAIL_FACTOR = 30, 10_000
"""Over a place's highest week of the last year."""


@dataclass(frozen=True, eq=False)
class Answer:
    """One signal's `values[location, horizon, level]`, at the model's own levels."""

    snapshot: Snapshot
    signal: Series
    levels: Floats
    values: Floats

    def at(self, levels: Floats) -> Floats:
        """Linear between its levels, constant beyond them, and no higher than the signal can be."""
        shares = np.array([np.interp(levels, self.levels, row) for row in np.eye(len(self.levels))])
        return np.asarray(
            np.clip(np.maximum.accumulate(self.values @ shares, axis=-1), 0, self.signal.ceiling)
        )

    @property
    def medians(self) -> Floats:
        return self.values[..., np.abs(self.levels - 0.5).argmin()]


def refuse_nonsense(answer: Answer) -> None:
    values, signal, blank = answer.values, answer.signal, np.isnan(answer.values)
    reports = answer.snapshot.screened.panel[signal.name]

    def refuse(where: Bools | np.bool_, problem: str, advice: str) -> None:
        for place, horizon in np.argwhere(where)[:1]:
            name = answer.snapshot.geography.places[place].name
            raise TapestryError(
                f"It gave {problem} for {signal.name} in {name}, horizon {horizon}. {advice}."
            )

    refuse(blank.any(-1) & ~blank.all(-1), "only some of the quantile levels", "Give all of them, or none")
    refuse(np.isinf(values).any(-1), "an infinite value", "Give finite ones")
    slack = _ROUNDING * np.maximum(np.abs(values).max(-1, keepdims=True), signal.unit)
    refuse((values < -slack).any(-1), "a negative value", "Clip its quantiles at zero")
    refuse((np.diff(values) < -slack).any(-1), "quantiles that fall as their level rises", "Sort them")
    units = f"Check its units: this is a {signal.measure}"
    refuse(answer.medians > signal.ceiling, f"a median above {signal.ceiling:g}", units)
    highest = np.exp(to_level(observed_max(reports, 0) / signal.unit))[:, None] * signal.unit
    is_wild = (answer.medians > _MEDIAN_FACTOR * highest) | (values[..., -1] > _TAIL_FACTOR * highest)
    refuse(is_wild, "values far beyond any of the last year", units)
    geography, newest = answer.snapshot.geography, carry(reports)[-1]
    is_total = np.array(geography.codes) == geography.total
    for name, places in ((geography.total, is_total), ("summed", ~is_total)):
        if leap := absurd_leap(signal, newest[places], answer.medians[places, 0]):
            raise TapestryError(f"Its {name} {leap}. Check its units and its data.")
