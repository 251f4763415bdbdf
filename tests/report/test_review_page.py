import json
import os
import re
import shutil
import subprocess
from dataclasses import replace
from datetime import date
from html import unescape
from unittest.mock import patch

import numpy as np
import pytest

from tapestry_ops.core.quantiles import LEVELS, MEDIAN
from tapestry_ops.core.weeks import WEEK
from tapestry_ops.engine.files import Source, write_forecast
from tapestry_ops.engine.forecaster import Forecaster
from tapestry_ops.hub.submission import read_submission
from tapestry_ops.outputs.table import lay_out
from tapestry_ops.report.review_page import write_review_page
from tapestry_ops.workspace.models import model_for

DAY = date(2025, 12, 20)
CALIFORNIA, TEXAS = "06", "48"


class Desk:
    """Writes forecasts whose values the test controls, and their pages."""

    def __init__(self, workspace):
        self.workspace, self.hub = workspace, workspace.hub("flusight")
        self.model = model_for(workspace, self.hub, DAY, None)
        self.forecaster = Forecaster(workspace, self.hub, self.model.ensemble)

    def write(self, day=DAY, scale=None, kind="live", fallback=None, real=False):
        """Unless `real`: a baseline about the newest value, times `scale[location]`."""
        snapshot = self.forecaster.snapshot(day)
        forecast = self.forecaster.forecast(snapshot, self.model.outputs)
        if not real:
            factors = np.array([(scale or {}).get(code, 1) for code in forecast.locations])
            units = np.array([signal.unit for signal in forecast.signals])[:, None]
            newest = snapshot.screened.panel.values[-1] * factors[:, None]
            spread = np.maximum(newest[..., None] / units * 8 ** (LEVELS - 0.5) + 20 * (LEVELS - 0.5), 0)
            quantiles = np.repeat((spread.round() * units)[:, :, None], 4, axis=2)
            forecast = replace(forecast, quantiles=quantiles, recipes={}, notes=())
            forecast = lay_out(forecast, snapshot, self.model.outputs)
        source = Source(self.forecaster, snapshot, self.forecaster.bundle(day), fallback)
        with patch.object(self.forecaster, "forecast", lambda *_: forecast):
            return write_forecast(source, self.model, self.workspace.root / "out", kind)

    def page(self, *args, **options):
        path = self.workspace.root / "page.html"
        write_review_page(self.workspace, self.hub, self.model, self.write(*args, **options), path)
        return path.read_text(encoding="utf-8")


@pytest.fixture
def desk(workspace):
    return Desk(workspace)


def card(page, code):
    return re.search(rf'<article[^>]* id="at-{code}">.*?</article>', page, re.S)[0]


def test_a_quiet_week_is_ready_and_shows_the_files_own_numbers(desk, words):
    page = desk.page()
    assert "Ready to send" in page
    assert "There is no earlier file from this season" in page
    assert page.count("<article") == 52
    rows = read_submission(desk.model.file_in(desk.workspace.root / "out", DAY))
    values = rows.query("location == 'US' and horizon == 0 and target == 'wk inc flu hosp'").value.to_numpy()
    assert f"{values[MEDIAN]:,.0f} ({values[1]:,.0f}\N{EN DASH}{values[-2]:,.0f})" in words(card(page, "US"))


def test_what_needs_a_look_comes_first(desk, words):
    desk.workspace.corrections.write_text(
        "entered,location,signal,week,action,value\n"
        "2025-12-17,Ohio,flu admissions,2025-12-13,set,777\n"
        "2025-12-17,Utah,,2025-12-20,withhold,\n"
    )
    desk.write(DAY - WEEK, scale={TEXAS: 30})
    page = desk.page(scale={CALIFORNIA: 5000})
    top = words(page[: page.index("<h2>Forecasts")])
    assert "Look before you send" in top
    for expected in (
        r"Screened or corrected reports .*Ohio flu admissions.* Using 777",
        r"Capped or left out .*California , wk inc flu hosp: capped",
        r"Withheld locations .*Utah admissions",
        r"Forecasts far from the newest week .*California admissions",
        r"Big moves from last week's forecast .*Texas admissions",
        r"Texas admissions: [\d,]+ is below last week's 95% interval",
    ):
        assert re.search(expected, top), expected
    order = re.findall(r'id="at-(\w+)"', page)
    assert order[0] == "US"
    assert max(map(order.index, (CALIFORNIA, "39", TEXAS, "49"))) < order.index("01")
    assert "not in the file" in card(page, "49")
    assert 'class="dots screened"' in card(page, "39")
    assert 'class="other"' in card(page, TEXAS)


