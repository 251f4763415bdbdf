import re
import subprocess
from dataclasses import replace

import pytest

from tapestry_ops.backtest.run import Backtest
from tapestry_ops.core.locations import NAMES
from tapestry_ops.core.weeks import WEEK
from tapestry_ops.prepare.screening import Flag
from tapestry_ops.report.backtest_page import write_backtest_page
from tapestry_ops.workspace.models import find_ensemble
from tests.report.desk import DAY

DOUBT = Flag("US", "wk inc flu hosp", DAY - WEEK, "break", 1, 2, "All at once.", needs_look=True)
ALL_OUTPUTS = ("admissions", "ed", "rate-change", "peak-size", "peak-week")


def test_on_a_phone_each_live_banner_is_on_the_first_screen_and_ohio_a_tap_away(desk, browser):
    pages = [desk.page(), desk.page(flags=(DOUBT,)), desk.page(fallback="The data are late")]
    script = """
      const top = {
        width: page.documentElement.scrollWidth, banner: one(".verdict strong").innerText,
        colour: getComputedStyle(one(".verdict")).backgroundColor, jump: box(".verdict .jump").bottom,
      };
      one(one('.index [href="#at-39"]').hash).scrollIntoView();
      return {...top, legend: box(".legend"), title: box("#at-39 h3"), nation: box("#at-US .chart"),
        chart: box("#at-39 .chart"), fan: box("#at-39 .ours-95"), label: box("#at-39 text.y")};
    """
    seen = browser.on_a_phone(pages, script)
    assert [page["banner"] for page in seen] == [
        "Ready to send",
        "Look before you send: 1 general finding",
        "A fallback: send it only if nothing better comes in time",
    ]
    assert len({page["colour"] for page in seen}) == 3
    for page in seen:
        chart, fan, label, legend = (page[part] for part in ("chart", "fan", "label", "legend"))
        assert page["width"] <= 360 and page["jump"] < 640
        assert 0 <= legend["top"] < legend["bottom"] <= page["title"]["top"] < chart["bottom"] < 640
        assert chart["left"] <= label["left"] < fan["left"] < fan["right"] <= chart["right"]
        assert chart["top"] <= fan["top"] < fan["bottom"] - 20 < chart["bottom"]
        assert label["height"] >= 11 and page["nation"]["height"] > 1.5 * chart["height"]


@pytest.mark.parametrize("paper", ["letter", pytest.param("A4", marks=pytest.mark.slow)])
def test_the_longest_brief_prints_on_one_sheet(desk, browser, cli, paper):
    desk.model = replace(desk.model, outputs=ALL_OUTPUTS[:2])
    for weeks in range(1, 7):
        desk.write(DAY - weeks * WEEK, kind="replay", real=True)
    desk.model = replace(desk.model, outputs=ALL_OUTPUTS)
    desk.write(kind="replay", fallback="late " * 200, real=True, flags=(DOUBT,))
    assert cli("brief", "US", "--out", "brief.html")[0] == 0
    page = (desk.workspace.root / "brief.html").read_text(encoding="utf-8")
    (sheet,) = browser.printed(page, paper)
    assert re.search(r"in doubt.*Share of emergency visits.*peak has passed.* of 6 .*not a certainty", sheet)


@pytest.mark.slow
def test_the_printed_review_unfolds_and_keeps_each_title_with_its_chart(desk, browser):
    codes = list(NAMES)[:9]
    flags = tuple(replace(DOUBT, location=code, kind="spike", message=f"Flag{code}.") for code in codes)
    sheets = browser.printed(desk.page(flags=flags), "A4")
    assert all(f"Flag{code}." in sheets[0].split("Forecasts")[0] for code in codes)
    for sheet in sheets:
        assert sheet.count("95% interval") - sheet.count("(95% interval)") == 2 * sheet.count(
            "Admissions ED visits"
        )


@pytest.mark.slow
def test_the_backtests_tables_keep_their_labels_and_print_whole_and_in_colour(workspace, browser):
    out = workspace.root / "out"
    results = Backtest(workspace, find_ensemble(workspace, "tiny"), seeds=[2]).run(out)
    page = write_backtest_page(workspace, workspace.hub("flusight"), out).read_text(encoding="utf-8")
    script = """
      const table = [...page.querySelectorAll(".table")].find(t => t.innerText.includes("by location"));
      table.scrollTo(150, 400);
      const [frame, head, row] = [table, ...table.querySelectorAll("thead, tbody tr:last-child th")]
        .map(part => part.getBoundingClientRect());
      return [table.scrollLeft, table.scrollTop, head.top - frame.top, row.left - frame.left];
    """
    assert browser.on_a_phone([page], script) == [pytest.approx([150, 400, 0, 0], abs=1)]
    sheets = browser.printed(page, "A4")
    text = " ".join(sheets)
    for score in results.by_location:
        assert f"{score.native:.3f} {score.log:.3f} {score.cover95:.0%}" in text
    assert text.count("Admissions, relative WIS") == 52 * len(results.seasons)
    first = subprocess.check_output(["pdftoppm", "-r", "20", "-l", "1", browser.pdf])
    assert bytes.fromhex("fff4d9") * 20 in first
