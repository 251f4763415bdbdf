import re
import subprocess
from dataclasses import replace

import pytest

from tapestry_ops.core.quantiles import MEDIAN
from tapestry_ops.core.weeks import WEEK
from tapestry_ops.engine.forecaster import Forecaster
from tapestry_ops.hub.submission import read_submission
from tapestry_ops.prepare.screening import Flag
from tapestry_ops.workspace.models import find_ensemble, model_for
from tapestry_ops.workspace.provenance import beside
from tests.report.desk import DAY

CALIFORNIA, TEXAS = "06", "48"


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
        r"(cannot settle|corrected reports) .*Ohio flu admissions.* Using 777",
        r"Capped or left out .*California , admissions: capped",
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


def test_every_horizon_has_its_numbers_and_the_caption_starts_from_the_value_used(desk, words):
    desk.workspace.corrections.write_text(
        "entered,location,signal,week,action,value\n2025-12-17,Ohio,flu admissions,2025-12-13,set,777\n"
    )
    text = words(card(page := desk.page(real=True), "39"))
    assert "Admissions 777 \N{RIGHTWARDS ARROW}" in text
    rows = read_submission(desk.model.file_in(desk.out, DAY)).query("location == '39'")
    for (target, week), task in rows.groupby(["target", "target_end_date"]):
        low, median, high = (
            format(v, ",.0f" if "hosp" in target else ".2%") for v in task.value.iloc[[1, 11, 21]]
        )
        assert f"{week:%b} {week.day} {median} {low}\N{EN DASH}{high}" in text
    index = re.search(r"<nav.*?</nav>", page, re.S)[0]
    assert set(re.findall(r'href="#at-(\w+)"', index)) == set(re.findall(r'id="at-(\w+)"', page))
    assert "wk inc" not in words(page)


@pytest.mark.parametrize("kind", ["absent", "break", "kept"])
def test_a_flag_that_needs_a_look_heads_the_page_whatever_its_kind(desk, words, kind):
    flag = Flag("39", "wk inc flu hosp", DAY - WEEK, kind, 1, 2, "<i>Odd</i> numbers.", needs_look=True)
    text = words(desk.page(kind="replay", flags=(flag,)))
    assert re.search(r"Needs a look: 1 .*cannot settle .*<i>Odd</i> numbers.* Forecasts", text)


def test_a_series_that_is_not_in_the_file_is_not_called_a_forecast(desk, words):
    desk.model = model_for(desk.workspace, desk.hub, DAY, find_ensemble(desk.workspace, "baseline"))
    desk.forecaster = Forecaster(desk.workspace, desk.hub, desk.model.ensemble)
    text = words(desk.page(real=True))
    assert "Puerto Rico ED visits: there are no reports, and no forecast" in text
    assert "from estimates" not in text


def test_recipes_show_their_weight_and_recent_score(desk, words):
    text = words(desk.page(real=True, weights={"A": 0.3, "B": 0.7}, recent_scores={"A": 0.25, "B": 0.125}))
    assert re.search(r"Weight Recent score .* B 70% 0.125( [\d,]+){4} A 30% 0.250", text)


@pytest.mark.parametrize(
    ("scales", "side"), [((9, 9, 9), "high"), ((0.2, 0.2, 0.2), "low"), ((9, 0.2, 9), None)]
)
def test_three_weeks_on_one_side_need_a_look(desk, words, scales, side):
    for weeks, scale in enumerate(scales, 1):
        desk.write(DAY - weeks * WEEK, scale={"US": scale})
    boxes = re.findall(
        r'<div class="box look">\s*<h3>Too (\w+) for three weeks running(.*?)</div>', desk.page(), re.S
    )
    assert [found for found, box in boxes if "United States admissions" in words(box)] == (
        [side] if side else []
    )


def test_the_record_finds_files_in_the_hub_and_says_where_each_came_from(desk, words):
    sent, _ = (desk.write(DAY - weeks * WEEK).path for weeks in (1, 2))
    desk.write(DAY - 3 * WEEK, kind="replay")
    beside(desk.model.file_in(desk.out, DAY - 2 * WEEK), "provenance").unlink()
    hub = desk.hub.repository.path
    (hub / "model-output" / desk.model.id).mkdir()
    sent.rename(hub / "model-output" / desk.model.id / sent.name)
    for command in (["add", "model-output"], ["commit", "-qm", "Merge a forecast"]):
        subprocess.run(["git", "-C", hub, *command], check=True)
    text = words(desk.page())
    assert (
        "files of 3 earlier rounds (1 replayed under the prospective protocol; "
        "1 of unknown origin, with no provenance record; 1 held by the hub)"
    ) in text
    assert "Last week's median" in text


def test_forecast_writes_the_page_only_to_an_html_file(workspace, cli):
    status, _, error = cli("forecast", "--date", DAY, "--page", "tapestry.toml")
    assert status == 2
    assert "ends in .html" in error
    status, out, _ = cli("forecast", "--date", DAY, "--page", "pages/week.html")
    assert (status, out.splitlines()[-1]) == (0, "pages/week.html")
    assert 'class="dots nowcast"' in (workspace.root / "pages" / "week.html").read_text(encoding="utf-8")