def test_a_fallback_is_never_ready_and_its_reason_stays_text(desk, words):
    reason = '<script>alert("x")</script> & {{ 7 * 7 }}'
    page = desk.page(fallback=reason)
    assert "A fallback: send it only if" in page
    assert reason in words(page)
    assert not re.search(r'<script|src=|url\(|href="[^#]', page)


def test_a_replay_knows_no_later_release_or_file(desk, words):
    """The archive runs three weeks past DAY. Only two files came before it, with three weeks known in all."""
    for weeks in (-2, -1, 1):
        desk.write(DAY + weeks * WEEK)
    text = words(desk.page(kind="replay"))
    assert "It is a replay, and cannot be sent" in text
    assert "Ready to send" not in text
    assert "files of 2 earlier rounds" in text
    assert re.search(rf"Admissions, 2025-26 [^A]* {3 * 52} of {3 * 52}", text)


def test_a_damaged_earlier_file_does_not_stop_the_page(desk):
    desk.write(DAY - WEEK).path.write_text("half a file")
    page = desk.page()
    assert "Earlier files could not be scored" in page
    assert "no readable file from last week" in page


def test_rate_change_and_peaks_are_summed_up(desk, words):
    desk.model = replace(desk.model, outputs=("admissions", "rate-change", "peak-size", "peak-week"))
    text = words(card(desk.page(real=True), "US"))
    rows = read_submission(desk.model.file_in(desk.workspace.root / "out", DAY)).query("location == 'US'")
    chance = rows.query("target == 'peak week inc flu hosp'").value.max()
    size = rows.query("target == 'peak inc flu hosp'").value.iloc[MEDIAN]
    assert re.search(
        rf"Likeliest rate change: .* peak week: \w+ \d+ \({chance:.0%}\). Peak size: {size:,.0f}", text
    )
    assert "ED visits" not in text


def test_forecast_writes_the_page_only_to_an_html_file(workspace, cli):
    status, _, error = cli("forecast", "--date", DAY, "--page", "tapestry.toml")
    assert status == 2
    assert "ends in .html" in error
    status, out, _ = cli("forecast", "--date", DAY, "--page", "pages/week.html")
    assert (status, out.splitlines()[-1]) == (0, "pages/week.html")
    assert 'class="dots nowcast"' in (workspace.root / "pages" / "week.html").read_text(encoding="utf-8")


_MEASURE = """<iframe width="360" height="640"></iframe><pre></pre><script>
const frame = document.querySelector("iframe");
frame.onload = () => {
  const page = frame.contentDocument, box = query => page.querySelector(query).getBoundingClientRect();
  document.querySelector("pre").textContent = JSON.stringify({
    width: page.documentElement.scrollWidth, verdict: box(".verdict strong").bottom,
    chart: box(".chart"), fan: box(".chart .ours-95"), label: box(".chart text.y"),
  });
};
frame.srcdoc = PAGE;
</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_on_a_phone_the_verdict_is_on_the_first_screen_and_fans_are_drawn(desk, tmp_path):
    desk.write(DAY - WEEK)
    harness = tmp_path / "harness.html"
    harness.write_text(_MEASURE.replace("PAGE", json.dumps(desk.page())))
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = ["chromium", *flags, f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom", harness.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    seen = json.loads(unescape(re.search(r"<pre>(.*?)</pre>", dom)[1]))
    chart, fan, label = seen["chart"], seen["fan"], seen["label"]
    assert seen["width"] <= 360
    assert seen["verdict"] < 640
    assert chart["left"] <= label["left"] < fan["left"] < fan["right"] <= chart["right"]
    assert chart["top"] <= fan["top"] < fan["bottom"] - 20 < chart["bottom"]
    assert label["height"] >= 11
