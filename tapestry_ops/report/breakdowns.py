"""A backtest's scores by horizon, month or location, as tables: each season, and all of them together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from tapestry_ops.backtest.scores import Score, mean_of
from tapestry_ops.core.choices import Breakdown


@dataclass(frozen=True)
class BreakdownRow:
    title: str
    seasons: list[Score | None]

    def mean(self, figure: str) -> float | None:
        return mean_of(getattr(score, figure) for score in self.seasons if score)


@dataclass(frozen=True)
class BreakdownTable:
    """One target."""

    target: str
    seasons: list[str]
    rows: list[BreakdownRow]

    def rank(self, row: BreakdownRow) -> int | None:
        """1 for the row that does best against the hub, over all seasons."""
        own, means = row.mean("native"), (other.mean("native") for other in self.rows)
        return None if own is None else 1 + sum(mean is not None and mean < own for mean in means)


def tables_of(scores: Sequence[Score], by: Breakdown, names: Mapping[str, str]) -> list[BreakdownTable]:
    """Locations come best first. Months are named without their year, so that the seasons share rows."""

    def title(score: Score) -> str:
        group = str(score.group)
        return f"{pd.Timestamp(group):%B}" if by == "month" else names.get(group, group)

    tables = []
    for target in sorted({score.target for score in scores}):
        own = sorted((score for score in scores if score.target == target), key=_order)
        cells, seasons = {(title(s), s.season): s for s in own}, sorted({s.season for s in own})
        rows = [
            BreakdownRow(t, [cells.get((t, season)) for season in seasons])
            for t in dict.fromkeys(map(title, own))
        ]
        if by == "location":
            rows.sort(key=lambda row: row.mean("native") or float("inf"))
        tables.append(BreakdownTable(target, seasons, rows))
    return tables


def _order(score: Score) -> tuple[bool, str]:
    """A season's months run from August to July."""
    last = str(score.group)[-2:]
    return "-" in str(score.group) and last < "08", last
