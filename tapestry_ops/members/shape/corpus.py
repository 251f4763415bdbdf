"""What the shape network is trained on: simulated epidemics, old flu seasons and all three diseases."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.random import Generator

from tapestry_ops.core.arrays import Floats, Ints, any_observed
from tapestry_ops.core.cache import content_key
from tapestry_ops.core.locations import UNITED_STATES
from tapestry_ops.core.neighbours import is_neighbour
from tapestry_ops.core.panel import Panel
from tapestry_ops.core.signals import DISEASES, ILI, POSITIVITY, Disease, signals_of
from tapestry_ops.core.weeks import WEEK, season_of, season_start
from tapestry_ops.members.shape import epidemics
from tapestry_ops.members.shape.epidemics import log_uniform, wander
from tapestry_ops.members.shape.reporting import observe
from tapestry_ops.members.shape.windows import UNKNOWN, Places, weeks_after_christmas
from tapestry_ops.prepare.flu_visits import LAST_WEEK, flu_visits
from tapestry_ops.prepare.screening import drop_false_zeros
from tapestry_ops.prepare.voluntary import replace_voluntary

if TYPE_CHECKING:
    from tapestry_ops.snapshot.snapshot import Snapshot

OLD_FROM = date(2010, 10, 9)
_FROM: dict[Disease, date] = {"flu": date(2022, 2, 5), "covid": date(2020, 8, 1), "rsv": date(2022, 10, 1)}
"""Flu admissions were not required before February 2022."""
_FULL_WEIGHT_WEEKS = 156
_SIMULATED_RUNS, _OLD_RUNS = 100, 12
_MILLIONS = (
    "5.1 0.7 7.4 3.1 39 5.9 3.6 1 0.7 23 11 1.4 2 13 6.9 3.2 2.9 4.5 4.6 1.4 6.2 7 10 5.7 2.9 6.2 1.1 2 "
    "3.2 1.4 9.3 2.1 20 11 0.8 12 4.1 4.2 13 1.1 5.4 0.9 7.1 31 3.4 0.6 8.7 7.8 1.8 5.9 0.6 3.2 339"
)
"""Round populations in the order of the codes, so that a fit needs no hub and serves every one."""
STATES = Places.of(
    UNITED_STATES.with_populations(
        {code: 1e6 * float(size) for code, size in zip(UNITED_STATES.codes, _MILLIONS.split(), strict=True)}
    )
)
_NEAR = is_neighbour(UNITED_STATES.parts)


@dataclass(frozen=True, eq=False)
class Runs:
    """Runs of one kind, for the states and then their total."""

    name: str
    values: Floats
    """`[week, run, place, signal]`"""
    first_days: Ints
    diseases: Ints
    """`[run]`"""
    origins: Ints
    """The weeks to forecast from."""
    steepening: float = 0
    """How far a real epidemic is made steeper or gentler each time that it is used."""
    fullness: float = 1
    """A short history counts for less."""


@dataclass(frozen=True, eq=False)
class Corpus:
    """The real data of a fit. With none, it is simulations alone."""

    fluview: Panel | None = None
    modern: tuple[tuple[Disease, Panel], ...] = ()

    @classmethod
    def of(cls, snapshot: "Snapshot") -> Self:
        """Whatever the archive had of the seasons before a fit's."""
        if snapshot.cutoff and snapshot.cutoff.held_out:
            last = min(snapshot.last_week, season_start(snapshot.cutoff.held_out) - WEEK)
        else:
            last = snapshot.last_week
        places, modern = UNITED_STATES.codes, []
        for disease in (disease for disease in DISEASES if _FROM[disease] < last):
            panel = snapshot.known([s.name for s in signals_of(disease)], _FROM[disease], last, places)
            if any_observed(panel.values, (1, 2)).sum() >= 16:
                modern.append((disease, replace_voluntary(drop_false_zeros(panel))))
        fluview = snapshot.known([ILI, POSITIVITY], OLD_FROM, LAST_WEEK, places)
        return cls(None if np.isnan(fluview.values).all() else fluview, tuple(modern))

    @property
    def digest(self) -> str:
        panels = [*filter(None, [self.fluview]), *(panel for _, panel in self.modern)]
        return content_key(*(part for panel in panels for part in (panel.series, panel.values)))

    @property
    def seasons(self) -> list[int]:
        """Those of the modern data."""
        weeks = (np.array(panel.weeks)[any_observed(panel.values, (1, 2))] for _, panel in self.modern)
        return sorted({season_of(week) for held in weeks for week in held})

    def sources(self, rng: Generator) -> Iterator[Runs]:
        yield from _simulated(rng)
        if self.fluview:
            yield from _old(self.fluview, rng)
        for disease, panel in self.modern:
            held = np.flatnonzero(any_observed(panel.values, (1, 2)))[6:-1]
            yield Runs(
                disease,
                panel.values[:, None].astype(np.float32),
                np.array([panel.first_week.toordinal()]),
                np.array([DISEASES.index(disease)]),
                held,
                steepening=0.1,
                fullness=min(len(held) / _FULL_WEIGHT_WEEKS, 1),
            )


