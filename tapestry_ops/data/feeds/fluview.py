"""CDC FluView's exports: the long histories of ILINet visits and of laboratory positivity."""

import logging
import zipfile
from datetime import datetime
from pathlib import Path

import pandas as pd
from epiweeks import Week

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.locations import US, location_code
from tapestry_ops.core.signals import ILI, POSITIVITY
from tapestry_ops.core.weeks import EASTERN
from tapestry_ops.data.release import Release

SOURCE = "fluview"
ADDRESS = (
    "https://raw.githubusercontent.com/midas-network/flu-scenario-modeling-hub_resources/"
    "3b91451e6bc3280b423499a6e66d3a98637e68f6/fluview/ilinet/"
)
EXPORTS = {
    "FluViewPhase2Data_state.zip": "e352ea151639d252b67a203ee64e91288ed9692b1492e00f6cac4d55f7728dca",
    "FluViewPhase2Data_national.zip": "af1833a4ea5e343ff27ed90c2ceb64d5b1bbb2df32c373d032f0010575c16907",
}
_TABLES = (
    # series, file in the export, its percent, and the count that the percent is a share of
    (ILI, "ILINet.csv", "%UNWEIGHTED ILI", "TOTAL PATIENTS"),
    (POSITIVITY, "ICL_NREVSS_Combined_prior_to_2015_16.csv", "PERCENT POSITIVE", "TOTAL SPECIMENS"),
    (POSITIVITY, "ICL_NREVSS_Clinical_Labs.csv", "PERCENT POSITIVE", "TOTAL SPECIMENS"),
)
_ADVICE = f"Put {' and '.join(EXPORTS)} (from {ADDRESS}) in a folder, and name it in TAPESTRY_FLUVIEW."

logger = logging.getLogger(__name__)


def fluview_releases(
    folder: Path | None, cache: Path, offline: bool, mirror: str | None = None
) -> list[Release]:
    """One release each of ILI and positivity, in percent, from `folder` or else from the fixed addresses.

    They are dated by the export's own time stamp, so every fetch gives the same releases.
    """
    paths = [
        folder / name if folder else _download(mirror or ADDRESS, name, cache, offline) for name in EXPORTS
    ]
    exports = [_read_export(path) for path in paths]
    published = max(exported for exported, _ in exports)
    rows = pd.concat([rows for _, rows in exports])
    return [
        Release(str(series), SOURCE, published, "FluView export", _pool(part))
        for series, part in rows.groupby("series")
    ]


def _download(address: str, name: str, cache: Path, offline: bool) -> Path:
    import pooch

    path = cache / name
    if path.is_file() and pooch.file_hash(str(path)) == EXPORTS[name]:
        return path
    if offline:
        raise TapestryError(f"The FluView history is not here, and this run is offline. {_ADVICE}")
    logger.info("Downloading %s", name)
    pooch.get_logger().setLevel(logging.WARNING)
    downloader = pooch.HTTPDownloader(timeout=30)
    try:
        return Path(
            pooch.retrieve(f"{address.rstrip('/')}/{name}", EXPORTS[name], name, cache, downloader=downloader)
        )
    except (OSError, ValueError) as error:
        raise TapestryError(f"{name} could not be downloaded: {error}. {_ADVICE}") from error


def _read_export(path: Path) -> tuple[datetime, pd.DataFrame]:
    if not path.is_file():
        raise TapestryError(f"The FluView folder {path.parent} has no {path.name}. {_ADVICE}")
    try:
        with zipfile.ZipFile(path) as export:
            exported = max(datetime(*entry.date_time, tzinfo=EASTERN) for entry in export.infolist())
            return exported, pd.concat([_read_table(export, *table) for table in _TABLES])
    except (zipfile.BadZipFile, KeyError, ValueError) as error:
        raise TapestryError(f"{path} is not a FluView export ({error}). {_ADVICE}") from error


def _read_table(export: zipfile.ZipFile, series: str, name: str, percent: str, count: str) -> pd.DataFrame:
    with export.open(name) as file:
        columns = ["REGION TYPE", "REGION", "YEAR", "WEEK", percent, count]
        table = pd.read_csv(file, skiprows=1, usecols=columns, na_values="X", dtype={"REGION": str})
    regions = table["REGION"].mask(table["REGION TYPE"] == "National", US)
    codes = {region: location_code(region) for region in regions.dropna().unique()}
    epiweeks = table["YEAR"] * 100 + table["WEEK"]
    saturdays = {number: Week(*divmod(int(number), 100)).enddate() for number in epiweeks.unique()}
    return pd.DataFrame(
        {
            "series": series,
            "week": pd.to_datetime(epiweeks.map(saturdays)),
            # The export's New York leaves the city out.
            "location": regions.map(codes | {"New York City": location_code("New York")}),
            "percent": table[percent].astype(float),
            "count": table[count].astype(float),
        }
    )


def _pool(rows: pd.DataFrame) -> pd.DataFrame:
    """One percent per week and location, weighted by patients or specimens. None of them means missing."""
    rows = rows[rows["count"] > 0].dropna()
    sums = (
        rows.assign(cases=rows["percent"] * rows["count"])
        .groupby(["week", "location"])[["cases", "count"]]
        .sum()
    )
    return (sums["cases"] / sums["count"]).round(6).rename("value").reset_index()
