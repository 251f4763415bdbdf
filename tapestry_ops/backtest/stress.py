"""Stress replays: the fitted ensemble on inputs that have gone wrong. Screening sees them as on the day."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from tapestry_ops.backtest.differences import on_shared_tasks
from tapestry_ops.backtest.replay import Alteration, Replay, Replayed
from tapestry_ops.backtest.results import Stressed
from tapestry_ops.backtest.scores import Headline, summarise
from tapestry_ops.core.arrays import Floats, Ints
from tapestry_ops.core.locations import STATES, US
from tapestry_ops.core.panel import Panel
from tapestry_ops.core.signals import KINDS, Kind, Signal
from tapestry_ops.core.weeks import WEEK
from tapestry_ops.members.neural.reporting.vintages import REPORTED_WEEKS
from tapestry_ops.snapshot.snapshot import Snapshot

log = logging.getLogger(__name__)

_STATES_HIT = 10
_FRACTION = 0.3


@dataclass(frozen=True)
class Stress:
    description: str
    alter: Alteration


def _damaging(kind: Kind, damage: Callable[[Floats, Panel], None]) -> Alteration:
    """`damage` changes one signal's `[week, location]` values in place."""

    def alter(snapshot: Snapshot) -> Snapshot:
        panel = snapshot.reported.with_values(snapshot.reported.values.copy())
        damage(panel[Signal(snapshot.disease, kind).name], panel)
        return snapshot.altered(reported=panel)

    return alter


def _chosen_states(panel: Panel) -> Ints:
    """Different each round, and the same for every ensemble."""
    codes = np.random.default_rng(panel.last_week.toordinal()).choice(STATES, _STATES_HIT, replace=False)
    return np.array([panel.locations.index(code) for code in codes])


def _lose_newest(values: Floats, panel: Panel) -> None:
    values[-1] = np.nan


def _lose_all(values: Floats, panel: Panel) -> None:
    """All that any network can look back on. A signal that is out for a year is not forecast at all."""
    values[-REPORTED_WEEKS:] = np.nan


def _open_gaps(values: Floats, panel: Panel) -> None:
    for turn, state in enumerate(_chosen_states(panel)):
        end = len(values) - turn % 4
        values[end - 1 - turn % 3 : end, state] = np.nan


def _report_a_fraction(values: Floats, panel: Panel) -> None:
    states = _chosen_states(panel)
    lost = (values[-1, states] * (1 - _FRACTION)).round()
    values[-1, states] -= lost
    values[-1, panel.locations.index(US)] -= np.nansum(lost)


def _shifting(weeks: int) -> Alteration:
    def alter(snapshot: Snapshot) -> Snapshot:
        moved = replace(snapshot.panel, first_week=snapshot.panel.first_week + weeks * WEEK)
        return snapshot.altered(panel=moved)

    return alter


STRESSES = {
    "newest-week": Stress("newest week of admissions missing", _damaging("admissions", _lose_newest)),
    "gap": Stress(
        f"1 to 3 recent weeks missing in {_STATES_HIT} states", _damaging("admissions", _open_gaps)
    ),
    "admissions-out": Stress(f"no admissions for {REPORTED_WEEKS} weeks", _damaging("admissions", _lose_all)),
    "ed-out": Stress(f"no ED for {REPORTED_WEEKS} weeks", _damaging("ed", _lose_all)),
    "fraction": Stress(
        f"{_STATES_HIT} states report {_FRACTION:.0%} of their newest count",
        _damaging("admissions", _report_a_fraction),
    ),
    "calendar-early": Stress("the epidemic comes six weeks earlier", _shifting(-6)),
    "calendar-late": Stress("the epidemic comes six weeks later", _shifting(6)),
}


def stress_scores(replay: Replay, unstressed: Replayed, names: Iterable[str] = STRESSES) -> list[Stressed]:
    plain, found = replay.tasks.score(unstressed.quantiles), []
    for name in names:
        log.info("Stress: %s", STRESSES[name].description)
        table = replay.tasks.score(replay.run(KINDS, STRESSES[name].alter).quantiles)
        with_stress, without = on_shared_tasks(table, plain)
        found.append(
            Stressed(
                name=name,
                description=STRESSES[name].description,
                tasks=len(without),
                missing_tasks=plain.native.count() - len(without),
                stressed=Headline.of(summarise(with_stress)),
                unstressed=Headline.of(summarise(without)),
            )
        )
    return found
