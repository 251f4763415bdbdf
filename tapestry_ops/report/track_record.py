"""How a model's earlier files of the season have scored, as far as could be told at one instant."""

from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path

from tapestry_ops.backtest.quantile_rows import files_by_round
from tapestry_ops.backtest.scores import Score, summarise
from tapestry_ops.backtest.tasks import Tasks, grid_of, hub_ensemble_id
from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.weeks import HORIZONS, WEEK, season_of
from tapestry_ops.data.history import History
from tapestry_ops.prepare.screening import drop_false_zeros
from tapestry_ops.report.score_charts import Row, score_rows
from tapestry_ops.snapshot.snapshot import CONTEXT_WEEKS
from tapestry_ops.workspace.workspace import Hub


@dataclass(frozen=True)
class TrackRecord:
    reference: str
    rounds: int
    scores: list[Score]
    charts: list[Row]


def track_record(hub: Hub, folder: Path, day: date, history: History, instant: datetime) -> TrackRecord | str:
    """The record of `folder`'s files before the round of `day`, or why there is none.

    The page is wanted most on a bad night, so a hub that cannot be reached must not stop it.
    """
    dates = [other for other in files_by_round(folder) if other < day and season_of(other) == season_of(day)]
    if not dates:
        return "There is no earlier file from this season to score."
    reference, grid = hub_ensemble_id(hub), grid_of(hub)
    try:
        own, theirs = (
            grid.read([path for when, path in files_by_round(place).items() if when in dates], dates)
            for place in (folder, hub.repository.model_output(reference))
        )
    except TapestryError as error:
        return f"Earlier files could not be scored. {error}"
    if own.unreadable:
        return f"Earlier files could not be scored. {next(iter(own.unreadable.values()))}"
    # One state's false zeros, which a later release mends, would swamp a mean of ratios.
    known = drop_false_zeros(history.as_of(instant, day - CONTEXT_WEEKS * WEEK, day + HORIZONS[-1] * WEEK))
    table = Tasks.against(known, dates, grid, theirs.quantiles).score(own.quantiles)
    scored = table[table.native.notna()]
    if scored.empty:
        return f"No earlier file has both a reported week and a forecast by {reference} to be scored against."
    table = table[table.target.isin(scored.target)]
    return TrackRecord(
        reference, scored.reference_date.nunique(), summarise(table), score_rows(table, grid.series)
    )
