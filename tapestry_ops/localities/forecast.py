"""A user's file in, and its forecast out, with the replay that says how far to trust it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from tapestry_ops.core.arrays import Bools, Floats
from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.quantiles import LEVELS, round_half_up
from tapestry_ops.core.series import Disease
from tapestry_ops.core.spreadsheets import write_csv
from tapestry_ops.core.weeks import HORIZONS, WEEK
from tapestry_ops.hub.submission import COLUMNS
from tapestry_ops.localities.network import LocalNetwork, fitted_network
from tapestry_ops.localities.page import write_local_page
from tapestry_ops.localities.reading import Reports, read_reports
from tapestry_ops.localities.replay import LocalReplay
from tapestry_ops.localities.rounds import LocalRounds
from tapestry_ops.localities.steps import FEWEST_WEEKS, RECENT_WEEKS, Steps
from tapestry_ops.prepare.flu_visits import LAST_WEEK
from tapestry_ops.prepare.late_weeks import MAX_WEEKS_LATE
from tapestry_ops.workspace.workspace import Workspace

TABLE, PAGE = "forecast.csv", "forecast.html"
_NEEDS = f"{FEWEST_WEEKS} reports in the last {RECENT_WEEKS} weeks, one in the last {MAX_WEEKS_LATE + 1}"


@dataclass(frozen=True, eq=False)
class LocalForecast:
    reports: Reports = field(repr=False)
    quantiles: Floats = field(repr=False)
    """`[place, horizon, level]`. NaN for a place that is left out."""
    weights: dict[str, float]
    replay: LocalReplay = field(repr=False)
    notes: tuple[str, ...]

    def to_frame(self) -> pd.DataFrame:
        """The hubs' columns, with the file's own place names and unit. The target is `value`."""
        labels = [self.reports.geography.codes, HORIZONS, LEVELS.round(3)]
        index = pd.MultiIndex.from_product(labels, names=["location", "horizon", "output_type_id"])
        rows = pd.DataFrame({"value": self.quantiles.ravel()}, index).dropna().reset_index()
        rows = rows.assign(reference_date=pd.Timestamp(self.reports.reference_date), target="value")
        rows["target_end_date"] = rows["reference_date"] + pd.to_timedelta(7 * rows["horizon"], "D")
        rows = rows.astype({"value": int if self.reports.measure == "count" else float})
        return rows.assign(output_type="quantile")[list(COLUMNS)]

    def write(self, folder: str | Path, workspace: Workspace | None = None) -> tuple[Path, Path]:
        """Write the table and the page, and return their paths."""
        table, page = (Path(folder).expanduser() / name for name in (TABLE, PAGE))
        write_csv(self.to_frame(), table)
        return table, write_local_page(workspace, self, page)


def forecast_local(
    given: Path | pd.DataFrame, day: date | None, disease: Disease, workspace: Workspace | None
) -> LocalForecast:
    reports = read_reports(given, day)
    if not (steps := Steps.of(reports.values, reports.measure == "count")).is_usable.any():
        most = (~np.isnan(steps.reported[-RECENT_WEEKS:])).sum(axis=0).max()
        raise TapestryError(
            f"There is too little history in {reports.source} for the week ending {reports.reference_date}. "
            f"A place needs {_NEEDS}. The fullest has {most}. Add more weeks, or check the dates."
        )
    rounds = LocalRounds(reports, fitted_network(workspace, reports.reference_date, disease), disease)
    quantiles, weights = rounds.forecast(0), rounds.weights(0)
    assert quantiles is not None
    notes = (*reports.notes, *_on_places(reports, steps), *_on_sources(reports, rounds.network, weights))
    return LocalForecast(reports, _as_stated(quantiles, reports), weights, LocalReplay.of(rounds), notes)


def _as_stated(quantiles: Floats, reports: Reports) -> Floats:
    """Counts are whole, and anything else has six digits."""
    if reports.measure == "count":
        return round_half_up(quantiles)
    quantiles = np.minimum(quantiles, 100) if reports.measure == "percent" else quantiles
    return np.char.mod("%.6g", quantiles).astype(float)


def _on_places(reports: Reports, steps: Steps) -> Iterator[str]:
    names, recent = reports.geography.codes, slice(-MAX_WEEKS_LATE - 1, None)
    zeroed = (np.isnan(steps.reported[recent]) & (reports.values[recent] == 0)).any(axis=0)
    for chosen, text in (
        (~steps.is_usable, f"Left out, since a place needs {_NEEDS}"),
        (zeroed, "A sudden 0 after busy weeks counts as no report"),
        (steps.is_usable & (steps.late > 0), "The newest week is missing, so the forecast is wider"),
    ):
        if chosen.any():
            yield f"{text}: {_listed(names, chosen)}."


def _on_sources(reports: Reports, network: LocalNetwork, weights: dict[str, float]) -> Iterator[str]:
    if reports.geography.parents and "state" not in weights:
        why = (
            "the archive has no recent data on the states"
            if network.snapshot
            else "there is no fetched workspace"
        )
        yield f"No state's forecast is used, since {why}. Run this in a workspace after `tapestry-ops fetch`."
    if network.corpus.fluview and reports.reference_date < LAST_WEEK + 13 * WEEK:
        yield f"The network has learned from US flu up to {LAST_WEEK}, which is hindsight for these weeks."
    yield from network.lacks


def _listed(names: Sequence[str], chosen: Bools) -> str:
    found = [name for name, is_chosen in zip(names, chosen, strict=True) if is_chosen]
    return "; ".join(found[:8]) + f" and {len(found) - 8:,} more" * (len(found) > 8)
