"""The weekly review page: whether a forecast is fit to send, and why."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tapestry_ops.core.forecast import Forecast
from tapestry_ops.core.weeks import WEEK, season_name, season_of
from tapestry_ops.engine.files import Written
from tapestry_ops.engine.workings import PAST_WEEKS
from tapestry_ops.report.cards import cards_of
from tapestry_ops.report.filed import Filed
from tapestry_ops.report.findings import GRAVITY, of_the_run
from tapestry_ops.report.pages import write_page
from tapestry_ops.report.signal_view import SHOWN, SignalView, earlier_seasons, views_of
from tapestry_ops.report.surprises import of_the_numbers
from tapestry_ops.report.track_record import track_record
from tapestry_ops.report.words import amount
from tapestry_ops.workspace.models import Model
from tapestry_ops.workspace.workspace import Hub, Workspace


@dataclass(frozen=True)
class RecipeRow:
    recipe: str
    weight: float
    recent_score: float | None
    medians: list[str]
    """Of the total, at each horizon of the first signal."""


def write_review_page(workspace: Workspace, hub: Hub, model: Model, written: Written, path: Path) -> Path:
    """Everything on the page was known when the forecast was made, in a replay too."""
    filed = Filed(workspace, hub, written.path, written.provenance)
    views = views_of(filed)
    findings = [
        finding for finding in (*of_the_run(written, filed, views), *of_the_numbers(views)) if finding.items
    ]
    findings.sort(key=lambda finding: GRAVITY.index(finding.level))
    seasons = [earlier_seasons(filed, v.signal, filed.day - PAST_WEEKS * WEEK, len(SHOWN)) for v in views]
    ages = sorted({age for earlier in seasons for age in earlier})
    return write_page(
        workspace,
        "review.html",
        path,
        provenance=filed.provenance,
        names=filed.grid.geography.names,
        shadow=model.shadow,
        file_name=written.path.name,
        signals=filed.series,
        has_last_week=np.isfinite(filed.recent[-1]).any(),
        earlier_seasons=[(age, season_name(season_of(filed.day) - age)) for age in ages],
        findings=findings,
        members=_members(written.forecast, views),
        record=track_record(filed),
        cards=cards_of(filed, views, seasons, findings),
    )


def _members(forecast: Forecast, views: Sequence[SignalView]) -> list[RecipeRow]:
    """The heaviest first."""
    members = []
    for name, weight in sorted(forecast.weights.items(), key=lambda pair: -pair[1]):
        medians = [
            amount(view.signal, median)
            for view in views[:1]
            if (trace := view.traces.get(view.geography.total or ""))
            for median in np.array(trace.medians.get(name, []), float)
        ]
        members.append(RecipeRow(name, weight, forecast.recent_scores.get(name), medians))
    return members
