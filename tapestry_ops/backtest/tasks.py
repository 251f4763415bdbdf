"""The tasks that a hub offers for scoring: those with a forecast by its ensemble and a true value."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import permutations
from typing import Self

import numpy as np
import pandas as pd

from tapestry_ops.backtest.grid import Grid, scored_places
from tapestry_ops.backtest.quantile_rows import files_by_round
from tapestry_ops.backtest.scores import log_offset, task_scores
from tapestry_ops.core.arrays import Bools, Floats
from tapestry_ops.core.cache import content_key
from tapestry_ops.core.errors import TapestryError, UsageError
from tapestry_ops.core.files import sha256
from tapestry_ops.core.panel import Panel
from tapestry_ops.core.series import Series
from tapestry_ops.core.signals import signals_of
from tapestry_ops.core.weeks import WEEK, season_name
from tapestry_ops.data.release import HUB
from tapestry_ops.workspace.known_hubs import HUB_TEAMS
from tapestry_ops.workspace.workspace import Hub, Workspace


def reference_among(models: Sequence[str]) -> str | None:
    """The model to score against: the hub's own ensemble, or else any ensemble, or else its baseline."""
    baselines = [model for model in models if "baseline" in model.casefold()]
    own = tuple(f"{model.split('-')[0]}-" for model in baselines)
    ensembles = [model for model in models if "ensemble" in model.casefold()]
    ensembles.sort(key=lambda model: (not model.startswith(own), len(model)))
    return next(iter(ensembles + baselines), None)


def hub_ensemble_id(hub: Hub) -> str:
    if hub.is_cdc:
        return f"{HUB_TEAMS[hub.disease]}-ensemble"
    return reference_among(hub.repository.models()) or "hub-ensemble"


def hub_baseline_id(hub: Hub) -> str:
    return f"{hub_ensemble_id(hub).partition('-')[0]}-baseline"


def scored_season(reference_date: date) -> int:
    """The season under which a round is scored. It turns on 1 August."""
    return reference_date.year - (reference_date.month < 8)


def require_seasons(reference: str, seasons: Collection[int], held: Sequence[int]) -> None:
    if unknown := sorted(set(seasons) - set(held)):
        raise UsageError(
            f"{reference} has no forecast to score in {season_name(unknown[0])}. "
            f"Choose from {', '.join(map(season_name, held))}."
        )


def grid_of(hub: Hub) -> Grid:
    return (
        Grid(signals_of(hub.disease))
        if hub.is_cdc
        else Grid(hub.series, scored_places(hub.geography), levels=hub.levels)
    )


