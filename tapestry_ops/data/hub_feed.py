"""The releases in a hub's own repository."""

import logging
from dataclasses import replace

import pandas as pd
import pyarrow as pa
from pyarrow import csv

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.locations import location_code
from tapestry_ops.core.signals import SIGNALS, Disease, Signal, signals_of
from tapestry_ops.data.archive import Archive
from tapestry_ops.data.imports import read_parquet, split_releases
from tapestry_ops.data.release import HUB, AddReport, Quarantined, Release, ReleaseInfo
from tapestry_ops.hub.git import Version
from tapestry_ops.hub.repository import FLU_ADMISSIONS, FLU_ED, TIME_SERIES, HubRepository

log = logging.getLogger(__name__)

_FLU_FILES = {FLU_ADMISSIONS: Signal("flu", "admissions").name, FLU_ED: Signal("flu", "ed").name}


def fetch_hub(repository: HubRepository, archive: Archive) -> AddReport:
    """Archive the releases in our copy of the hub. Call `repository.update()` first to get its newest.

    FluSight overwrites two files, so each commit is a release. Its own table by `as_of` is never used, since
    that once gave dates up to six days too early. The COVID and RSV hubs' table is sound.
    """
    is_flu = repository.disease == "flu"
    versions = repository.versions(*_FLU_FILES) if is_flu else repository.versions(TIME_SERIES)[-1:]
    versions = [version for version in versions if version.blob]
    if not versions:
        wanted = FLU_ADMISSIONS if is_flu else TIME_SERIES
        raise TapestryError(f"The hub has no {wanted}. Use the data.cdc.gov feeds, or import releases.")
    done = archive.origins()
    new = [version for version in versions if _origin(version) not in done]
    held = _count_held(archive, repository.disease)
    if not new:
        return AddReport(already_held=held)
    log.info("Reading %d new version(s) of the hub's target data", len(new))
    releases = []
    for version, content in zip(new, repository.contents([str(each.blob) for each in new]), strict=True):
        releases += [_read_commit(version, content)] if is_flu else _read_time_series(version, content)
    return replace(archive.add(releases, map(_origin, new)), already_held=held)


def _origin(version: Version) -> str:
    """Unlike a commit's hash, this survives a rewritten history."""
    return f"{version.blob} {version.time:%Y-%m-%dT%H:%M:%SZ}"


def _count_held(archive: Archive, disease: Disease) -> int:
    series = [signal.name for signal in signals_of(disease)]
    seen: list[ReleaseInfo | Quarantined] = [*archive.releases(), *archive.quarantined()]
    return sum(release.source == HUB and release.series in series for release in seen)


def _read_commit(version: Version, content: bytes) -> Release:
    try:
        table, problem = _read_csv(content), None
    except (ValueError, KeyError) as error:
        table = pd.DataFrame(columns=["week", "location", "value"])
        problem = f"the file is not a table of date, location and value ({str(error).splitlines()[0][:120]})"
    return Release(_FLU_FILES[version.path], HUB, version.time, version.commit[:12], table, problem)


def _read_csv(content: bytes) -> pd.DataFrame:
    types = {"date": pa.date32(), "location": pa.dictionary(pa.int32(), pa.string()), "value": pa.float64()}
    options = csv.ConvertOptions(column_types=types, include_columns=list(types))
    rows = csv.read_csv(pa.BufferReader(content), csv.ReadOptions(use_threads=False), convert_options=options)
    table: pd.DataFrame = rows.to_pandas(date_as_object=False, use_threads=False)
    return table.rename(columns={"date": "week"}).assign(location=table["location"].map(location_code))


def _read_time_series(version: Version, content: bytes) -> list[Release]:
    """A target or a location that the hub adds must not keep us from reading those that we know."""
    table = read_parquet(content, f"The hub's {TIME_SERIES}")
    table = table[table["target"].isin(SIGNALS)]
    table["location"] = table["location"].map(lambda text: location_code(text) or "")
    return split_releases(table, HUB, version.commit[:12]) if len(table) else []
