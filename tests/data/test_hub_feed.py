import subprocess
from datetime import date

import numpy as np
import pandas as pd
import pytest

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.weeks import deadline_on
from tapestry_ops.data.archive import Archive
from tapestry_ops.data.hub_feed import fetch_hub
from tapestry_ops.hub.repository import FLU_ADMISSIONS, TIME_SERIES, HubRepository
from tests.hub.toy_hub import ToyHub, eastern

FLU, ED = "wk inc flu hosp", "wk inc flu prop ed visits"
WEEK_END = date(2026, 1, 3)


def alabama(value):
    rows = ['"",date,location,value', f"1,2026-01-03,1,{value}", "2,2026-01-03,NA,9", "3,2026-01-03,02,NA"]
    return {FLU_ADMISSIONS: "\n".join(rows)}


def known(archive, instant=None, series=FLU):
    return archive.history([series]).as_of(instant, WEEK_END, WEEK_END, ["01"]).values.item()


def test_each_commit_is_read_once_even_if_history_is_rewritten(tmp_path, monkeypatch):
    hub, archive = ToyHub(tmp_path), Archive(tmp_path / "archive")
    hub.commit("2026-01-07 12:00", alabama(6))
    hub.commit("2026-01-07 23:01", alabama(400))
    repository = hub.repository()
    report = fetch_hub(repository, archive)
    assert (report.added, report.rows_dropped) == (2, 2)

    hub.git("commit", "--amend", "-m", "Reworded", when="2026-01-07 23:01")
    hub.commit("2026-01-14 12:00", alabama(437))
    asked, contents = [], repository.contents
    monkeypatch.setattr(repository, "contents", lambda blobs: asked.extend(blobs) or contents(blobs))
    reports = [fetch_hub(repository, archive) for _ in range(2)]

    assert [(report.added, report.already_held) for report in reports] == [(1, 2), (0, 3)]
    assert len(asked) == 1
    assert (known(archive, deadline_on(date(2026, 1, 7))), known(archive)) == (6, 437)


@pytest.mark.parametrize(
    "content",
    [b"", b"<html>\xff502</html>", b"date,location,value\n", b"date,location,value\n2026-01-03,01,many\n"],
)
def test_an_unreadable_file_is_quarantined(tmp_path, content):
    hub, archive = ToyHub(tmp_path), Archive(tmp_path / "archive")
    hub.commit("2026-01-07 12:00", alabama(6))
    hub.commit("2026-01-07 13:00", {FLU_ADMISSIONS: content})

    assert len(fetch_hub(hub.repository(), archive).quarantined) == 1
    assert known(archive) == 6


def test_a_time_series_is_read_by_as_of_and_can_be_corrected(tmp_path):
    hub, archive = ToyHub(tmp_path, disease="rsv"), Archive(tmp_path / "archive")
    with pytest.raises(TapestryError, match="has no target-data/time-series"):
        fetch_hub(hub.repository(), archive)

    def publish(value):
        rows = [("2026-01-07", "wk inc rsv hosp", "01", 5), ("2026-01-07", "wk inc rsv deaths", "01", 1)]
        rows += [("2026-01-14", "wk inc rsv hosp", "01", value), ("2026-01-14", "wk inc rsv hosp", "R1", 1)]
        table = pd.DataFrame(rows, columns=["as_of", "target", "location", "observation"])
        hub.commit("2026-01-14 12:00", {TIME_SERIES: table.assign(target_end_date=WEEK_END).to_parquet()})
        return fetch_hub(hub.repository(), archive)

    assert [(report.added, report.rows_dropped) for report in (publish(7), publish(8))] == [(2, 1), (1, 1)]
    days = [deadline_on(date(2026, 1, day)) for day in (7, 14)]
    assert [known(archive, day, "wk inc rsv hosp") for day in days] == [5, 8]


def test_a_row_without_a_week_spoils_only_its_own_release_of_a_time_series(tmp_path):
    hub, archive = ToyHub(tmp_path, disease="rsv"), Archive(tmp_path / "archive")
    table = pd.DataFrame({"as_of": ["2026-01-07", "2026-01-14"], "target_end_date": [None, WEEK_END]})
    table = table.assign(target="wk inc rsv hosp", location="01", observation=5)
    hub.commit("2026-01-14 12:00", {TIME_SERIES: table.to_parquet()})

    assert str(fetch_hub(hub.repository(), archive)) == "1 added, 0 already held, 1 quarantined"


@pytest.fixture(scope="module")
def flusight(real_hubs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("flusight")
    archive = Archive(folder / "archive")
    report = fetch_hub(HubRepository(str(real_hubs["flusight"]), folder, offline=True), archive)
    return report, archive.history([FLU, ED])


def test_only_the_two_broken_real_releases_are_quarantined(flusight):
    report, history = flusight
    all_national, repeated = report.quarantined

    assert all_national.published.date() == date(2024, 11, 27) and "labelled US" in all_national.reason
    assert repeated.published.date() == date(2026, 2, 4) and "repeat a week" in repeated.reason
    week = date(2026, 1, 31)
    assert np.isnan(history.as_of(repeated.published, week, week)[FLU]).all()
    assert not np.isnan(history.as_of(deadline_on(date(2026, 2, 4)), week, week)[FLU]).any()


def test_real_rows_without_a_location_are_dropped_and_counted(flusight):
    report, history = flusight
    regions, national_ed_without_its_code = 1900, 152

    assert report.rows_dropped == regions + national_ed_without_its_code
    assert history.first_complete(ED).published.date() == date(2025, 9, 5)


def test_a_real_release_of_two_weeks_loses_no_history(flusight):
    _, history = flusight
    panel = history.as_of(eastern("2024-11-16"), date(2022, 2, 12), date(2024, 4, 27))

    assert history.releases(FLU, until=eastern("2024-11-16"))[-1].first_week == date(2024, 11, 2)
    assert not np.isnan(panel[FLU]).any()


def test_a_hub_cut_off_at_a_deadline_knows_the_same(flusight, real_hubs, tmp_path):
    deadline, cut, archive = deadline_on(date(2026, 1, 7)), tmp_path / "cut", Archive(tmp_path / "archive")
    subprocess.run(["git", "clone", "-qn", real_hubs["flusight"], cut], check=True)
    last = subprocess.check_output(["git", "-C", cut, "rev-list", "-1", f"--before={deadline}", "HEAD"])
    subprocess.run(["git", "-C", cut, "checkout", "-q", last.strip()], check=True)
    fetch_hub(HubRepository(str(cut), tmp_path, offline=True), archive)
    whole, part, weeks = flusight[1], archive.history([FLU, ED]), (date(2022, 2, 5), date(2026, 6, 27))

    assert part.releases() == whole.releases(until=deadline)
    np.testing.assert_array_equal(part.as_of(None, *weeks).values, whole.as_of(deadline, *weeks).values)