@dataclass(frozen=True, eq=False)
class Tasks:
    dates: tuple[date, ...]
    grid: Grid
    truth: Floats
    """`[round, location, series, horizon]`: the hub's newest target data."""
    hub: Floats
    """The hub ensemble's quantiles, with a last axis of levels."""

    @classmethod
    def load(cls, workspace: Workspace, hub: Hub, seasons: Collection[int] = ()) -> Self:
        """Every round that can be scored, or those of some seasons."""
        reference, grid = hub_ensemble_id(hub), grid_of(hub)
        dates = list(files_by_round(hub.repository.model_output(reference)))
        if not dates:
            raise TapestryError(f"The hub has no forecasts by {reference} to score against. Fetch it again.")
        final = _truth(workspace, grid, dates[0], dates[-1] + grid.horizons[-1] * WEEK)
        every = cls.against(final, dates, grid, hub_quantiles(workspace, hub, reference, dates))
        scorable = np.asarray(every.offered.any(axis=(1, 2, 3)))
        held = sorted({scored_season(day) for day, keep in zip(dates, scorable, strict=True) if keep})
        if not held:
            raise TapestryError("The archive has no values to score against. Run `tapestry-ops fetch`.")
        require_seasons(reference, seasons, held)
        return every.where(scorable & np.isin([scored_season(day) for day in dates], list(seasons or held)))

    @classmethod
    def against(cls, truth: Panel, dates: Sequence[date], grid: Grid, hub: Floats) -> Self:
        """From a panel of the grid's places and series that holds every week of these rounds."""
        weeks = np.array([truth.index(day) for day in dates])[:, None] + grid.horizons
        return cls(tuple(dates), grid, np.moveaxis(truth.values[weeks], 1, -1), hub)

    @property
    def signals(self) -> tuple[Series, ...]:
        return self.grid.series

    @property
    def seasons(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(season_name(scored_season(day)) for day in self.dates))

    @cached_property
    def offered(self) -> Bools:
        return np.asarray(~np.isnan(self.truth) & ~np.isnan(self.hub[..., 0]))

    @property
    def without_truth(self) -> int:
        """How many of the hub ensemble's tasks cannot be scored, or not yet."""
        return int((np.isnan(self.truth) & ~np.isnan(self.hub[..., 0])).sum())

    def where(self, rounds: Bools) -> Self:
        dates = tuple(day for day, keep in zip(self.dates, rounds, strict=True) if keep)
        return type(self)(dates, self.grid, self.truth[rounds], self.hub[rounds])

    def score(self, quantiles: Floats) -> pd.DataFrame:
        """A row for each task, with the hub ensemble's scores as `hub_*`. A task not forecast scores NaN."""
        return self.table.assign(**self.scores_of(quantiles))

    def scores_of(self, quantiles: Floats) -> dict[str, Floats]:
        """The columns that `score` adds to `table`."""
        offsets = np.array([log_offset(series) for series in self.signals])[np.nonzero(self.offered)[2]]
        return task_scores(quantiles[self.offered], self.truth[self.offered], self.grid.levels, offsets)

    @cached_property
    def table(self) -> pd.DataFrame:
        """The tasks, with their truth and the hub ensemble's scores."""
        round_, location, series, horizon = np.nonzero(self.offered)
        codes = np.array(self.grid.geography.codes)
        ids = {
            "target": np.array(self.scored_as())[series],
            "season": np.array([season_name(scored_season(day)) for day in self.dates])[round_],
            "reference_date": np.array(self.dates, "datetime64[D]")[round_].astype("datetime64[ns]"),
            "month": np.array([f"{day:%Y-%m}" for day in self.dates])[round_],
            "horizon": np.array(self.grid.horizons)[horizon],
            "location": codes[location],
            "is_total": (codes == self.grid.geography.total)[location],
            "unit": np.array([one.unit for one in self.signals])[series],
            "truth": self.truth[self.offered],
        }
        return pd.DataFrame(
            ids | {f"hub_{name}": values for name, values in self.scores_of(self.hub).items()}
        )

    def scored_as(self) -> list[str]:
        """Each series' name, or that of a like one for which it stands in, in places that the other lacks.

        MetroCast asks New York City for ILI and every other place for flu, and ranks them together.
        """
        places = np.asarray(np.isfinite(self.hub[..., 0]).any(axis=(0, 3))).T
        names = [series.name for series in self.signals]
        for narrow, wide in permutations(range(len(names)), 2):
            alike = self.signals[narrow].measure == self.signals[wide].measure
            if (
                alike
                and places[narrow].sum() < places[wide].sum()
                and not (places[narrow] & places[wide]).any()
            ):
                names[narrow] = self.signals[wide].name
        return names


def _truth(workspace: Workspace, grid: Grid, first: date, last: date) -> Panel:
    """As of the hub's newest release, so that a team's other feeds don't change what it is scored against."""
    history = workspace.archive.history([series.name for series in grid.series])
    truth = history.as_of(None, first, last, grid.geography.codes)
    for name in truth.series:
        newest = max((r.published for r in history.releases(name) if r.source == HUB), default=None)
        truth[name][:] = history.as_of(newest, first, last, truth.locations)[name]
    return truth


def spoilt_rounds(workspace: Workspace, hub: Hub, seasons: Collection[str]) -> Iterator[str]:
    """A note for each round in which the hub ensemble's own file makes tasks impossible to score."""
    reference = hub_ensemble_id(hub)
    dates = list(files_by_round(hub.repository.model_output(reference)))
    for day, count in zip(dates, _read(workspace, hub, reference, dates)[1], strict=True):
        if count and season_name(scored_season(day)) in seasons:
            yield f"{day}: {count:.0f} tasks are not scored, because {reference} repeats or lacks a level"


def hub_quantiles(workspace: Workspace, hub: Hub, model_id: str, dates: Sequence[date]) -> Floats:
    """The forecasts of one of the hub's models."""
    return _read(workspace, hub, model_id, dates)[0]


def _read(workspace: Workspace, hub: Hub, model_id: str, dates: Sequence[date]) -> Sequence[Floats]:
    """A model's quantiles, and how many tasks it spoilt in each round."""
    files, grid = files_by_round(hub.repository.model_output(model_id)), grid_of(hub)
    paths = [files[day] for day in dates if day in files]

    def read() -> list[Floats]:
        stated = grid.read(paths, dates)
        if stated.unreadable:
            raise TapestryError(next(iter(stated.unreadable.values())))
        return [stated.quantiles, stated.spoilt.sum(axis=(1, 2, 3)).astype(float)]

    return workspace.computed.arrays(content_key("stated", grid, dates, list(map(sha256, paths))), read)