def _simulated(rng: Generator) -> Iterator[Runs]:
    """Each run is named after a disease at random, so that a calendar is a hint and never a law."""
    runs = _SIMULATED_RUNS
    days, origins = OLD_FROM.toordinal() + rng.integers(365, size=runs), np.arange(20, epidemics.WEEKS - 4)

    def source(name: str, curves: Floats, rates: tuple[float, float], shares: tuple[float, float]) -> Runs:
        rate, share = (log_uniform(*span, (runs, 1), rng) for span in (rates, shares))
        values = observe(curves, STATES.populations[:-1], rate, share, 1, rng)
        return Runs(name, values, days, rng.integers(len(DISEASES), size=runs), origins)

    waves = epidemics.waves(days, _NEAR, rng)
    quiet = np.exp(0.3 * (wander((len(waves), runs, 1), 0.95, rng) + wander(waves.shape, 0.95, rng)))
    yield source("waves", waves + log_uniform(0.004, 0.08, (runs, 1), rng) * quiet, (1, 20), (0.005, 0.1))
    drifts = epidemics.drifts(runs, _NEAR, rng)
    drifts[drifts.mean(axis=-1) > 30] = np.nan  # Beyond any real epidemic.
    yield source("drifts", drifts, (0.4, 4), (0.002, 0.02))


def _old(fluview: Panel, rng: Generator) -> Iterator[Runs]:
    """Flu, and then ILI as a disease of its own, each seen as today's two signals would see it."""
    fluview = fluview.between(fluview.first_week, LAST_WEEK)
    days, flu = np.array([week.toordinal() for week in fluview.weeks]), DISEASES.index("flu")
    after = weeks_after_christmas(days)
    in_season = np.flatnonzero((after > -14) & (after < 22))[6:]
    summers = np.exp(0.3 * wander((len(days), _OLD_RUNS, 1), 0.95, rng))
    summers *= log_uniform(0.006, 0.03, (_OLD_RUNS, 1), rng)
    rate, share = np.full((_OLD_RUNS, 1), 8), np.full((_OLD_RUNS, 1), 0.055)
    for name, visits, floor, disease in (
        ("old_flu", flu_visits(fluview).values[:, :-1, 0], summers, flu),
        ("ili", fluview[ILI][:, :-1], 0 * summers, UNKNOWN),
    ):
        curves = (visits / busy_level(visits))[:, None].astype(np.float32) + floor
        values = observe(curves, STATES.populations[:-1], rate, share, 0.6, rng)
        yield Runs(name, values, np.full(_OLD_RUNS, days[0]), np.full(_OLD_RUNS, disease), in_season, 0.15)


def busy_level(values: Floats) -> Floats:
    """The 95th percentile of the weeks that are not missing, along the first axis. It is above zero."""
    rank = (0.95 * np.maximum((~np.isnan(values)).sum(axis=0, keepdims=True) - 1, 0)).astype(int)
    return np.asarray(np.fmax(np.take_along_axis(np.sort(values, axis=0), rank, 0)[0], 1e-4))
