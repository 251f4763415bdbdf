import errno
import json
import os
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.locations import STATES_AND_US
from tapestry_ops.core.weeks import WEEK, weeks_between
from tapestry_ops.data.archive import Archive
from tapestry_ops.data.release import Release

FLU, ED = "wk inc flu hosp", "wk inc flu prop ed visits"
LAST = date(2026, 1, 3)
NOON = datetime(2026, 1, 7, 17, tzinfo=UTC)


@pytest.fixture
def archive(tmp_path):
    return Archive(tmp_path / "archive")


def release(rows, hours=0, source="hub", series=FLU):
    columns = ["week", "location", "value", "coverage"][: len(rows[0]) if rows else 3]
    table = pd.DataFrame(rows, columns=columns).astype({"week": "datetime64[s]"})
    return Release(series, source, NOON + timedelta(hours=hours), "label", table)


def national(value, hours=0, **options):
    return release([(LAST, "US", value)], hours, **options)


def newest(archive, series=FLU):
    return archive.history([series]).as_of(None, LAST, LAST, ["US"]).values.item()


WEEKS, PLACES = weeks_between(LAST - 3 * WEEK, LAST), ["01", "72", "US"]
TABLES = st.dictionaries(
    st.tuples(st.sampled_from(WEEKS), st.sampled_from(PLACES)),
    st.sampled_from([0, 0.5, 1, np.nan]),
    min_size=1,
)
FEEDS = st.tuples(st.integers(0, 3), st.sampled_from(["hub", "import"]), st.sampled_from([FLU, ED]))


@given(st.dictionaries(FEEDS, TABLES, max_size=8), st.integers(0, 8), st.integers(-2, 5), st.integers(1, 7))
def test_as_of_matches_a_naive_replay_whatever_the_order_of_adding(published, split, back, length):
    releases = [release([(*key, value) for key, value in t.items()], *feed) for feed, t in published.items()]
    with tempfile.TemporaryDirectory() as folder:
        archive = Archive(Path(folder))
        archive.add(releases[:split])
        archive.add(releases[split:])
        history = archive.history([ED, "kinsa", FLU])
    weeks = [LAST + (step - back) * WEEK for step in range(length)]
    for now in range(-1, 4):
        known = {}
        for hours, source, series in sorted(published, key=lambda feed: (feed[0], feed[1] == "hub")):
            stated = published[hours, source, series].items()
            known |= {(*key, series): value for key, value in stated if hours <= now and not np.isnan(value)}
        expected = [[[known.get((w, p, s), np.nan) for s in history.series] for p in PLACES] for w in weeks]
        instant = NOON + timedelta(hours=now)
        assert_array_equal(history.as_of(instant, weeks[0], weeks[-1], PLACES).values, expected)
        assert all(info.published <= instant for info in history.releases(until=instant))
    assert_array_equal(history.as_of(None, weeks[0], weeks[-1], PLACES).values, expected)


def test_an_id_ignores_the_label_the_row_order_and_unstated_rows(archive):
    rows = [(LAST, "US", 5), (LAST, "01", 0.0)]
    archive.add([release(rows)])
    same = replace(release([(LAST, "02", np.nan), (LAST, "01", -0.0), rows[0]]), label="other")

    assert str(archive.add([same])) == "0 added, 1 already held, 0 quarantined"
    assert archive.add([release(rows, hours=1)]).added == 1


def test_a_live_feed_is_archived_only_when_it_changes(archive):
    polls = [national(value, hours, source="nssp") for hours, value in enumerate([5, 5, 6, -1, -1, 5, 5])]

    assert [archive.add([poll]).added for poll in polls] == [1, 0, 1, 0, 0, 1, 0]
    assert (newest(archive), len(archive.quarantined())) == (5, 1)


@pytest.mark.parametrize(
    ("series", "rows", "reason"),
    [
        (
            FLU,
            [(LAST, "US", 1), (LAST, "01", 1), (LAST, "01", 1)],
            "repeat a week and location, such as Alabama",
        ),
        (FLU, [(LAST, "US", 1), (LAST, "US", 2)], "every row is labelled US"),
        (FLU, [(LAST, "US", -1)], "negative"),
        (FLU, [(LAST, "US", np.inf)], "infinite"),
        (ED, [(LAST, "US", 4.2)], "as if in percent"),
        (FLU, [(LAST, "US", 1), (date(2026, 1, 2), "01", 1)], "not dated on a Saturday, such as 2026-01-02"),
        (FLU, [(LAST, "US", 1), (LAST + WEEK, "US", 1)], "2026-01-10 lies after its publication"),
        (FLU, [(LAST, "US", 1), (None, "01", 1)], "no date"),
        (FLU, [(LAST, None, 1), (LAST, "US", np.nan)], "no value"),
        (FLU, [], "no value"),
    ],
)
def test_a_broken_release_is_quarantined_once_and_replaces_nothing(archive, series, rows, reason):
    broken = release(rows, hours=1, series=series)
    report = archive.add([national(0.5, series=series), broken])

    assert reason in report.quarantined[0].reason
    assert archive.add([broken]).already_held == 1
    assert archive.quarantined() == report.quarantined
    assert newest(archive, series) == 0.5


def season(hours, scale=1.0, shift=0):
    sizes = np.roll(20 * 3.0 ** (np.arange(52) % 5), shift) * scale
    weeks = weeks_between(LAST - 39 * WEEK, LAST)
    return release(
        [(week, *pair) for week in weeks for pair in zip(STATES_AND_US, sizes, strict=True)], hours
    )


