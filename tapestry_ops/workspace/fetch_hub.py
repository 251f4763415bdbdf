"""Bringing one hub, and its releases in the archive, up to date."""

import logging
from dataclasses import dataclass, field

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.signals import SIGNALS
from tapestry_ops.data.hub_feed import fetch_hub
from tapestry_ops.data.release import AddReport
from tapestry_ops.workspace.metadata import write_templates
from tapestry_ops.workspace.settings_file import FILE_NAME
from tapestry_ops.workspace.workspace import Hub, Workspace

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Fetched:
    """What one source gave: a hub (by its name in the settings) or a feed."""

    source: str
    archived: AddReport = field(default_factory=AddReport)
    series: tuple[str, ...] = ()
    """The series of a feed whose current release is sound and in the archive."""
    error: str | None = None

    def __str__(self) -> str:
        news = self.archived if self.archived.added or self.archived.details else "nothing new"
        summary = f"failed. {self.error}" if self.error else news
        return "\n".join([f"{self.source}: {summary}", *self.archived.details])


def fetch_hub_alone(workspace: Workspace, hub: Hub) -> Fetched:
    logger.info("Fetching %s", hub.name)
    try:
        hub.repository.update()
        _check_source(hub)
        archived = fetch_hub(hub.repository, workspace.archive, hub.name)
    except TapestryError as error:
        return Fetched(hub.name, error=str(error))
    for path in write_templates(workspace, hub):
        logger.info("Wrote %s. Fill it in before you submit.", path.relative_to(workspace.root))
    return Fetched(hub.name, archived)


def _check_source(hub: Hub) -> None:
    disease, advice = hub.repository.disease, f"Correct hubs.{hub.name}.source in {FILE_NAME}"
    if disease not in (None, hub.disease):
        raise TapestryError(f"Its source is a hub for {disease}, not for {hub.disease}. {advice}.")
    if hub.is_cdc and not any(series.name in SIGNALS for series in hub.series):
        asked = ", ".join(series.name for series in hub.series)
        raise TapestryError(f"Its source is a hub for {asked}. {advice}, or give that hub another name.")
