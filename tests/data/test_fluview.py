import zipfile
from datetime import datetime

import pandas as pd
import pytest

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.weeks import EASTERN
from tapestry_ops.data.feeds.fluview import EXPORTS, fluview_releases
from tests.feed_server import feed_server

KEYS = "A title\nREGION TYPE,REGION,YEAR,WEEK,"


def write_export(path, ili, combined, clinical):
    with zipfile.ZipFile(path, "w") as export:
        for name, text in {
            "ILINet.csv": f"{KEYS}%UNWEIGHTED ILI,TOTAL PATIENTS\n{ili}",
            "ICL_NREVSS_Combined_prior_to_2015_16.csv": f"{KEYS}PERCENT POSITIVE,TOTAL SPECIMENS\n{combined}",
            "ICL_NREVSS_Clinical_Labs.csv": f"{KEYS}PERCENT POSITIVE,TOTAL SPECIMENS\n{clinical}",
        }.items():
            export.writestr(zipfile.ZipInfo(name, (2025, 8, 13, 11, 52, 0)), text)


def values(release):
    return {(f"{week:%Y-%m-%d}", code): value for week, code, value in release.table.itertuples(index=False)}


def test_new_york_takes_in_the_city_and_no_patients_is_missing(tmp_path):
    state, national = (tmp_path / name for name in EXPORTS)
    ili = [
        "States,New York,2014,53,1,300",
        "States,New York City,2014,53,5,100",
        "States,Utah,2014,53,0,0",
        "States,Florida,2014,53,X,X",
        "States,Virgin Islands,2014,53,3,50",
    ]
    write_export(state, "\n".join(ili), "States,Utah,2015,39,2,50", "States,Utah,2015,40,0,50")
    write_export(national, "National,X,2014,53,4,900", "", "National,X,2015,40,7,900")

    ili, positivity = fluview_releases(tmp_path, tmp_path / "cache", offline=True)

    assert values(ili) == {("2015-01-03", "36"): 2, ("2015-01-03", "US"): 4}
    assert values(positivity) == {("2015-10-03", "49"): 2, ("2015-10-10", "49"): 0, ("2015-10-10", "US"): 7}
    assert ili.published == positivity.published == datetime(2025, 8, 13, 11, 52, tzinfo=EASTERN)


def test_missing_and_damaged_files_say_what_to_do(tmp_path):
    with pytest.raises(TapestryError, match=r"offline.*TAPESTRY_FLUVIEW"):
        fluview_releases(None, tmp_path, offline=True)
    with pytest.raises(TapestryError, match=r"has no FluViewPhase2Data_state\.zip"):
        fluview_releases(tmp_path, tmp_path, offline=True)
    (tmp_path / "FluViewPhase2Data_state.zip").write_text("<html>")
    with pytest.raises(TapestryError, match="not a FluView export"):
        fluview_releases(tmp_path, tmp_path, offline=True)


def test_a_download_with_the_wrong_hash_is_not_kept(tmp_path):
    with feed_server() as server, pytest.raises(TapestryError, match="could not be downloaded"):
        server.files |= {f"/{name}": b"something else" for name in EXPORTS}
        fluview_releases(None, tmp_path, offline=False, mirror=server.address)
    assert not list(tmp_path.iterdir())


def test_the_real_exports_are_downloaded_once(tmp_path, real_data):
    with feed_server() as server:
        server.files |= {f"/{name}": (real_data / "fluview" / name).read_bytes() for name in EXPORTS}
        ili, _ = fluview_releases(None, tmp_path, offline=False, mirror=server.address)
    again, _ = fluview_releases(None, tmp_path, offline=True)

    pd.testing.assert_frame_equal(ili.table, again.table)
    assert ili.table["location"].nunique() == 53
    assert values(ili)["2025-08-02", "36"] == pytest.approx(100 * (795 + 2139) / (96345 + 104946), abs=1e-5)
