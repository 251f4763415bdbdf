"""`submit`: sending the chosen models' forecasts for the open rounds, or their metadata."""

import logging
from collections.abc import Sequence
from datetime import UTC, date, datetime
from itertools import product

from tapestry_ops.core.errors import TapestryError, UsageError
from tapestry_ops.hub.rounds import Round
from tapestry_ops.weekly.entry import Entry
from tapestry_ops.weekly.faults import explain
from tapestry_ops.weekly.locks import submissions_lock
from tapestry_ops.weekly.records import RoundState
from tapestry_ops.weekly.registration import register
from tapestry_ops.weekly.send import send
from tapestry_ops.workspace.fetch_hub import fetch_hub_alone
from tapestry_ops.workspace.workspace import Hub, Workspace

log = logging.getLogger(__name__)


def submit(
    workspace: Workspace, hubs: Sequence[Hub], day: date | None, model_name: str | None
) -> tuple[list[RoundState], list[str]]:
    """Send the open rounds' forecasts. Returns where each stands, and what stopped any of them."""
    chosen = _chosen(workspace, hubs, model_name)
    states, problems = [], []
    with submissions_lock(workspace):
        for hub, names in chosen:
            try:
                rounds = _rounds(workspace, hub, day)
            except Exception as error:
                problems.append(f"{hub.name}: {explain(error)}")
                continue
            for round_, name in product(rounds, names):
                try:
                    send(entry := Entry.of(workspace, hub, name, round_))
                except Exception as error:
                    problems.append(
                        f"{hub.name} {round_.reference_date} {name} was not sent. {explain(error)}"
                    )
                else:
                    states.append(entry.state())
                    states[-1].write(entry.state_file)
    if not states and not problems:
        raise TapestryError("No round is open for a model that is sent. See `tapestry-ops status`.")
    return states, problems


def submit_metadata(
    workspace: Workspace, hubs: Sequence[Hub], model_name: str | None
) -> tuple[list[str], list[str]]:
    """Send whatever metadata the hubs lack. Returns where each model's stand, and what stopped any."""
    lines, problems = [], []
    with submissions_lock(workspace):
        for hub, names in _chosen(workspace, hubs, model_name):
            _update(workspace, hub)
            for name in names:
                try:
                    lines.append(register(workspace, hub, name))
                except Exception as error:
                    problems.append(f"{hub.name} {name}: its metadata were not sent. {explain(error)}")
    return lines, problems


def _chosen(workspace: Workspace, hubs: Sequence[Hub], model_name: str | None) -> list[tuple[Hub, list[str]]]:
    def names_in(hub: Hub) -> list[str]:
        if model_name:
            return list(filter(None, [workspace.model_named(hub, model_name)]))
        return [name for name, model in hub.settings.models.items() if not model.shadow]

    chosen = [(hub, names) for hub in hubs if (names := names_in(hub))]
    if model_name and not chosen:
        known = dict.fromkeys(name for hub in hubs for name in hub.settings.models)
        raise UsageError(f"There is no model {model_name!r}. Choose from {', '.join(known)}.")
    return chosen


def _update(workspace: Workspace, hub: Hub) -> None:
    if error := fetch_hub_alone(workspace, hub).error:
        log.warning("%s", error)


def _rounds(workspace: Workspace, hub: Hub, day: date | None) -> list[Round]:
    """Of two open rounds, one without forecasts is passed over if the other has some."""
    _update(workspace, hub)
    if day:
        return [hub.rounds.find(day)]
    rounds = hub.rounds.open_at(datetime.now(UTC))
    out = workspace.submissions(hub)
    return [r for r in rounds if any(out.glob(f"model-output/*/{r.reference_date}-*.csv"))] or rounds
