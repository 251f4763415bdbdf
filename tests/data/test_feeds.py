import json
import logging
import lzma
import traceback
from datetime import UTC, date, datetime, timedelta

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tapestry_ops.data.feeds import tables
from tapestry_ops.data.feeds.live import FLUSURV, SIGNAL_FEEDS, poll_kinsa
from tapestry_ops.data.feeds.web import Client, Download, FeedError
from tests import feed_server as fake

PRELIMINARY, FINAL, NSSP = SIGNAL_FEEDS
TOKEN = "s3cret-token"
FLU = "wk inc flu hosp"


@pytest.fixture
def server():
    with fake.feed_server() as server:
        yield server


def poll(feed, server, retries=0, token=None, timeout=20):
    releases = feed.poll(Client(timeout, 60, retries, token), server.address, lambda published: False)
    return {release.series: release for release in releases}


def cells(release, column="value"):
    table = release.table
    return dict(zip(zip(table["week"].dt.date, table["location"], strict=True), table[column], strict=True))


def is_page(request, offset):
    return request.query.get("$offset") == str(offset)


def test_nhsn_keeps_the_hubs_locations_and_is_dated_by_cdc(server):
    release = poll(PRELIMINARY, server)[FLU]
    expected = {"01": 100, "72": 101, "US": 102}
    assert cells(release) == {(week, code): value for week in fake.WEEKS for code, value in expected.items()}
    assert (release.source, release.published) == ("nhsn-preliminary", fake.WEDNESDAY)


def test_the_share_of_hospitals_is_a_fraction_whichever_unit_a_week_uses(server):
    rows = server.rows[fake.PRELIMINARY] = fake.nhsn_rows(share="95.0")[:10] + fake.nhsn_rows()[10:]
    rows[0]["totalconfflunewadmperchosprep"] = "0.9"
    shares = cells(poll(PRELIMINARY, server)[FLU], "coverage")
    assert shares.pop((fake.WEEKS[0], "01")) == 0.009
    assert set(shares.values()) == {0.95}


def test_nssp_is_statewide_and_a_proportion(server):
    values = cells(poll(NSSP, server)["wk inc rsv prop ed visits"])
    assert values == {(week, code): v for week in fake.WEEKS for code, v in [("01", 0.0521), ("US", 0.04)]}


@pytest.mark.parametrize("size", [3, 10, 19])
def test_paging_gives_every_row_once_whatever_the_servers_page_size(server, size):
    whole = cells(poll(FINAL, server)[FLU])
    server.largest_page = size
    assert cells(poll(FINAL, server)[FLU]) == whole


def test_a_server_that_shuffles_its_pages_fails_the_feed(server):
    server.largest_page = 7
    server.fault = lambda request: request.query.pop("$order", None) and False
    with pytest.raises(FeedError, match="repeats rows"):
        poll(FINAL, server)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((b"", 500), "status 500"),
        ((b"<html>Down for maintenance</html>",), "not laid out"),
        ((b'{"error": true}',), "not laid out"),
        ((b'[{"weekendingdate": "soon", "jurisdiction": "AL"}]',), "not laid out"),
        ((b"[]", 200, {"Content-Length": 500}), "no complete answer"),
    ],
)
def test_one_bad_page_fails_the_whole_feed(server, answer, message):
    server.largest_page = 7
    server.fault = lambda request: is_page(request, 7) and request.answer(*answer)
    with pytest.raises(FeedError, match=message):
        poll(FINAL, server)


def test_a_429_is_retried_after_the_time_it_asks_for(server, monkeypatch):
    waits = []
    monkeypatch.setattr("urllib3.util.retry.time.sleep", waits.append)
    server.fault = lambda request: len(server.requests) == 2 and request.answer(b"", 429, {"Retry-After": 7})
    assert len(poll(FINAL, server, retries=1)[FLU].table) == 12
    assert waits == [7]


def test_rows_that_change_during_paging_are_read_again(server):
    def publish(request):
        if is_page(request, 7):
            server.rows[fake.FINAL], server.updated[fake.FINAL] = fake.nhsn_rows(300), fake.WEDNESDAY

    server.largest_page, server.fault = 7, publish
    release = poll(FINAL, server)[FLU]
    assert set(release.table["value"]) == {300, 301, 302}
    assert release.published == fake.WEDNESDAY


def test_a_date_in_the_future_is_refused_because_it_would_outrank_every_later_release(server):
    server.updated[fake.FINAL] = datetime.now(UTC) + timedelta(days=30)
    with pytest.raises(FeedError, match="in the future"):
        poll(FINAL, server)


def test_a_silent_server_times_out(server):
    server.fault = lambda request: server.closing.wait()
    with pytest.raises(FeedError, match="no complete answer"):
        poll(FINAL, server, timeout=0.1)


@pytest.mark.parametrize("start", [b"HTTP/1.0 200 OK\r\n\r\n", b"HTTP/1.0 200 OK\r\nX-Slow: "])
def test_a_dripping_server_is_given_up(server, start):
    server.fault = lambda request: request.drip(start)
    download = Download(lambda: poll_kinsa(Client(60, 0.2, 0), f"{server.address}/kinsa.csv.gz"), 0.2)
    with pytest.raises(FeedError, match=r"within 0\.2 seconds"):
        download.result()


