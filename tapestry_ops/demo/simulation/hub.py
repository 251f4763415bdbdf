"""Putting a simulated hub together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from pathlib import Path

import numpy as np

from tapestry_ops.core.errors import UsageError
from tapestry_ops.core.locations import LOCATIONS, US
from tapestry_ops.core.panel import Panel
from tapestry_ops.core.signals import DISEASES, Disease
from tapestry_ops.core.weeks import WEEK, season_of, season_start
from tapestry_ops.demo.simulation.config import config_files, rounds_of
from tapestry_ops.demo.simulation.epidemics import simulate_truth
from tapestry_ops.demo.simulation.fluview import write_fluview
from tapestry_ops.demo.simulation.forecasts import forecast_files
from tapestry_ops.demo.simulation.reporting import Report, simulate_reports
from tapestry_ops.demo.simulation.repository import Commit, write_repository
from tapestry_ops.demo.simulation.target_data import flusight_files, time_series_file
from tapestry_ops.workspace.known_hubs import HUB_TEAMS

LAST_SEASON = 2025
_FLUVIEW_SEASONS = range(2014, 2018)


@dataclass(frozen=True)
class SimulatedHub:
    path: Path
    fluview: Path
    """A folder of simulated FluView exports, beside the repository."""
    last_round: date
    """The reference date that the newest release serves."""
    truth: Panel
    """Final values to the end of the last season, so also for weeks that the hub has not released."""


def simulate_hub(
    path: Path,
    *,
    seed: int = 0,
    disease: Disease = "flu",
    seasons: int = 3,
    locations: Sequence[str] = LOCATIONS,
    until: date = date(2026, 1, 7),
) -> SimulatedHub:
    """Build a hub's git repository at `path`, with a release every Wednesday up to `until`.

    The seasons end with 2025-26. Of three or more, the first comes before the releases begin.
    `locations` and `until` only choose what is shown: a seed gives the same values whatever they are.
    """
    if path.exists() and (path.is_file() or any(path.iterdir())):
        raise UsageError(f"{path} already exists. Give a new or empty folder for the simulated hub.")
    rng = np.random.default_rng([seed, DISEASES.index(disease)])
    all_seasons = range(LAST_SEASON + 1 - seasons, LAST_SEASON + 1)
    truth = simulate_truth(disease, all_seasons, rng)
    shown = tuple(code for code in LOCATIONS if code in (*locations, US))
    reports = [
        Report(report.published, _only(report.panel, shown))
        for report in simulate_reports(truth, season_start(all_seasons[1 if seasons > 2 else 0]), rng)
        if report.published.date() <= until
    ]
    if not reports:
        raise UsageError(f"The simulated hub has no release by {until}. Give a later date or more seasons.")

    commits = [*_set_up(disease, reports), *_releases(disease, reports), *_forecasts(disease, reports)]
    write_repository(path, sorted(commits, key=lambda commit: commit.time))
    fluview = path.with_name(f"{path.name}-fluview")
    write_fluview(fluview, _FLUVIEW_SEASONS, shown, rng)
    return SimulatedHub(path, fluview, reports[-1].panel.last_week + WEEK, _only(truth, shown))


def _only(panel: Panel, locations: tuple[str, ...]) -> Panel:
    columns = [panel.locations.index(code) for code in locations]
    return replace(panel, locations=locations, values=panel.values[:, columns])


def _set_up(disease: Disease, reports: Sequence[Report]) -> Iterator[Commit]:
    """The configuration, written again the day before each season begins to be forecast."""
    firsts = {season_of(report.panel.last_week + WEEK): report for report in reversed(reports)}
    for season, report in firsts.items():
        files = config_files(disease, range(min(firsts), season + 1), report.panel.locations)
        yield Commit(report.published - timedelta(days=1), "Configure the season", files)


def _releases(disease: Disease, reports: Sequence[Report]) -> Iterator[Commit]:
    if disease == "flu":
        for report, files in zip(reports, flusight_files(reports), strict=True):
            yield Commit(report.published, f"Release data to {report.panel.last_week}", files)
    else:
        yield Commit(reports[-1].published, "Release data", time_series_file(reports))


def _forecasts(disease: Disease, reports: Sequence[Report]) -> Iterator[Commit]:
    """The hub's forecasts for October to May. They come on Thursday, so the last round has none yet."""
    for report in reports[:-1]:
        reference_date = report.panel.last_week + WEEK
        if reference_date in rounds_of("flu", season_of(reference_date)):
            files = forecast_files(HUB_TEAMS[disease], report.panel)
            yield Commit(report.published + timedelta(days=1), f"Add forecasts for {reference_date}", files)
