"""The page of the `score` command: standings, and every model by horizon, month and place."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from tapestry_ops.core.choices import Breakdown
from tapestry_ops.report.pages import write_page
from tapestry_ops.report.words import label
from tapestry_ops.scoring.league import records
from tapestry_ops.scoring.season import Scored
from tapestry_ops.workspace.workspace import Workspace

_PRINTED_COLUMNS = 11
"""As many as fit across a sheet of paper, beside a model's name."""


@dataclass(frozen=True)
class Matrix:
    columns: list[str]
    rows: dict[str, list[tuple[float, int | None] | None]]
    """For each model, its relative WIS and rank in each column."""


@dataclass(frozen=True)
class Standings:
    title: str
    standings: list[dict[str, Any]]
    breakdowns: dict[Breakdown, list[Matrix]] = field(default_factory=dict)


def write_score_page(workspace: Workspace | None, scored: Scored, path: Path) -> Path:
    sections = {
        key: Standings(f"{label(str(key[0]))}, {key[1]}", records(rows))
        for key, rows in scored.standings().groupby(["target", "season"])
    }
    for by in ("horizon", "month", "location"):
        for key, rows in scored.standings(by, whole=False).groupby(["target", "season"]):
            models = [row["model"] for row in sections[key].standings]
            sections[key].breakdowns[by] = _matrices(rows, by, models, scored.names)
    return write_page(workspace, "score.html", path, scored=scored, sections=list(sections.values()))


def _matrices(rows: pd.DataFrame, by: Breakdown, models: list[str], names: dict[str, str]) -> list[Matrix]:
    """One table of models by groups, cut into as many as paper needs."""
    cells = {
        (r["model"], r[by]): (r["native"], r["rank"]) for r in records(rows[["model", by, "native", "rank"]])
    }
    groups = rows[by].unique().tolist()
    titles = {g: f"{pd.Timestamp(g):%b %Y}" if by == "month" else names.get(g, str(g)) for g in groups}
    return [
        Matrix([titles[g] for g in part], {model: [cells.get((model, g)) for g in part] for model in models})
        for part in (groups[at : at + _PRINTED_COLUMNS] for at in range(0, len(groups), _PRINTED_COLUMNS))
    ]
