"""The hubverse's submission checks, for any hub, and a few stricter ones of our own."""

import os
from datetime import UTC, datetime
from pathlib import Path

from tapestry_ops.core.errors import UsageError
from tapestry_ops.hub.config import HubConfig, hub_holding
from tapestry_ops.hub.validation.metadata import check_metadata, is_metadata
from tapestry_ops.hub.validation.results import Check, as_checks
from tapestry_ops.hub.validation.sequence import check_forecast

__all__ = ["Check", "validate"]


def validate(
    file: str | Path,
    hub: str | Path | None = None,
    *,
    ignore_window: bool = False,
    strict: bool = False,
    now: datetime | None = None,
) -> list[Check]:
    """Check a forecast or metadata file against `hub`, by default the hub that holds it.

    A fault in the file is a result, never an exception. The stricter checks warn unless `strict` is set.
    """
    path = Path(os.path.normpath(Path(file).absolute()))
    if (hub := hub or hub_holding(path.parent)) is None:
        raise UsageError(f"{path} is not inside a hub. Name your clone of the hub with --hub DIR.")
    config = HubConfig.load(Path(hub))
    if is_metadata(path):
        outcomes = check_metadata(path, config)
    else:
        outcomes = check_forecast(path, config, None if ignore_window else now or datetime.now(UTC))
    return as_checks(file, outcomes, strict)
