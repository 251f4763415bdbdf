import re

import pytest

from tapestry_ops.backtest.results import SCORES
from tapestry_ops.backtest.run import Backtest
from tapestry_ops.core.errors import TapestryError
from tapestry_ops.report.backtest_page import write_backtest_page
from tapestry_ops.workspace.models import find_ensemble


def test_the_page_shows_the_scores_with_their_protocol_seeds_and_seasons(workspace, words):
    out, hub = workspace.root / "out", workspace.hub("flusight")
    results = Backtest(workspace, find_ensemble(workspace, "tiny"), seasons=[2025], seeds=[2]).run(out)
    (out / SCORES).write_text(results.model_copy(update={"notes": ("<b>mine</b>",)}).model_dump_json())
    page = write_backtest_page(workspace, hub, out).read_text(encoding="utf-8")
    text = words(page)
    assert "Protocol prospective , seeds 2 , seasons 2025-26" in text
    assert "simulated" in text
    assert "<b>mine</b>" in text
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
