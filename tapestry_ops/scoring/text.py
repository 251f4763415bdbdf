"""Standings as text for a terminal."""

import pandas as pd

from tapestry_ops.backtest.relative import LEAST_SHARE
from tapestry_ops.backtest.summary import text_table
from tapestry_ops.core.choices import Breakdown
from tapestry_ops.scoring.league import records
from tapestry_ops.scoring.season import Scored


def describe(scored: Scored, standings: pd.DataFrame, by: Breakdown | None) -> str:
    sections = [
        f"Relative WIS against {scored.reference}, which has 1. Lower is better. Files as they stand, up to "
        f"the round of {scored.last_round}, against the hub's newest target data.\n"
        f"A rank compares each pair on the tasks that both forecast. It needs {LEAST_SHARE:.0%} of the tasks."
    ]
    header = [
        *([by.title()] if by else []),
        "Rank",
        "Model",
        "Native",
        "Log",
        "Cover 50/95",
        "Tasks",
        "Share",
    ]
    for (target, season), rows in standings.groupby(["target", "season"]):
        cells = (
            [
                *([scored.names.get(row[by], row[by])] if by else []),
                None if row["rank"] is None else f"{row['rank']} of {row['of']}",
                row["model"],
                row["native"],
                row["log"],
                "/".join("-" if row[c] is None else f"{100 * row[c]:.0f}" for c in ("cover50", "cover95")),
                row["tasks"],
                f"{row['share']:.0%}",
            ]
            for row in records(rows)
        )
        sections.append(f"{target}, {season}\n{text_table(header, cells)}")
    return "\n\n".join(filter(None, [*sections, "\n".join(scored.notes)]))
