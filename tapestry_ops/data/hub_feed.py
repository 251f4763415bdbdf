"""Keeping the archive in step with a hub's own repository."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import replace

from tapestry_ops.core.signals import signals_of
from tapestry_ops.core.weeks import EASTERN
from tapestry_ops.data.archive import Archive
from tapestry_ops.data.catalogue import Shelved
from tapestry_ops.data.hub_versions import target_versions
from tapestry_ops.data.hub_withdrawals import ended_in_history, ended_in_table, follow_hub, origin
from tapestry_ops.data.release import HUB, AddReport, Quarantined, ReleaseInfo
from tapestry_ops.hub.git import Version
from tapestry_ops.hub.repository import HubRepository

log = logging.getLogger(__name__)


def fetch_hub(repository: HubRepository, archive: Archive, name: str = HUB) -> AddReport:
    """Archive the releases in our copy of the hub, and retract those that it has taken back.

    Call `repository.update()` first to get its newest. `name` tells apart the hubs of one archive.
    """
    versions, catalogue, series = target_versions(repository), archive.catalogue(), _series_names(repository)
    seen: list[ReleaseInfo | Quarantined] = [
        *(entry.info for entry in catalogue.entries),
        *catalogue.quarantined,
    ]
    held = sum(release.source == HUB and release.series in series for release in seen)
    tip = hashlib.sha256(repr(list(map(origin, versions))).encode()).hexdigest()[:16]
    if catalogue.tips.get(name) == tip:
        return AddReport(already_held=held)

    from tapestry_ops.data.hub_files import has_as_of, read_version, redated  # Only news needs pandas.

    ours = [entry.info for entry in catalogue.entries if _is_from(entry, name, series)]
    days = {(release.series, release.published.astimezone(EASTERN).date()) for release in ours}

    def add(chosen: Sequence[Version]) -> AddReport:
        contents = repository.contents([str(version.blob) for version in chosen])
        releases = [
            replace(release, origin=f"{name} {origin(version)}")
            for version, content in zip(chosen, contents, strict=True)
            for release in redated(read_version(repository, version, content), version, days)
        ]
        return archive.add(releases, map(origin, chosen), repository.profile.series)

    log.info("Reading the hub's target data")
    new, newest = [version for version in versions if origin(version) not in catalogue.origins], versions[-1]
    if has_as_of(repository, newest):
        # The newest version holds every release. Others of its day tell when each of that day's came.
        day = newest.time.astimezone(EASTERN).date()
        report = add([each for each in new if each != newest and each.time.astimezone(EASTERN).date() == day])
        current = add([newest])
        report, ending = report + current, ended_in_table(current.ids, archive.quarantined())
    else:
        report, ending = add(new), ended_in_history(versions)
    with archive.changing() as catalogue:
        entries = [entry for entry in catalogue.in_order() if _is_from(entry, name, series)]
        report.retractions += follow_hub(catalogue, entries, ending)
        catalogue.tips[name] = tip
    return replace(report, already_held=held)


def _series_names(repository: HubRepository) -> set[str]:
    """A hub may publish ED data before it asks for forecasts of them."""
    asked = set(repository.profile.series)
    signals = set(signals_of(repository.disease) if repository.disease else ())
    return {series.name for series in (asked | signals if asked & signals else asked)}


def _is_from(entry: Shelved, hub: str, series: set[str]) -> bool:
    if entry.origin:
        return entry.origin.startswith(f"{hub} ")
    return entry.info.source == HUB and entry.info.series in series
