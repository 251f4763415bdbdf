"""How a model's earlier files of the season have scored, as far as could be told when a forecast was made."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from tapestry_ops.backtest.grid import scored_places
from tapestry_ops.backtest.scores import Score, summarise
from tapestry_ops.backtest.tasks import Tasks, scored_season
from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.weeks import WEEK
from tapestry_ops.prepare.screening import drop_false_zeros
from tapestry_ops.report.filed import Filed
from tapestry_ops.report.score_charts import ChartRow, score_rows
from tapestry_ops.scoring.hub_folder import HubFolder
from tapestry_ops.snapshot.recent import CONTEXT_WEEKS


@dataclass(frozen=True)
class TrackRecord:
    reference: str
    origins: Counter[str]
    """How many of the scored files came about in each way."""
    scores: list[Score]
    charts: list[ChartRow]
    unreadable: list[str]


def track_record(filed: Filed) -> TrackRecord | str:
    """The record, or why there is none. A hub that cannot be reached must not stop the page."""
    files = {
        day: path for day, path in filed.earlier.items() if scored_season(day) == scored_season(filed.day)
    }
    if not files:
        return "There is no earlier file from this season to score."
    grid, dates = replace(filed.grid, geography=scored_places(filed.grid.geography)), list(files)
    try:
        hub = HubFolder.of(filed.hub)
        reference = hub.reference()
        theirs = grid.read([path for day, path in hub.every_file(reference).items() if day in files], dates)
    except TapestryError as error:
        return f"Earlier files could not be scored. {error}"
    own = grid.read(list(files.values()), dates)
    weeks = filed.day - CONTEXT_WEEKS * WEEK, filed.day + grid.horizons[-1] * WEEK
    # One state's false zeros, which a later release mends, would swamp a mean of ratios.
    known = drop_false_zeros(filed.history.as_of(filed.instant, *weeks, grid.geography.codes))
    table = Tasks.against(known, dates, grid, theirs.quantiles).score(own.quantiles)
    scored, unreadable = table[table.native.notna()], list(own.unreadable.values())
    if scored.empty:
        lack = f"None has both a reported week and a forecast by {reference}."
        return f"Earlier files could not be scored. {' '.join(unreadable) or lack}"
    table = table[table.target.isin(scored.target)]
    origins = Counter(origin(filed, files[day.date()]) for day in scored.reference_date.unique())
    return TrackRecord(reference, origins, summarise(table), score_rows(table, grid.series), unreadable)


def origin(filed: Filed, file: Path) -> str:
    """How one of the model's earlier files came about, as far as can be shown."""
    record = filed.record_of(file)
    if record and record.provenance.kind != "live":
        return f"replayed under the {record.provenance.protocol} protocol"
    if file.is_relative_to(filed.hub.repository.path):
        return "held by the hub"
    return "made live, and not in the hub" if record else "of unknown origin, with no provenance record"
