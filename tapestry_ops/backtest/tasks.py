"""The tasks that a hub offers for scoring: those with a forecast by its ensemble and a true value."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from tapestry_ops.backtest.cache import Cache, content_key
from tapestry_ops.backtest.grid import count_spoilt, files_by_round, read_quantiles
from tapestry_ops.backtest.scores import task_scores
from tapestry_ops.core.arrays import Bools, Floats
from tapestry_ops.core.errors import TapestryError, UsageError
from tapestry_ops.core.files import sha256
from tapestry_ops.core.locations import STATES_AND_US
from tapestry_ops.core.panel import Panel
from tapestry_ops.core.signals import Disease, Signal, signals_of
from tapestry_ops.core.weeks import HORIZONS, WEEK, season_name, season_of
from tapestry_ops.data.release import HUB
from tapestry_ops.workspace.workspace import Hub, Workspace

_HUB_TEAMS: dict[Disease, str] = {"flu": "FluSight", "covid": "CovidHub", "rsv": "RSVHub"}


def hub_ensemble_id(disease: Disease) -> str:
    return f"{_HUB_TEAMS[disease]}-ensemble"


def hub_baseline_id(disease: Disease) -> str:
    return f"{_HUB_TEAMS[disease]}-baseline"


@dataclass(frozen=True, eq=False)
class Tasks:
    dates: tuple[date, ...]
    signals: tuple[Signal, ...]
    truth: Floats
    """`[round, location, signal, horizon]`, for `STATES_AND_US`: the hub's newest target data."""
    hub: Floats
    """The hub ensemble's quantiles, with a last axis of levels."""

    @classmethod
    def load(cls, workspace: Workspace, hub: Hub, seasons: Collection[int] = ()) -> Self:
        """Every round that can be scored, or those of some seasons."""
        reference, signals = hub_ensemble_id(hub.disease), signals_of(hub.disease)
        dates = list(files_by_round(hub.repository.model_output(reference)))
        if not dates:
            raise TapestryError(f"The hub has no forecasts by {reference} to score against. Fetch it again.")
        final = _truth(workspace, signals, dates[0], dates[-1] + HORIZONS[-1] * WEEK)
        truth = final.values[np.array([final.index(day) for day in dates])[:, None] + HORIZONS]
        quantiles = hub_quantiles(workspace, hub, reference, dates)
        every = cls(tuple(dates), signals, np.moveaxis(truth, 1, -1), quantiles)
        scorable = np.asarray(every.offered.any(axis=(1, 2, 3)))
        held = sorted({season_of(day) for day, keep in zip(dates, scorable, strict=True) if keep})
        if not held:
            raise TapestryError("The archive has no values to score against. Run `tapestry-ops fetch`.")
        if unknown := sorted(set(seasons) - set(held)):
            raise UsageError(
                f"{reference} has no forecast to score in {season_name(unknown[0])}. "
                f"Choose from {', '.join(map(season_name, held))}."
            )
        return every.where(scorable & np.isin([season_of(day) for day in dates], list(seasons or held)))

    @property
    def seasons(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(season_name(season_of(day)) for day in self.dates))

    @cached_property
    def offered(self) -> Bools:
        return np.asarray(~np.isnan(self.truth) & ~np.isnan(self.hub[..., 0]))

    @property
    def without_truth(self) -> int:
        """How many of the hub ensemble's tasks cannot be scored, or not yet."""
        return int((np.isnan(self.truth) & ~np.isnan(self.hub[..., 0])).sum())

    def where(self, rounds: Bools) -> Self:
        dates = tuple(day for day, keep in zip(self.dates, rounds, strict=True) if keep)
        return type(self)(dates, self.signals, self.truth[rounds], self.hub[rounds])

    def score(self, quantiles: Floats) -> pd.DataFrame:
        """A row for each task, with the hub ensemble's scores as `hub_*`. A task not forecast scores NaN."""
        return self._table.assign(**task_scores(quantiles[self.offered], self.truth[self.offered]))

    @cached_property
    def _table(self) -> pd.DataFrame:
        round_, location, signal, horizon = np.nonzero(self.offered)
        truth = self.truth[self.offered]
        ids = {
            "target": np.array([s.name for s in self.signals])[signal],
            "season": np.array([season_name(season_of(day)) for day in self.dates])[round_],
            "reference_date": np.array(self.dates, "datetime64[D]")[round_].astype("datetime64[ns]"),
            "month": np.array([f"{day:%Y-%m}" for day in self.dates])[round_],
            "horizon": np.array(HORIZONS)[horizon],
            "location": np.array(STATES_AND_US)[location],
            "truth": truth,
        }
        hub = task_scores(self.hub[self.offered], truth)
        return pd.DataFrame(ids | {f"hub_{name}": values for name, values in hub.items()})


def _truth(workspace: Workspace, signals: Sequence[Signal], first: date, last: date) -> Panel:
    """As of the hub's newest release, so that a team's other feeds don't change what it is scored against."""
    history = workspace.archive.history([signal.name for signal in signals])
    truth = history.as_of(None, first, last)
    for name in truth.series:
        newest = max((r.published for r in history.releases(name) if r.source == HUB), default=None)
        truth[name][:] = history.as_of(newest, first, last)[name]
    return truth


def spoilt_rounds(workspace: Workspace, hub: Hub, seasons: Collection[str]) -> Iterator[str]:
    """A note for each round in which the hub ensemble's own file makes tasks impossible to score."""
    reference, signals = hub_ensemble_id(hub.disease), signals_of(hub.disease)
    files = files_by_round(hub.repository.model_output(reference))
    key = content_key("spoilt", signals, [sha256(path) for path in files.values()])
    (counts,) = Cache.of(workspace).arrays(
        key, lambda: [np.array([count_spoilt(path, signals) for path in files.values()], float)]
    )
    for day, count in zip(files, counts, strict=True):
        if count and season_name(season_of(day)) in seasons:
            yield f"{day}: {count:.0f} tasks are not scored, because {reference} repeats or lacks a level"


def hub_quantiles(workspace: Workspace, hub: Hub, model_id: str, dates: Sequence[date]) -> Floats:
    """The forecasts of one of the hub's models."""
    folder, signals = hub.repository.model_output(model_id), signals_of(hub.disease)
    files = files_by_round(folder)
    key = content_key("hub", signals, [(day, day in files and sha256(files[day])) for day in dates])
    return Cache.of(workspace).arrays(key, lambda: [read_quantiles(folder, dates, signals)])[0]
