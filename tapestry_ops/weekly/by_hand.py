"""Forecasting one round on request: live while the hub has it open, and as a replay afterwards."""

import logging
from datetime import UTC, date, datetime
from pathlib import Path

from tapestry_ops.core.errors import TapestryError, UsageError
from tapestry_ops.engine.files import Source, Written, copy_metadata, write_forecast
from tapestry_ops.engine.forecaster import Forecaster
from tapestry_ops.hub.rounds import Round
from tapestry_ops.weekly.entry import Entry
from tapestry_ops.weekly.extended import split_of
from tapestry_ops.weekly.ladder import missing, shortfall
from tapestry_ops.weekly.locks import submissions_lock
from tapestry_ops.workspace.fetch import fetch
from tapestry_ops.workspace.models import Model
from tapestry_ops.workspace.provenance import Purpose
from tapestry_ops.workspace.workspace import Hub, Workspace

log = logging.getLogger(__name__)


def choose_round(workspace: Workspace, hub: Hub, day: date | None) -> Round:
    """The round of `day`'s week, or the one whose deadline comes next. Unless it has closed, fetch first."""
    is_unfetched = not any(hub.disease in release.series for release in workspace.archive.releases())
    if is_unfetched or day is None or datetime.now(UTC) <= hub.rounds.find(day).deadline:
        for failure in fetch(workspace, [hub]).failures:
            log.warning("%s", failure)
    if (round_ := hub.rounds.find(day) if day else hub.rounds.next_after(datetime.now(UTC))) is None:
        raise UsageError(
            f"The hub {hub.name} has no round open or to come. Give --date to replay a past round, "
            "or run `tapestry-ops fetch` if a new season has been announced."
        )
    return round_


def source_for(forecaster: Forecaster, entry: Entry, allow_stale: bool) -> Source:
    """The round's data as they are now, and the season's bundle, which is fitted first if need be."""
    day, now = entry.round.reference_date, datetime.now(UTC)
    snapshot = forecaster.snapshot(day, now)
    fallback = shortfall(snapshot, split := split_of(entry, snapshot, now))
    if fallback and now <= entry.round.deadline and not allow_stale:
        raise TapestryError(f"{day}: {missing(snapshot)}. Wait for the release, or give --allow-stale.")
    forecaster.require_data(snapshot)
    return Source(forecaster, snapshot, forecaster.bundle(day), fallback, split)


def forecast(
    workspace: Workspace,
    hub: Hub,
    round_: Round,
    model: Model,
    seeds: int | None = None,
    out: Path | None = None,
    allow_stale: bool = False,
) -> Written:
    ensemble, now, entry = model.ensemble, datetime.now(UTC), Entry(workspace, hub, model, round_)
    forecaster = Forecaster(workspace, hub, ensemble, ensemble.first_seeds(seeds))
    is_whole = forecaster.seeds == ensemble.seeds
    purpose: Purpose = "trial"
    if is_whole and now > round_.deadline:
        purpose = "replay"
    elif is_whole and model.in_settings and round_.opens <= now:
        purpose = "live"
    label = ensemble.name if is_whole else f"{ensemble.name}-{len(forecaster.seeds)}-seeds"
    label += f"-{hub.name}" if ensemble.disease == "any" else ""
    out = out or (entry.out if purpose == "live" else workspace.trials / label)
    is_submission = purpose == "live" and out.resolve() == entry.out.resolve()
    if not is_submission and out.resolve().is_relative_to(entry.out.parent.resolve()):
        raise UsageError(
            f"This is a {purpose}, and {out} is kept for submissions. Give another --out, or none."
        )

    source = source_for(forecaster, entry, allow_stale)
    if not is_submission:
        written = write_forecast(source, model, out, purpose)
        copy_metadata(workspace, hub, model, out)
        return written
    with submissions_lock(workspace):
        # The fit or the lock may have taken long, so the data and the corrections are read again.
        written = entry.write(source_for(Forecaster(workspace, hub, ensemble), entry, allow_stale))
        entry.draw(written)
        entry.state().write(entry.state_file)
    return written