def test_the_token_follows_a_redirect_only_within_its_host(server):
    with fake.feed_server() as other:
        moves = {"/old": "/moved", "/moved": f"{other.address}/kinsa.csv.gz"}
        server.fault = lambda request: request.answer(b"", 302, {"Location": moves[request.route]})
        Client(20, 60, 0, TOKEN).get(f"{server.address}/old")
    assert [request.headers["X-App-Token"] for request in server.requests] == [TOKEN, TOKEN]
    assert [request.headers["X-App-Token"] for request in other.requests] == [None]


@pytest.mark.parametrize("status", [200, 403, 503])
def test_a_token_that_the_server_repeats_reaches_no_log_or_error(server, caplog, status):
    caplog.set_level(logging.DEBUG)
    server.fault = lambda request: request.answer(f"Bad token {TOKEN}".encode(), status)
    with pytest.raises(FeedError) as caught:
        poll(FINAL, server, retries=1, token=TOKEN)
    shown = "".join(traceback.format_exception(caught.value)) + caplog.text + repr(Client(1, 1, 0, TOKEN))
    assert TOKEN not in shown


def test_flusurv_is_the_overall_unadjusted_rate(server):
    week = date(2025, 12, 27)
    expected = {(date(2025, 12, 6), "US"): 1.5, (week, "US"): 4.5, (week, "49"): 2.5}
    assert cells(poll(FLUSURV, server)["flusurv"]) == expected


def test_a_feed_that_has_moved_or_changed_is_not_waited_for(server):
    server.files[f"/api/views/{fake.FLUSURV}/rows.csv"] = fake.FLUSURV_CSV.replace(b"Estimate", b"Value")
    del server.updated[fake.NSSP]
    for feed in (FLUSURV, NSSP):
        with pytest.raises(FeedError, match="Upgrade tapestry-ops") as caught:
            poll(feed, server)
        assert "again" not in str(caught.value)


@given(st.dictionaries(st.integers(0, 27), st.integers(1, 5), max_size=3))
def test_kinsa_is_the_mean_of_each_complete_sunday_to_saturday(gaps):
    sunday = date(2025, 12, 7)
    days = [(sunday + timedelta(i), i) for i in range(28) if i not in gaps]
    blanks = [(sunday + timedelta(i), "NA") for i, kind in gaps.items() if kind % 2]
    table = tables.kinsa(fake.kinsa_file([("NA", 9), *blanks, *days]))["kinsa"]
    complete = [week for week in range(4) if all(gap // 7 != week for gap in gaps)]
    assert list(table.itertuples(index=False, name=None)) == [
        (pd.Timestamp(sunday + timedelta(7 * week + 6)), "US", 7 * week + 3) for week in complete
    ]


def test_a_damaged_kinsa_file_is_a_feed_error(server):
    server.files["/kinsa.csv.gz"] = server.files["/kinsa.csv.gz"][:-12]
    with pytest.raises(FeedError, match="not laid out"):
        poll_kinsa(Client(20, 60, 0), f"{server.address}/kinsa.csv.gz")


def replay(feed, server, real_data, name):
    server.rows[feed.data_set] = json.loads((real_data / "socrata" / f"{name}.json").read_text())
    return poll(feed, server)


def test_recorded_nhsn_replies(server, real_data):
    found = replay(PRELIMINARY, server, real_data, "nhsn-prelim-covid-2024-11-to-2025-08")
    assert list(found) == ["wk inc covid hosp"]
    values = cells(found["wk inc covid hosp"])
    assert values[date(2024, 11, 9), "06"] == 633
    assert len(values) == 53 * len({week for week, _ in values})

    flu = replay(FINAL, server, real_data, "nhsn-final-all-columns")[FLU]
    assert cells(flu)[date(2024, 1, 6), "06"] == 1470
    assert cells(flu, "coverage")[date(2024, 1, 6), "06"] == 0.9573
    assert replay(PRELIMINARY, server, real_data, "nhsn-prelim-omitted-null-keys") == {}


def test_recorded_nssp_replies(server, real_data):
    release = replay(NSSP, server, real_data, "nssp-states-covid-2025-08")["wk inc covid prop ed visits"]
    assert cells(release)[date(2025, 8, 2), "37"] == 0.0093
    assert replay(NSSP, server, real_data, "nssp-county-all-columns") == {}
    assert replay(NSSP, server, real_data, "nssp-empty") == {}


def test_recorded_flusurv_export(server, real_data):
    export = lzma.decompress((real_data / "socrata" / "respnet-kvib-3txy.csv.xz").read_bytes())
    server.files[f"/api/views/{fake.FLUSURV}/rows.csv"] = export
    values = cells(poll(FLUSURV, server)["flusurv"])
    assert values[date(2025, 2, 8), "US"] == 13.6
    assert len({code for _, code in values}) == 16
