"""The tasks that any hubverse hub offers for scoring, from its configuration and its newest target data."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from tapestry_ops.backtest.grid import Grid, scored_places
from tapestry_ops.backtest.quantile_rows import read_columns
from tapestry_ops.backtest.tasks import Tasks, require_seasons, scored_season
from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.errors import TapestryError, UsageError
from tapestry_ops.data.newest import newest_target_data
from tapestry_ops.hub.config import HubConfig, ModelTask
from tapestry_ops.hub.profile import weekly_series
from tapestry_ops.scoring.hub_folder import HubFolder

_KNOWN_IDS = {"target", "horizon", "location", "target_end_date"}


def load_tasks(
    hub: HubFolder, reference: str, seasons: Collection[int] | None
) -> tuple[list[Tasks], list[str]]:
    """One `Tasks` for each set of levels, and notes. No seasons means the newest, and None all."""
    files, data = hub.every_file(reference), newest_target_data(hub.path, hub.geography)
    newest = data.week.max().date()
    held = sorted({scored_season(day) for day in files if day <= newest})
    if not held:
        raise TapestryError(f"{reference} has no forecast to score yet. Update the hub after a round or two.")
    require_seasons(reference, seasons or (), held)
    chosen = held if seasons is None else seasons or held[-1:]
    files = {day: path for day, path in files.items() if scored_season(day) in chosen}
    dates, found = list(files), []
    notes: list[str] = []
    for grid in _grids(hub, dates):
        stated = grid.read(list(files.values()), dates)
        notes += stated.unreadable.values()
        notes += [
            f"{day}: {count} tasks are not scored, because {reference} repeats or lacks a level."
            for day, count in zip(dates, stated.spoilt.sum(axis=(1, 2, 3)), strict=True)
            if count
        ]
        readable = {day: path for day, path in files.items() if path not in stated.unreadable}
        tasks = Tasks(tuple(dates), grid, _truth(data, grid, dates, _lead(readable)), stated.quantiles)
        found += [tasks] if tasks.offered.any() else []
    if not found:
        raise TapestryError(
            f"None of {reference}'s weekly quantiles has a value in the hub's target data, which end on "
            f"{newest}. Update the hub, or give an earlier --season."
        )
    return found, list(dict.fromkeys(notes))


def _grids(hub: HubFolder, dates: Sequence[date]) -> Iterator[Grid]:
    groups: dict[tuple[str, tuple[float, ...]], list[ModelTask]] = defaultdict(list)
    for column, task in _weekly_quantiles(hub.config, dates):
        groups[column, tuple(sorted(map(float, task.output_types["quantile"].ids)))].append(task)
    for (column, levels), tasks in groups.items():
        series = {one.name: one for task in tasks for one in weekly_series(task)}
        places = {code for task in tasks for code in task.allowed("location")}
        horizons = sorted({int(h) for task in tasks for h in task.allowed("horizon") if int(h) >= 0})
        geography = scored_places(
            hub.geography.select(code for code in hub.geography.codes if code in places)
        )
        yield Grid(tuple(series.values()), geography, tuple(horizons), levels, column)


def _weekly_quantiles(config: HubConfig, dates: Sequence[date]) -> Iterator[tuple[str, ModelTask]]:
    """The model tasks of these rounds that can be scored, each with the column that names its round."""
    names = set(map(str, dates))
    for round_ in [round_ for round_ in config.rounds if names & set(round_.ids)] or config.rounds:
        for task in round_.model_tasks:
            if "quantile" not in task.output_types or not task.allowed("horizon") or not weekly_series(task):
                continue
            others = set(task.task_ids) - _KNOWN_IDS - {round_.round_id}
            if split := sorted(name for name in others if len(task.allowed(name)) > 1):
                raise UsageError(
                    f"This hub's tasks also differ by {split[0]}, and `score` knows only target, horizon "
                    "and location. In Python, `tapestry_ops.score` takes one such group at a time."
                )
            yield round_.round_id, task


def _lead(files: Mapping[date, Path]) -> int:
    """Days from a round's date to the end of its horizon 0. Some hubs name a round by its due day."""
    for day, path in files.items():
        rows = read_columns(path, ["horizon", "target_end_date"]).to_pandas().dropna()
        if "target_end_date" in rows and len(rows):
            end = date.fromisoformat(str(rows.target_end_date.iloc[0])[:10])
            return (end - day).days - 7 * int(float(rows.horizon.iloc[0]))
    return 0


def _truth(data: pd.DataFrame, grid: Grid, dates: Sequence[date], lead: int) -> Floats:
    """`[round, location, series, horizon]`. A cell with two values has none."""
    names = [series.name for series in grid.series]
    ahead = np.array([lead + 7 * horizon for horizon in grid.horizons], "timedelta64[D]")
    days = np.array(dates, "datetime64[D]")[:, None] + ahead
    weeks, week_at = np.unique(days, return_inverse=True)
    data = data if "target" in data else data.assign(target=names[0])
    cells = ["week", "location", "target"]
    data = data[data.week.isin(weeks)].drop_duplicates().drop_duplicates(cells, keep=False)
    every = pd.MultiIndex.from_product([pd.DatetimeIndex(weeks), grid.geography.codes, names])
    values = data.set_index(cells).value.reindex(every).to_numpy(float).reshape(-1, *grid.shape[:2])
    return np.asarray(np.moveaxis(values[week_at.reshape(days.shape)], 1, -1))
