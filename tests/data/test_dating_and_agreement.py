"""When a release counts, which releases are believed, and archives of format 1."""

import json
from dataclasses import replace
from datetime import UTC, date, timedelta

import numpy as np
import pandas as pd
import pytest
import time_machine
from numpy.testing import assert_array_equal

from tapestry_ops.core.errors import UsageError
from tapestry_ops.core.weeks import WEEK, deadline_on
from tapestry_ops.data.archive import Archive
from tapestry_ops.data.hub_feed import fetch_hub
from tapestry_ops.data.imports import read_releases
from tapestry_ops.data.release import Release
from tapestry_ops.data.retractions import retract
from tapestry_ops.hub.repository import FLU_ADMISSIONS, TIME_SERIES, HubRepository
from tests.data.test_archive import FLU, LAST, NOON, national, newest, release, season
from tests.hub.toy_hub import ToyHub, eastern

COVID = "wk inc covid hosp"


@pytest.fixture
def archive(tmp_path):
    return Archive(tmp_path / "archive")


def at(archive, instant, series=FLU, week=LAST):
    return archive.history([series]).as_of(instant, week, week, ["US"]).values.item()


def table(*rows):
    frame = pd.DataFrame(rows, columns=["as_of", "target_end_date", "observation"])
    return {TIME_SERIES: frame.assign(target=COVID, location="US").to_parquet()}


@pytest.mark.parametrize("fetched", ["2026-01-07 12:30", "2026-01-07 19:00", "2026-01-09 09:00"])
def test_the_cdcs_afternoon_correction_beats_the_hubs_noon_copy_whenever_we_fetch(tmp_path, archive, fetched):
    hub, noon = ToyHub(tmp_path, disease="covid"), ("2026-01-07", LAST, 100)
    hub.commit("2026-01-07 12:00", table(noon))
    hub.commit("2026-01-07 12:10", table(("2025-12-31", LAST - WEEK, 90), noon))
    with time_machine.travel(eastern(fetched).astimezone(UTC)):
        fetch_hub(hub.repository(), archive)
    archive.add([national(140, hours=4, source="nhsn-preliminary", series=COVID)])
    hub.commit("2026-01-14 12:00", table(noon, ("2026-01-14", LAST + WEEK, 150)))
    fetch_hub(hub.repository(), archive)

    assert [at(archive, eastern(f"2026-01-07 {hour}"), COVID) for hour in ("12:05", "23:00")] == [100, 140]


def test_a_hubs_correction_on_the_next_day_does_not_reach_back_to_the_deadline(tmp_path, archive):
    hub = ToyHub(tmp_path, disease="covid")
    for day, value in (("2026-01-07", 100), ("2026-01-08", 140)):
        hub.commit(f"{day} 12:00", table(("2026-01-07", LAST, value)))
        fetch_hub(hub.repository(), archive)

    assert [at(archive, eastern(f"2026-01-0{day} 23:00"), COVID) for day in (7, 8)] == [100, 140]


def test_a_hubs_as_of_that_is_removed_or_far_ahead_is_not_used(tmp_path, archive):
    hub, old = ToyHub(tmp_path, disease="covid"), ("2026-01-07", LAST, 100)
    for day, rows in {9: [("2026-01-09", LAST, 1)], 12: [("2062-01-09", LAST, 2)]}.items():
        hub.commit(f"2026-01-{day:02} 12:00", table(old, *rows))
        report = fetch_hub(hub.repository(), archive)

    assert "lies in the future" in report.quarantined[0].reason
    assert (at(archive, eastern("2026-01-10"), COVID), newest(archive, COVID)) == (1, 100)


def test_a_revert_takes_back_a_week_from_then_on_and_a_trimmed_history_nothing(tmp_path, archive):
    hub, text = ToyHub(tmp_path), "date,location,value\n2025-12-27,US,5\n"
    for hour, content in enumerate([text, f"{text}2026-01-03,US,999\n", text]):
        hub.commit(f"2026-01-07 1{hour}:00", {FLU_ADMISSIONS: content})
    fetch_hub(hub.repository(), archive)
    assert_array_equal([at(archive, eastern(f"2026-01-07 {h}:30")) for h in (11, 12)], [999, np.nan])

    hub.git("checkout", "-q", "--orphan", "squashed")
    hub.commit("2026-01-14 12:00", {FLU_ADMISSIONS: "date,location,value\n2026-01-10,US,7\n"})
    assert fetch_hub(hub.repository(), archive).retractions == []
    assert at(archive, None, week=LAST - WEEK) == 5


def test_a_new_feed_is_compared_with_the_others_and_a_wrong_import_never_becomes_right(archive):
    archive.add([season(0), season(1)])
    feed = replace(season(2, shift=1), source="nhsn-final")
    imports = [replace(season(24 * day, scale=0.3), source="import") for day in range(1, 30, 7)]

    assert len(archive.add([feed, *imports]).quarantined) == 6


def test_a_wrong_import_before_the_first_fetch_is_retracted_by_it(archive):
    archive.add([replace(season(hours, scale=0.3), source="import") for hours in (5, 6)])
    right = replace(season(7), source="import")
    assert archive.add([right]).quarantined

    report = archive.add([season(0)])
    assert (report.added, [line.by for line in report.retractions]) == (1, ["check", "check"])
    assert (archive.add([right]).added, archive.quarantined()) == (1, [])


