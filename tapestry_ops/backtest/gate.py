"""The promotion gate: whether one ensemble has earned another's place."""

from collections.abc import Iterator
from typing import Self

import pandas as pd
from pydantic import BaseModel

from tapestry_ops.backtest.comparison import Stored
from tapestry_ops.backtest.differences import differences
from tapestry_ops.backtest.results import Difference
from tapestry_ops.backtest.tasks import Tasks
from tapestry_ops.core.errors import TapestryError
from tapestry_ops.ensemble.prediction import forecasting_code
from tapestry_ops.ensemble.spec import Ensemble
from tapestry_ops.workspace.workspace import Hub, Workspace

SEEDS = 5
_CLEARLY_WORSE, _FAR_WORSE = 1.05, 1.25
"""One season's score over the current ensemble's: where that is beyond noise, and where it may not be."""


class Gate(BaseModel, frozen=True):
    backtests: list[str]
    """The labels of the candidate's and the current ensemble's."""
    differences: list[Difference]
    """The candidate is first."""
    objections: list[str]

    @classmethod
    def judge(cls, candidate: Stored, current: Stored) -> Self:
        found = differences(candidate.table, current.table)
        objections = [
            f"Its {row.figure} score is worse beyond noise, by {row.low:.3f} to {row.high:.3f}."
            for row in found
            if row.low > 0
        ]
        admissions = [row.difference for row in found if row.figure != "ed"]
        if not admissions:
            objections.append("The two backtests share no admissions task.")
        elif (loss := sum(admissions) / len(admissions)) > 0:
            objections.append(f"The mean of its native and log admissions scores is worse, by {loss:.4f}.")
        if candidate.table.season.nunique() > 1:
            objections += _worse_seasons(candidate.table, current.table)
        if lacking := (candidate.table.native.isna() & current.table.native.notna()).sum():
            objections.append(f"It lacks {lacking} tasks that the current ensemble forecast.")
        objections += filter(None, [candidate.results.unlike(current.results)])
        labels = [candidate.results.label, current.results.label]
        return cls(backtests=labels, differences=found, objections=objections)


def _worse_seasons(candidate: pd.DataFrame, current: pd.DataFrame) -> Iterator[str]:
    """A good mean can hide the one season that is most like the next."""
    for season, rows in candidate.groupby("season"):
        for row in differences(rows, current.loc[rows.index]):
            if row.first > row.second * (_CLEARLY_WORSE if row.low > 0 else _FAR_WORSE):
                yield (
                    f"In {season} its {row.figure} score is clearly worse: "
                    f"{row.first:.3f} against {row.second:.3f}."
                )


def full_backtest(workspace: Workspace, hub: Hub, ensemble: Ensemble, tasks: Tasks) -> Stored:
    """A prospective one, with five seeds, that tried every round that can be scored today."""
    stored = Stored.find(workspace, hub, ensemble, "prospective", tasks)
    results, table = stored.results, stored.table
    tried = {*table.reference_date[table.native.notna()].dt.date, *results.missing_rounds}
    if results.code not in (None, forecasting_code()):
        lack = "was made by other code than today's"
    elif len(results.seeds) < SEEDS:
        lack = f"has {len(results.seeds)} of the {SEEDS} seeds needed"
    elif seasons := [season for season in tasks.seasons if season not in results.seasons]:
        lack = f"lacks {', '.join(seasons)}"
    elif rounds := [day for day in tasks.dates if day not in tried]:
        lack = f"lacks {len(rounds)} rounds, the last of them {rounds[-1]}"
    else:
        return stored
    more = f"List {SEEDS} backtest_seeds in its file. " if len(ensemble.backtest_seeds) < SEEDS else ""
    raise TapestryError(
        f"The backtest of {ensemble.name} {lack}. {more}"
        f"Run `tapestry-ops backtest {ensemble.name} --hub {hub.name}`, without --seeds or --season."
    )
