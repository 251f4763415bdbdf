import json
import re

import pytest

from tapestry_ops.backtest.results import SCORES
from tapestry_ops.backtest.run import Backtest
from tapestry_ops.core.errors import TapestryError
from tapestry_ops.report.backtest_page import write_backtest_page
from tapestry_ops.workspace.models import find_ensemble

RARE_PARTS = {
    "notes": ["<b>mine</b>"],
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
        {"target": "peak", "season": "2025-26", "metric": "WIS", "offered": 9, "tasks": 8}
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
    assert "<b>mine</b>" in text
    assert "2025-10-04: no data" in text
    assert re.search(r"not verified .* Admissions 0.800 0.900 \+0.100", text)
    assert "peak, 2025-26 WIS 0.700" in text
    assert f"Admissions {results.headline.native:.3f}" in text
    for score in (*results.by_season, *results.by_horizon, *results.by_month, *results.by_location):
        assert f"{score.native:.3f} {score.log:.3f}" in text
    assert text.index("November") < text.index("December")
    texas = re.search(r"<h3>Texas</h3>.*?</article>", page, re.S)[0]
    assert all(texas.count(f'class="{style}"') == 2 for style in ("ours-95", "other", "reported"))
    assert not re.search(r'<script|src=|url\(|href="[^#]|\bnan\b', page)


def test_a_folder_with_no_backtest_is_refused(workspace):
    with pytest.raises(TapestryError, match="Run the backtest again"):
        write_backtest_page(workspace, workspace.hub("flusight"), workspace.root)
