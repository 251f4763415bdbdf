import re
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import time_machine

from tapestry_ops.core.quantiles import MEDIAN
from tapestry_ops.core.weeks import WEEK, usual_deadline
from tapestry_ops.engine.files import Source, write_forecast
from tapestry_ops.engine.forecaster import Forecaster
from tapestry_ops.engine.split import Split
from tapestry_ops.report.filed import Filed
from tapestry_ops.report.movement import since_last_week
from tapestry_ops.report.signal_view import views_of
from tests.report.desk import DAY

HOSP = "wk inc flu hosp"
REASON = "=1+1 <script>[bold]x</script>"


def correct(desk, *lines):
    desk.workspace.corrections.write_text(
        "\n".join(["entered,location,signal,week,action,value,reason", *lines])
    )


def numbers(pattern, text):
    return [float(number.replace(",", "")) for number in re.search(pattern, text, re.S).groups()]


@pytest.fixture
def brief(cli, workspace, words):
    def write(*arguments):
        status, _, error = cli("brief", *arguments, "--out", "brief.html")
        assert status == 0, error
        return words((workspace.root / "brief.html").read_text(encoding="utf-8"))

    return write


def test_explain_shows_each_step_as_it_was_when_the_file_was_made(desk, cli):
    correct(desk, f"2025-12-17,Ohio,flu admissions,2025-12-13,set,777,{REASON}")
    written = desk.write(real=True, weights={"A": 0.3, "B": 0.7}, recent_scores={"A": 0.5, "B": 0.25})
    desk.workspace.corrections.unlink()
    forecast, place = written.forecast, written.forecast.locations.index("39")
    status, out, _ = cli("explain", "oh")
    text = " ".join(out.split())
    reported, nowcast = written.snapshot.reported[HOSP][-1, place], forecast.nowcast[place, 0, -1]
    assert status == 0
    assert f"2025-12-13 \N{EN DASH} {reported:,.0f} 777 {nowcast:,.0f}" in text
    assert f"Reason: {REASON}" in text
    for name, columns in (("A", "30% 0.500"), ("B", "70% 0.250")):
        medians = forecast.recipes[name].quantiles[:, place, 0, :, MEDIAN].mean(axis=0)
        assert f"{name} {columns} {' '.join(f'{median:,.0f}' for median in medians)}" in text
    assert "no forecast from then" in text


def test_a_move_is_split_into_revisions_and_new_data(desk, cli):
    """The desk forecasts no change, so the whole move comes from the data."""
    correct(
        desk,
        "2025-12-10,Texas,flu admissions,2025-12-06,set,1000,",
        "2025-12-17,Texas,flu admissions,2025-12-06,set,1200,",
        "2025-12-17,Texas,flu admissions,2025-12-13,set,1500,",
    )
    desk.write(DAY - WEEK)
    desk.write()
    pattern = r"from (\S+) to (\S+) .*?Revisions: (\S+), .*?New data: (\S+), .*?The model: (\S+),"
    assert numbers(pattern, cli("explain", "Texas")[1]) == [1000, 1500, 200, 300, 0]


def test_a_week_that_was_never_reported_has_no_revision(desk):
    written = desk.write(real=True)
    filed = Filed(desk.workspace, desk.hub, written.path, written.provenance)
    view = views_of(filed)[0]
    view.reported[0] = np.nan
    view.traces["US"] = view.traces["US"].model_copy(update={"reported_before": [None, None]})
    assert "  Revisions: the week ending Dec 6 has no report." in since_last_week(filed, view, 0)


def test_rows_that_stay_as_sent_keep_their_explanation(desk, cli):
    sent = desk.write(real=True).forecast.to_frame().query("target == @HOSP")
    correct(
        desk,
        "2025-12-17,Ohio,flu admissions,2025-12-13,set,777,",
        "2025-12-17,Ohio,flu ed,2025-12-13,set,0.0123,",
    )
    later = Forecaster(desk.workspace, desk.hub, desk.model.ensemble)
    source = Source(
        later, later.snapshot(DAY), later.bundle(DAY), split=Split(fixed=("admissions",), rows=sent)
    )
    write_forecast(source, desk.model, desk.out, "live")
    admissions, ed = cli("explain", "Ohio")[1].split("== ED visits ==")
    assert "Screening changed nothing" in admissions and "Correction: set" in ed


