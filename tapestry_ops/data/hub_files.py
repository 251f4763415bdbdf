"""The releases in the versions of a hub's target data."""

import json
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pandas as pd

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.signals import SIGNALS
from tapestry_ops.core.weeks import EASTERN, deadline_on
from tapestry_ops.data.hub_versions import FLU_FILES
from tapestry_ops.data.release import HUB, Release
from tapestry_ops.data.target_data import column_names, read_target_data
from tapestry_ops.hub.git import Version
from tapestry_ops.hub.repository import TIME_SERIES_FILES, HubRepository

_COLUMNS = ["week", "location", "value"]


def has_as_of(repository: HubRepository, version: Version) -> bool:
    """Whether a version is a table of every release, and not itself one release."""
    if version.path not in TIME_SERIES_FILES:
        return False
    try:
        return "as_of" in column_names(repository.contents([str(version.blob)])[0], version.path)
    except ValueError as error:
        raise TapestryError(f"The hub's {version.path} cannot be read ({error}). Try again later.") from None


def read_version(repository: HubRepository, version: Version, content: bytes) -> list[Release]:
    """A version's releases, dated by its `as_of` if it is a time series with one, and else by its commit.

    A target or a location that the hub adds must not keep us from reading those that we know.
    """
    profile = repository.profile
    asked = [FLU_FILES[version.path]] if version.path in FLU_FILES else [each.name for each in profile.series]
    whole = Release(asked[0], HUB, version.time, version.commit[:12], pd.DataFrame(columns=_COLUMNS))
    try:
        rows = read_target_data(content, version.path, profile.geography, date_columns(repository.path))
        if "target" not in rows and len(asked) > 1:
            raise ValueError("it has no column named target")
    except ValueError as error:
        problem = f"the file is not a table of date, location and value ({str(error).splitlines()[0][:120]})"
        return [replace(whole, series=name, problem=problem) for name in asked]
    if version.path in FLU_FILES:
        return [replace(whole, table=rows)]
    rows = rows[rows["target"].isin([*asked, *SIGNALS])] if "target" in rows else rows.assign(target=asked[0])
    if "as_of" not in rows or version.path not in TIME_SERIES_FILES:
        parts = rows[_COLUMNS].groupby(rows["target"], observed=True)
        return [replace(whole, series=str(name), table=part) for name, part in parts]
    days = rows[_COLUMNS].groupby([rows["target"], rows["as_of"]], observed=True)
    return [
        _dated(replace(whole, series=str(name), table=part), pd.Timestamp(str(as_of)).date())
        for (name, as_of), part in days
    ]


def redated(releases: list[Release], version: Version, held: set[tuple[str, date]]) -> list[Release]:
    """Date a series' newest `as_of` by the commit if we already hold that day, since it is then a correction.

    An older one keeps its day, or it would overrule the releases that followed it.
    """
    newest = {each.series: each for each in sorted(releases, key=lambda each: each.published)}
    return [
        replace(each, seen=version.time)
        if each is newest[each.series]
        and (each.series, each.published.date()) in held
        and each.published < version.time <= datetime.now(UTC)
        else each
        for each in releases
    ]


def _dated(release: Release, day: date) -> Release:
    """Date a release by its `as_of` day, or by its commit if that was made on that day or the one before."""
    now = datetime.now(UTC)
    is_eve = release.published.astimezone(EASTERN).date() == day - timedelta(days=1)
    seen = release.published if is_eve else min(release.published, now)
    is_live = is_eve or (seen.astimezone(EASTERN).date() == day and seen < deadline_on(day))
    is_ahead = deadline_on(day) > max(release.published, now) + timedelta(days=2)
    problem = f"its as_of, {day}, lies in the future" if is_ahead else None
    return replace(release, published=deadline_on(day), seen=seen if is_live else None, problem=problem)


def date_columns(hub_dir: Path) -> list[str]:
    usual = ["target_end_date", "date"]
    with suppress(OSError, ValueError, KeyError, TypeError):
        return [
            json.loads((hub_dir / "hub-config/target-data.json").read_bytes())["date_col"],
            *usual,
        ]
    return usual
