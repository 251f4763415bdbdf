import json
import re

import pytest

from tapestry_ops.backtest.results import SCORES
from tapestry_ops.backtest.run import Backtest
from tapestry_ops.backtest.scores import Score
from tapestry_ops.core.errors import TapestryError
from tapestry_ops.report.backtest_page import write_backtest_page
from tapestry_ops.report.breakdowns import tables_of
from tapestry_ops.workspace.models import find_ensemble

RARE_PARTS = {
    "notes": ["<b>mine</b>, wk inc flu prop ed visits: capped"],
    "missing_rounds": {"2025-10-04": "no data"},
    "verification": {
        "verdict": "not verified",
        "reasons": [],
        "tolerance": 0.06,
        "checks": [
            {"figure": "native", "published": 0.8, "measured": 0.9},
            {"figure": "ed", "published": 0.8, "measured": None},
        ],
    },
    "other_targets": [
        {"target": "peak inc flu hosp", "season": "2025-26", "metric": "WIS", "offered": 9, "tasks": 8}
        | {"relative": 0.7, "relative_to_frequencies": None}
    ],
}


def test_the_page_shows_the_scores_with_their_protocol_seeds_and_seasons(workspace, words):
    out, hub = workspace.root / "out", workspace.hub("flusight")
    results = Backtest(workspace, find_ensemble(workspace, "tiny"), seasons=[2025], seeds=[2]).run(out)
    (out / SCORES).write_text(json.dumps(results.model_dump(mode="json") | RARE_PARTS))
    page = write_backtest_page(workspace, hub, out).read_text(encoding="utf-8")
    text = words(page)
    assert "Protocol prospective , seeds 2 , seasons 2025-26" in text
    assert "simulated" in text
    assert "<b>mine</b>, ED visits: capped" in text
    assert "wk inc" not in text
    assert "2025-26 is a development season" in text
    assert "the hub in development seasons" in text
    assert "2025-10-04: no data" in text
    assert re.search(r"not verified .* Admissions 0.800 0.900 \+0.100", text)
    assert "Peak size, 2025-26 WIS 0.700" in text
    assert f"Admissions {results.headline.native:.3f}" in text
    for score in (*results.by_season, *results.by_horizon, *results.by_month, *results.by_location):
        assert f"{score.native:.3f} {score.log:.3f}" in text
    assert re.search(r"by horizon .*? pairwise 0 \d ", text)
    assert text.index("November") < text.index("December")
    texas = re.search(r"<h3>Texas</h3>.*?</article>", page, re.S)[0]
    assert all(texas.count(f'class="{style}"') == 2 for style in ("ours-95", "other", "reported"))
    heights = [int(y) for d in re.findall(r'-95" d="([^"]*z)"', page) for y in re.findall(r",(-?\d+)", d)]
    assert 0 <= min(heights) < max(heights) <= 1000
    assert not re.search(r'<script|src=|url\(|href="[^#]|\bnan\b', page)


def test_places_are_ranked_by_their_mean_over_seasons():
    blank = dict.fromkeys(Score.model_fields) | {"target": "t", "offered": 1, "tasks": 1, "near_zero": ()}
    figures = {("a", "2024-25"): 0.5, ("a", "2025-26"): 1.5, ("b", "2025-26"): 0.9, ("c", "2025-26"): None}
    scores = [
        Score(**blank | {"group": g, "season": s, "native": value}) for (g, s), value in figures.items()
    ]
    (table,) = tables_of(scores, "location", {"a": "Alaska"})
    found = [(row.title, row.mean("native"), table.rank(row)) for row in table.rows]
    assert found == [("b", 0.9, 1), ("Alaska", 1, 2), ("c", None, None)]


def test_a_folder_with_no_backtest_is_refused(workspace):
    with pytest.raises(TapestryError, match="Run the backtest again"):
        write_backtest_page(workspace, workspace.hub("flusight"), workspace.root)