@pytest.mark.parametrize(
    ("series", "known_from"), [("kinsa", date(2026, 1, 4)), ("flusurv", date(2026, 8, 8))]
)
def test_a_covariate_fetched_late_counts_by_its_rule_and_a_revision_from_when_it_came(
    archive, series, known_from
):
    year = 24 * 365
    archive.add([national(value, year + 48 * value, source=series, series=series) for value in (1, 2)])
    edge, revised = deadline_on(known_from), NOON + timedelta(hours=year + 96)
    instants = [edge - timedelta(seconds=1), edge, revised - timedelta(seconds=1), revised]

    assert_array_equal([at(archive, instant, series) for instant in instants], [np.nan, 1, 1, 2])


def test_retract_names_what_it_cannot_do_and_then_changes_nothing(archive):
    report = archive.add([national(1), national(-1, 1)])
    (good,), broken = report.ids, report.quarantined[0].id
    for hours in (2, 3):
        archive.add([national(hours, hours, source="import")])
    for names, reason, message in [
        ([good, "abcdef"], "why", "no release 'abcdef'"),
        ([broken], "why", "quarantined"),
        ([good], " ", "blank"),
        (["label"], "why", "more than once"),
    ]:
        with pytest.raises(UsageError, match=message):
            retract(archive, names, reason)

    assert len(archive.releases()) == 3


def test_a_retracted_poll_does_not_come_back_with_the_next(archive):
    archive.add([national(1, source="nssp")])
    retract(archive, list(archive.add([national(2, 1, source="nssp")]).ids), "a glitch")

    assert (archive.add([national(2, 2, source="nssp")]).added, newest(archive)) == (0, 1)


def test_an_archive_of_format_1_opens_unchanged_and_keeps_its_ids(archive):
    """The id and the digest are those that version 0.1.0 gave this release."""
    same = release([(LAST, "01", 7), (LAST, "US", 5)])
    archive.add([same])
    info = {
        "id": "0067a42ad3c11ce7",
        "series": FLU,
        "source": "hub",
        "published": NOON.isoformat(),
        "label": "label",
    }
    entry = {
        "info": info | {"first_week": str(LAST), "last_week": str(LAST)},
        "content": "fa9df9c3d7e079d9749fadc77828b598",
        "file": "wk-inc-flu-hosp-0067a42ad3c11ce7.parquet",
    }
    broken = info | {"id": "0" * 16, "reason": "why"}
    saved = {
        "format": 1,
        "entries": [entry | {"start": 0, "stop": 2}],
        "quarantined": [broken],
        "origins": ["a"],
    }
    (path := archive.path / "catalogue.json").write_text(json.dumps(saved))

    assert (archive.add([same]).already_held, newest(archive), json.loads(path.read_text())) == (1, 5, saved)
    retract(archive, [info["id"]], "why")
    upgraded = json.loads(path.read_text())
    assert (upgraded["format"], upgraded["origins"], archive.quarantined()[0].reason) == (2, ["a"], "why")


def test_adding_a_release_compares_it_with_a_bounded_number_of_others(archive, monkeypatch):
    from tapestry_ops.data.cells import Cells

    calls, values_for = [], Cells.values_for
    monkeypatch.setattr(Cells, "values_for", lambda *cells: calls.append(1) or values_for(*cells))
    rows = release([(LAST - 5 * WEEK, "US", 1)]).table
    many = [
        Release(FLU, "import", NOON + timedelta(days=n), "f", rows.assign(value=2.0 ** (n % 9)))
        for n in range(200)
    ]

    assert archive.add(many).added == 200
    assert 0 < len(calls) <= 2 * 200


@pytest.mark.slow
@pytest.mark.parametrize("imports_first", [False, True])
def test_no_real_release_is_refused_for_disagreeing(real_data, real_hubs, tmp_path, archive, imports_first):
    def fetch():
        hubs = real_hubs.items()
        return [fetch_hub(HubRepository(str(path), tmp_path, True), archive, name) for name, path in hubs]

    def add():
        files = [*(real_data / "releases").glob("*.parquet"), real_data.parent / "faults" / "summer-wave.csv"]
        return [archive.add(read_releases(path)) for path in files]

    reports = [report for step in ((add, fetch) if imports_first else (fetch, add)) for report in step()]

    assert sum(report.added for report in reports) == 155 + 125 + 123 + 558 + 8
    assert [line.by for report in reports for line in report.retractions] == ["hub"]


def test_covids_real_counts_are_refused_under_the_flu_target(real_data, real_hubs, tmp_path, archive):
    fetch_hub(HubRepository(str(real_hubs["flusight"]), tmp_path, offline=True), archive)
    days = [date(2025, 9, 17), date(2026, 1, 14)]
    rows = pd.read_parquet(
        real_data / "releases/nhsn.parquet", filters=[("target", "=", COVID), ("as_of", "in", days)]
    )
    rows.assign(target=FLU).to_parquet(tmp_path / "wrong.parquet")
    assert len(archive.add(read_releases(tmp_path / "wrong.parquet")).quarantined) == 2

    with time_machine.travel(eastern("2026-01-14 11:00").astimezone(UTC)):
        archive.add(read_releases(real_data.parent / "faults" / "morning-import.csv"))
    week = date(2026, 1, 10)
    assert [at(archive, eastern(f"2026-01-14 {hour}"), week=week) for hour in ("11:01", "23:00")] == [
        18832,
        26903,
    ]
