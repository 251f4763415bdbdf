"""Which of a hub's files hold its target data, and their versions."""

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.signals import Signal
from tapestry_ops.hub.git import Version
from tapestry_ops.hub.repository import FLU_ADMISSIONS, FLU_ED, LATEST_DATA, TIME_SERIES_FILES, HubRepository

FLU_FILES = {FLU_ADMISSIONS: Signal("flu", "admissions").name, FLU_ED: Signal("flu", "ed").name}
CHOICES = (tuple(FLU_FILES), (LATEST_DATA,), TIME_SERIES_FILES)
"""Overwritten files come first, as commit times are exact. FluSight's `as_of` was up to six days early."""


def target_versions(repository: HubRepository) -> list[Version]:
    """Every version of the hub's target data, oldest first. Files that it still has are preferred."""
    everything = repository.versions(*(path for paths in CHOICES for path in paths))
    present = {path for path, blob in {each.path: each.blob for each in everything}.items() if blob}
    for wanted in (present, {each.path for each in everything}):
        for paths in CHOICES:
            if wanted & set(paths):
                return [version for version in everything if version.path in paths and version.blob]
    raise TapestryError(
        f"The hub has no {' or '.join(TIME_SERIES_FILES)}, nor any other target data that we can read. "
        "Use the data.cdc.gov feeds, or import releases."
    )