@pytest.mark.parametrize("fault", [{"shift": 1}, {"scale": 0}, {"scale": 100}])
def test_a_release_that_contradicts_settled_history_is_quarantined_until_it_lasts(archive, fault):
    archive.add([season(0), season(1, scale=1.3)])
    reports = [archive.add([season(24 * day, **fault)]) for day in (100, 107, 114, 121)]

    assert "labels, columns or units" in reports[0].quarantined[0].reason
    assert [report.added for report in reports] == [0, 0, 1, 1]


@pytest.mark.parametrize("stray", [-3, np.inf, 1e9])
def test_a_stray_impossible_value_costs_only_its_cell(archive, stray):
    sound, revised = season(0), season(1, scale=1.5)
    revised.table.loc[0, "value"] = stray
    report = archive.add([sound, revised])
    first_week = archive.history([FLU]).as_of(None, LAST - 39 * WEEK, LAST).values[0, :2, 0]

    assert str(report) == "2 added, 0 already held, 0 quarantined, 1 impossible values dropped"
    assert first_week.tolist() == [20, 90]


def test_a_wrong_first_release_does_not_keep_its_correction_out(archive):
    assert archive.add([season(0, shift=1), season(1), season(2)]).added == 3


def test_coverage_outlives_a_repeated_value_but_not_a_revised_one(archive):
    archive.add([release([(LAST, "US", 5, 0.4)], source="nhsn-preliminary"), national(5, 1), national(9, 2)])
    history = archive.history([FLU])
    shares = [history.coverage_as_of(NOON + timedelta(hours=h), LAST, LAST, ["US"]) for h in range(3)]

    assert_array_equal([panel.values.item() for panel in shares], [0.4, 0.4, np.nan])


def test_the_first_complete_release_lacks_nothing_that_came_soon_after(archive):
    rows = [(LAST - WEEK, "01", 1), (LAST, "01", 1), (LAST, "US", 1)]
    joined = release([*rows, (LAST, "29", 1)], hours=24 * 200)
    archive.add([release(rows[:2]), release(rows[1:], hours=1), release(rows, hours=2), joined])
    history = archive.history([FLU, ED])

    assert history.first_complete(FLU).published == NOON + timedelta(hours=2)
    assert history.first_complete(ED) is None


@pytest.mark.parametrize("fatal_write", range(3))
@pytest.mark.parametrize("failure", ["kill", "full disk"])
def test_an_interrupted_addition_adds_nothing_and_can_be_repeated(archive, monkeypatch, failure, fatal_write):
    archive.add([national(1)])
    releases, writes = [national(2, 1), national(0.1, 1, series=ED)], iter(range(3))

    def fsync(_):
        if next(writes) == fatal_write:
            if failure == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        if failure == "kill":
            assert status_of_child(lambda: archive.add(releases)) == -signal.SIGKILL
        else:
            with pytest.raises(TapestryError, match="No space left on device"):
                archive.add(releases)

    assert (newest(archive), len(archive.releases())) == (1, 1)
    assert archive.add(releases).added == 2
    assert (newest(archive), len(list((archive.path / "releases").iterdir()))) == (2, 3)


def status_of_child(work):
    if (child := os.fork()) == 0:
        try:
            work()
        finally:
            os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def test_writers_at_the_same_time_lose_nothing(archive):
    with ThreadPoolExecutor(4) as pool:
        reports = list(
            pool.map(lambda n: Archive(archive.path).add([national(n, n), national(0)]), range(1, 9))
        )

    assert sum(report.added for report in reports) == len(archive.releases()) == 9
    assert newest(archive) == 8


def test_an_archive_can_be_moved_and_read_as_plain_parquet(archive, tmp_path):
    archive.add([national(7)])
    moved = Archive(archive.path.rename(tmp_path / "elsewhere"))
    table = pd.read_parquet(moved.path / "releases")

    assert newest(moved) == 7
    assert table.iloc[0, :4].tolist() == [moved.releases()[0].id, LAST, "US", 7]


def test_a_changed_byte_never_changes_a_value(archive):
    archive.add([release([(LAST, "US", 1234.5)])])
    (file,) = (archive.path / "releases").iterdir()
    file.write_bytes(file.read_bytes().replace(np.float64(1234.5).tobytes(), np.float64(1.5).tobytes()))
    with pytest.raises(TapestryError, match=r"damaged.*backup"):
        newest(archive)


@pytest.mark.parametrize(
    ("text", "message"),
    [(None, "missing or damaged"), ("{", "damaged"), (json.dumps({"format": 3}), "Upgrade")],
)
def test_an_unusable_catalogue_is_never_written_over(archive, text, message):
    archive.add([national(1)])
    catalogue = archive.path / "catalogue.json"
    catalogue.unlink()
    if text:
        catalogue.write_text(text)
    with pytest.raises(TapestryError, match=message):
        archive.add([national(2, 1)])
    assert (catalogue.read_text() if catalogue.exists() else None) == text


def test_listing_releases_and_rounds_loads_no_array_library(archive):
    archive.add([national(1)])
    script = (
        "import sys, pathlib, tapestry_ops.hub.rounds; from tapestry_ops.data.archive import Archive;"
        "print(len(Archive(pathlib.Path(sys.argv[1])).releases()), {'pandas', 'numpy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, archive.path], text=True) == "1 set()\n"
