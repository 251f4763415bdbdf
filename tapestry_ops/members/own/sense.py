"""Telling a team's forecast from nonsense, before it can spoil the ensemble's."""

from dataclasses import dataclass

import numpy as np

from tapestry_ops.core.arrays import Bools, Floats, observed_max
from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.series import Series
from tapestry_ops.prepare.screening.estimates import carry, to_level
from tapestry_ops.snapshot.snapshot import Snapshot

_ROUNDING = 1e-9
_TOTAL_FACTOR = 5
"""Between the newest week and the next, in the total or in the sum of the places."""
_MEDIAN_FACTOR, _TAIL_FACTOR = 30, 10_000
"""Over a place's highest week of the last year."""


@dataclass(frozen=True, eq=False)
class Stated:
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


def refuse_nonsense(stated: Stated) -> None:
    values, signal, blank = stated.values, stated.signal, np.isnan(stated.values)
    reports = stated.snapshot.screened.panel[signal.name]

    def refuse(where: Bools | np.bool_, problem: str, advice: str) -> None:
        for place, horizon in np.argwhere(where)[:1]:
            name = stated.snapshot.geography.places[place].name
            raise TapestryError(
                f"It gave {problem} for {signal.name} in {name}, horizon {horizon}. {advice}."
            )

    refuse(blank.any(-1) & ~blank.all(-1), "only some of the quantile levels", "Give all of them, or none")
    refuse(np.isinf(values).any(-1), "an infinite value", "Give finite ones")
    slack = _ROUNDING * np.maximum(np.abs(values).max(-1, keepdims=True), signal.unit)
    refuse((values < -slack).any(-1), "a negative value", "Clip its quantiles at zero")
    refuse((np.diff(values) < -slack).any(-1), "quantiles that fall as their level rises", "Sort them")
    units = f"Check its units: this is a {signal.measure}"
    refuse(stated.medians > signal.ceiling, f"a median above {signal.ceiling:g}", units)
    highest = np.exp(to_level(observed_max(reports, 0) / signal.unit))[:, None] * signal.unit
    is_wild = (stated.medians > _MEDIAN_FACTOR * highest) | (values[..., -1] > _TAIL_FACTOR * highest)
    refuse(is_wild, "values far beyond any of the last year", units)
    _refuse_leap(stated, carry(reports)[-1])


def _refuse_leap(stated: Stated, newest: Floats) -> None:
    geography, signal, medians = stated.snapshot.geography, stated.signal, stated.medians[:, 0]
    is_total = np.array([code == geography.total for code in geography.codes])
    for name, places in ((geography.total, is_total), ("summed", ~is_total)):
        median, last = (each.sum(where=places & ~np.isnan(newest + medians)) for each in (medians, newest))
        if abs(to_level(np.abs(median) / signal.unit) - to_level(last / signal.unit)) > np.log(_TOTAL_FACTOR):
            raise TapestryError(
                f"Its {name} median for {signal.name} is {median:g}, against {last:g} last week. Check its "
                "units and its data."
            )
