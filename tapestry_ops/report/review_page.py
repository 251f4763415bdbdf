"""The weekly review page: whether a forecast is fit to send, and why."""

from contextlib import suppress
from pathlib import Path

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.signals import signals_of
from tapestry_ops.core.weeks import WEEK, season_name, season_of
from tapestry_ops.engine.files import Written
from tapestry_ops.hub.submission import read_submission
from tapestry_ops.report.cards import cards_of
from tapestry_ops.report.findings import findings_of
from tapestry_ops.report.pages import write_page
from tapestry_ops.report.signal_view import view_of
from tapestry_ops.report.track_record import track_record
from tapestry_ops.workspace.models import Model
from tapestry_ops.workspace.workspace import Hub, Workspace


def write_review_page(workspace: Workspace, hub: Hub, model: Model, written: Written, path: Path) -> Path:
    """Everything on the page was known when the forecast was made, in a replay too."""
    provenance, snapshot, forecast = written.provenance, written.snapshot, written.forecast
    day = snapshot.reference_date
    instant = min(provenance.made, provenance.deadline)
    rows = read_submission(written.path)
    last_rows = rows[:0]
    with suppress(TapestryError):
        last_rows = read_submission(model.file_in(written.path.parents[2], day - WEEK))
    signals = [signal for signal in signals_of(hub.disease) if (rows.target == signal.name).any()]
    history = workspace.archive.history([signal.name for signal in signals_of(hub.disease)])
    views = [view_of(s, rows, last_rows, snapshot, forecast, history, instant) for s in signals]
    findings = findings_of(written, views)
    ages = sorted({age for view in views for age in view.earlier})
    return write_page(
        workspace,
        "review.html",
        path,
        provenance=provenance,
        shadow=model.shadow,
        file_name=written.path.name,
        signals=signals,
        has_last_week=not last_rows.empty,
        earlier_seasons=[(age, season_name(season_of(day) - age)) for age in ages],
        findings=findings,
        record=track_record(hub, written.path.parent, day, history, instant),
        cards=cards_of(day, rows, views, findings),
    )
