"""A loopback stand-in for data.cdc.gov and for Kinsa's file, which can be told to misbehave."""

import gzip
import json
import random
import threading
from contextlib import contextmanager, suppress
from datetime import UTC, date, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pandas as pd

from tapestry_ops.core.locations import NAMES
from tapestry_ops.core.signals import DISEASES

PRELIMINARY, FINAL, NSSP, FLUSURV = "mpgq-jmmr", "ua7e-t2fy", "rdmq-nq56", "kvib-3txy"
WEDNESDAY = datetime(2026, 1, 7, 17, tzinfo=UTC)
WEEKS = [date(2026, 1, 3) - timedelta(weeks=back) for back in (3, 2, 1, 0)]

FLUSURV_CSV = b"""\
Surveillance Network,Season,Date Type,Date,Age Category,Race,Sex,State,Data Type,Rate Type,Estimate
FluSurv-NET,2025-26,Week Ending Date,12/6/2025,Overall,All,All,Overall,Weekly Rate,Observed,1.5
FluSurv-NET,2025-26,Week Ending Date,12/27/2025,Overall,All,All,Overall,Weekly Rate,Observed,4.5
FluSurv-NET,2025-26,Week Ending Date,12/27/2025,Overall,All,All,Utah,Weekly Rate,Observed,2.5
FluSurv-NET,2025-26,Week Ending Date,12/27/2025,Overall,All,All,Utah,Weekly Rate,Age-Adjusted,9.1
FluSurv-NET,2025-26,Week Ending Date,12/27/2025,Overall,All,All,Utah,Cumulative Rate,Observed,9.5
FluSurv-NET,2025-26,Month,2025-12,Overall,All,All,Utah,Monthly Rate,Observed,9.6
FluSurv-NET,2025-26,Week Ending Date,12/27/2025,Overall,All,Female,Overall,Weekly Rate,Observed,9.2
FluSurv-NET,2025-26,Week Ending Date,12/27/2025,65+ yr,All,All,Overall,Weekly Rate,Observed,9.3
RSV-NET,2025-26,Week Ending Date,12/27/2025,Overall,All,All,Overall,Weekly Rate,Observed,9.4
"""


def nhsn_rows(admissions=100, share="0.95"):
    return [
        {"weekendingdate": f"{week}T00:00:00.000", "jurisdiction": place}
        | {f"totalconf{disease}newadm": f"{admissions + i}.0" for disease in ("flu", "c19", "rsv")}
        | {f"totalconf{disease}newadmperchosprep": share for disease in ("flu", "c19", "rsv")}
        for week in WEEKS
        for i, place in enumerate(["AL", "PR", "USA", "GU", "Region 1"])
    ]


def nssp_rows():
    return [
        {"week_end": f"{week}T00:00:00.000", "geography": place, "county": county}
        | {f"percent_visits_{disease}": percent for disease in ("influenza", "covid", "rsv")}
        for week in WEEKS
        for place, county, percent in [
            ("Alabama", "All", "5.21"),
            ("Alabama", "Autauga", "9.0"),
            ("United States", "All", "4.0"),
        ]
    ]


def publish_real(server, real_data, day):
    """Serve NHSN and NSSP as the CDC last released them by `day`, dated at noon in New York."""
    nhsn = {
        f"wk inc {d} hosp": f"totalconf{c}newadm"
        for d, c in zip(DISEASES, ("flu", "c19", "rsv"), strict=True)
    }
    nssp = {f"wk inc {d} prop ed visits": f"percent_visits_{d.replace('flu', 'influenza')}" for d in DISEASES}
    for name, columns, data_sets in (("nhsn", nhsn, (PRELIMINARY, FINAL)), ("nssp", nssp, (NSSP,))):
        path = real_data / "releases" / f"{name}.parquet"
        newest = max(
            d for d in pd.read_parquet(path, columns=["as_of"])["as_of"].unique() if str(d)[:10] <= str(day)
        )
        rows = pd.read_parquet(path, filters=[("as_of", "==", newest)]).dropna()
        rows["observation"] *= 100 if name == "nssp" else 1
        table = rows.pivot(index=["target_end_date", "location"], columns="target", values="observation")
        served = []
        for (week, code), values in table.rename(columns=columns).to_dict("index").items():
            week, place = f"{str(week)[:10]}T00:00:00.000", NAMES.get(code, code)
            keys = {"weekendingdate": week, "jurisdiction": place, "week_end": week, "geography": place}
            served.append(keys | {"county": "All"} | {k: str(v) for k, v in values.items() if v == v})
        for data_set in data_sets:
            server.rows[data_set] = served
            server.updated[data_set] = datetime.fromisoformat(f"{str(newest)[:10]} 12:00-05:00")
    server.largest_page = 50_000


def kinsa_file(days):
    lines = ["geography,time,kinsa_cough_cold_flu", *(f"00,{day},{value}" for day, value in days)]
    return gzip.compress("\n".join(lines).encode())


class FeedServer(ThreadingHTTPServer):
    """`fault(request)` may answer a request itself, and then returns True."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Request)
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.rows = {PRELIMINARY: nhsn_rows(), FINAL: nhsn_rows(200), NSSP: nssp_rows()}
        self.updated = dict.fromkeys([PRELIMINARY, NSSP, FLUSURV], WEDNESDAY)
        self.updated[FINAL] = WEDNESDAY - timedelta(days=2)
        self.files = {
            f"/api/views/{FLUSURV}/rows.csv": FLUSURV_CSV,
            "/kinsa.csv.gz": kinsa_file((date(2025, 12, 28) + timedelta(i), 2) for i in range(9)),
        }
        self.largest_page = 1000
        self.fault = lambda request: False
        self.requests = []
        self.closing = threading.Event()

    def page(self, data_set, query):
        rows = list(self.rows[data_set])
        if query.get("$where") == "county='All'":
            rows = [row for row in rows if row["county"] == "All"]
        if query.get("$order") != ":id":
            random.Random(len(self.requests)).shuffle(rows)
        start, size = int(query.get("$offset", 0)), min(int(query.get("$limit", 1000)), self.largest_page)
        columns = query["$select"].split(",")
        return [{key: row[key] for key in columns if key in row} for row in rows[start : start + size]]


class Request(BaseHTTPRequestHandler):
    def do_GET(self):
        parts = urlsplit(self.path)
        self.route, self.query = parts.path, dict(parse_qsl(parts.query))
        self.server.requests.append(self)
        data_set = self.route.rpartition("/")[2].removesuffix(".json")
        with suppress(ConnectionError):
            if self.server.fault(self):
                return
            if self.route in self.server.files:
                self.answer(self.server.files[self.route])
            elif data_set not in self.server.updated:
                self.answer(b"", 404)
            elif self.route.startswith("/api/views/"):
                self.answer(b'{"rowsUpdatedAt": %d}' % self.server.updated[data_set].timestamp())
            else:
                self.answer(json.dumps(self.server.page(data_set, self.query)).encode())

    def answer(self, body, status=200, headers=None):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
        return True

    def drip(self, start):
        """Never finish, and never fall silent for long enough to trip a socket's time-out."""
        self.wfile.write(start)
        while not self.server.closing.wait(0.05):
            self.wfile.write(b"x")
        return True

    def log_message(self, *arguments):
        pass


@contextmanager
def feed_server():
    with FeedServer() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