def test_neither_runs_a_member_or_imports_torch(desk):
    desk.write(real=True)
    shutil.rmtree(desk.workspace.bundles)
    script = "import sys; sys.modules['torch'] = None; from tapestry_ops.cli.main import main; main()"
    for call in (["explain", "Ohio"], ["brief", "Ohio", "--out", "brief.html"]):
        subprocess.run([sys.executable, "-c", script, *call, "--date", "2025-12-17"], check=True)


def test_a_forecast_without_workings_is_still_explained(desk, cli, brief):
    for day in (DAY - WEEK, DAY):
        desk.write(day)
    shutil.rmtree(desk.out / "workings")
    status, out, _ = cli("explain", "Ohio")
    assert status == 0
    assert "no workings" in out and "New data: +" in out
    assert "Hospital admissions:" in brief("Ohio")


def test_a_closed_round_is_replayed_and_an_open_one_is_not_forecast_unasked(workspace, cli, brief):
    with time_machine.travel(usual_deadline(DAY) - WEEK / 7):
        status, _, error = cli("explain", "Ohio", "--date", DAY)
    assert (status, "Run `tapestry-ops forecast` first" in error) == (1, True)
    assert not list(workspace.root.glob("submissions/*/model-output"))
    status, out, _ = cli("explain", "PR", "--date", DAY, "--model", "baseline")
    assert (status, bool(re.search(r"flat +100%", out))) == (0, True)
    assert "a replay or a trial" in brief("Puerto Rico")


def test_the_issued_forecast_is_preferred_and_an_edited_file_refused(desk, cli):
    desk.out = desk.workspace.submissions(desk.hub)
    live = desk.write().path
    desk.out = desk.workspace.trials / "tiny"
    desk.write(kind="trial")
    assert str(live) in cli("explain", "Ohio", "--model", "small")[1]
    assert "(trial" in cli("explain", "Ohio", "--from", desk.out)[1]
    live.write_text(live.read_text() + "\n")
    assert "has been changed since" in cli("explain", "Ohio")[2]
    status, _, error = cli("explain", "Ohoi")
    assert (status, "The nearest names are Ohio" in error) == (2, True)


def test_the_brief_gives_the_files_own_numbers_in_plain_words(desk, brief):
    desk.model = replace(desk.model, outputs=("admissions", "ed", "rate-change", "peak-size", "peak-week"))
    rows = desk.write(real=True).forecast.to_frame().query("location == '48'")
    text = brief("Texas")
    q = rows.query("target == @HOSP and horizon == 3").value.to_numpy()
    rise = rows.query("horizon == 3 and output_type_id in ['increase', 'large_increase']").value.sum()
    found = numbers(r"Jan 10 (\S+) (\S+) to (\S+) (\S+) to (\S+) \D*(\d+)%", text)
    assert found == [*q[[11, 6, 16, 1, 21]], pytest.approx(100 * rise, abs=5)]
    assert f"peak's size is {rows[rows.target == 'peak inc flu hosp'].value.iloc[MEDIAN]:,.0f}" in text
    panel = desk.workspace.archive.history([HOSP]).as_of(None, DAY - 72 * WEEK, DAY - 21 * WEEK, ["48"])
    week = panel.weeks[np.nanargmax(panel[HOSP])]
    assert f"2024-25 {panel[HOSP][19, 0]:,.0f} {np.nanmax(panel[HOSP]):,.0f} {week:%b} {week.day}" in text
    assert not re.search(r"quantile|median|horizon|WIS|nowcast|interval|wk inc|\bnan\b|replay", text)


def test_the_brief_judges_a_rise_and_our_record_from_quantiles_alone(desk, brief, cli):
    correct(desk, "2025-12-17,Utah,,2025-12-20,withhold,,")
    desk.write(DAY - 2 * WEEK, scale={"48": 50})
    desk.write(DAY - WEEK)
    desk.write(scale={"48": 4, "06": 0.2})
    texas = brief("TX")
    assert "We expect hospital admissions to rise" in texas and "over 95%" in texas
    assert re.search(r"1 of 2 for the week ahead .* below .* within", texas)
    assert re.search(r"admissions to fall.*under 5%.*no new high", brief("CA"))
    assert re.search(r"stay about level.* 50% ", brief("NY"))
    status, _, error = cli("brief", "Utah", "--out", "utah.html")
    assert (status, "no forecast of the next four weeks for Utah" in error) == (1, True)
