"""Forecasts from files as a recipe."""

import numpy as np
import pytest
import time_machine

from tapestry_ops.backtest.run import Backtest
from tapestry_ops.backtest.summary import describe
from tapestry_ops.report.backtest_page import write_backtest_page
from tapestry_ops.workspace.models import find_ensemble
from tests.own.conftest import DAY
from tests.weekly.world import eastern, git

NAME = f"{DAY}-Other-Model"


@pytest.fixture
def rows(team):
    return team.forecast("baseline", outputs=["admissions", "ed", "horizon-minus-one"]).to_frame()


SAVED = {
    "plain": lambda rows, path: rows.to_csv(path, index=False),
    "parquet": lambda rows, path: rows.astype({"output_type_id": str}).to_parquet(
        path.with_suffix(".parquet")
    ),
    "decimal commas": lambda rows, path: rows.to_csv(path, sep=";", decimal=","),
    "spreadsheet": lambda rows, path: rows.assign(
        location=rows.location.str.lstrip("0"), reference_date="1/10/2026", horizon=rows.horizon.astype(float)
    ).to_csv(path, encoding="utf-8-sig"),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_file_gives_its_own_quantiles(team, rows, how):
    (team.root / "kept/deeper").mkdir(parents=True)
    SAVED[how](rows, team.root / f"kept/deeper/{NAME}.csv")
    team.ensemble('files = "kept"', "puerto_rico = true\ncombine = 'average'")
    forecast = team.forecast()
    keys = ["target", "location", "horizon", "output_type_id"]
    taken = forecast.to_frame().merge(rows, on=keys)
    assert len(taken) == (rows.horizon >= 0).sum()
    np.testing.assert_allclose(taken.value_x, taken.value_y)
    assert any("cannot prove" in note.text for note in forecast.notes)


def test_a_round_with_no_file_or_two_goes_on_without(team):
    team.ensemble('files = "kept"')
    assert "no folder kept, and no such model" in team.why_left_out()
    team.write("kept/2026-01-03-a-b.csv", "")
    assert "no file for the round" in team.why_left_out()
    team.write(f"kept/{DAY}-a-b.csv", "")
    team.write(f"kept/{DAY}-a-c.csv", "")
    assert "has both" in team.why_left_out()


@pytest.mark.parametrize(("merged", "counts"), [("2026-01-07 22:59", True), ("2026-01-07 23:01", False)])
def test_another_teams_file_counts_as_the_hub_had_merged_it_by_the_deadline(team, rows, merged, counts):
    hub, path = team.root / "simulated/hub", f"model-output/Other-Model/{NAME}.csv"
    with time_machine.travel(eastern("2026-01-07 20:00")):
        git(hub, "checkout", "-qb", "request")
        team.write(hub / path, rows.to_csv(index=False))
        git(hub, "add", path)
        git(hub, "commit", "-qm", "Forecast")
        git(hub, "checkout", "-q", "-")
    with time_machine.travel(eastern(merged)):
        git(hub, "merge", "-q", "--no-ff", "-m", "Merge", "request")
    with time_machine.travel(eastern("2026-01-09 12:00")):
        team.write(hub / path, rows.assign(value=2 * rows.value).to_csv(index=False))
        git(hub, "commit", "-qam", "Hindsight")
    team.ensemble('files = "Other-Model"')
    if counts:
        recipes = team.forecast().recipes
        np.testing.assert_allclose(recipes["theirs"].quantiles[0, :, 0], recipes["flat"].quantiles[0, :, 0])
    else:
        assert "had not merged" in team.why_left_out()


def test_scores_from_files_say_what_they_cannot_prove(team, words):
    team.ensemble('files = "simulated/hub/model-output/FluSight-ensemble"\n[recipes.lost]\nfiles = "x"', "")
    backtest = Backtest(team.api, find_ensemble(team.api, "ours"), seasons=[2025])
    results = backtest.run(rank=False)
    assert results.headline.native == pytest.approx(1, abs=0.02)
    assert f"lost was left out of {results.rounds} of" in describe(results)
    write_backtest_page(team.api, team.api.hub("flusight"), backtest.folder)
    for text in (describe(results), words((backtest.folder / "backtest.html").read_text())):
        assert "files (theirs, lost), which cannot prove what was known" in text
