import shutil
from datetime import date

import numpy as np
import pandas as pd
import pytest

from tapestry_ops.backtest.other_targets import ranked_probability_score, score_other_targets
from tapestry_ops.core.locations import US
from tapestry_ops.core.quantiles import LEVELS
from tapestry_ops.core.weeks import WEEK, weeks_between
from tapestry_ops.demo.simulation import simulate_hub
from tapestry_ops.demo.simulation.config import POPULATION_OF
from tapestry_ops.hub.repository import FLU_ADMISSIONS, HubRepository
from tapestry_ops.outputs.rate_change import CATEGORIES

DAY = date(2025, 1, 11)
WEEKS = weeks_between(date(2024, 10, 12), date(2025, 5, 31))
PLACES = ("06", "48", US)
RATE, SIZE, WEEK_OF_PEAK = "wk flu hosp rate change", "peak inc flu hosp", "peak week inc flu hosp"


def test_the_ranked_probability_score_on_small_cases():
    forecasts = np.array([[0, 1, 0], [1, 0, 0], [0.2, 0.5, 0.3], [0.2, 0.5, 0.3]])
    scores = ranked_probability_score(forecasts, np.array([1, 2, 1, np.nan]))
    assert scores == pytest.approx([0, 2, 0.2**2 + 0.3**2, np.nan], nan_ok=True)


def write(folder, misses):
    """Point forecasts that are off by `misses[location]` categories, hundreds of admissions or weeks."""
    rows = []
    for code, miss in misses.items():
        rows += [(RATE, 0, code, "pmf", name, i == 4 - miss) for i, name in enumerate(CATEGORIES)]
        rows += [
            (SIZE, None, code, "quantile", level, POPULATION_OF[code] // 1000 + 100 * miss)
            for level in LEVELS
        ]
        rows += [(WEEK_OF_PEAK, None, code, "pmf", week, week == DAY + miss * WEEK) for week in WEEKS]
    table = pd.DataFrame(
        rows, columns=["target", "horizon", "location", "output_type", "output_type_id", "value"]
    )
    folder.mkdir(exist_ok=True)
    table.astype({"horizon": "Int64", "value": float}).to_csv(
        folder / f"{DAY}-{folder.name}.csv", index=False
    )
    return folder


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """Admissions jump for the week of DAY alone, but in Texas again later. A year before, a week earlier."""
    root = tmp_path_factory.mktemp("hub")
    hub = simulate_hub(root / "hub", locations=PLACES, until=date(2025, 10, 1)).path
    rows = [
        (week, code, POPULATION_OF[code] // (1000 if is_peak else 100_000))
        for code in PLACES
        for week in weeks_between(date(2023, 8, 5), date(2025, 9, 27))
        for is_peak in [week in (DAY, DAY - 53 * WEEK) or (code, week) == ("48", DAY + 9 * WEEK)]
    ]
    pd.DataFrame(rows, columns=["date", "location", "value"]).to_csv(hub / FLU_ADMISSIONS, index=False)
    ensemble = hub / "model-output" / "FluSight-ensemble"
    shutil.rmtree(ensemble)
    write(ensemble, dict.fromkeys(PLACES, 2))
    return HubRepository(str(hub), root / "cache", offline=True)


def test_scores_weigh_states_and_nation_and_skip_a_tied_peak_week(repository, tmp_path):
    scores = score_other_targets(repository, write(tmp_path / "a-b", {"06": 1, "48": 4, US: 3}))
    assert [(s.target, s.season, s.metric, s.offered, s.tasks) for s in scores] == [
        (SIZE, "2024-25", "WIS", 3, 3),
        (WEEK_OF_PEAK, "2024-25", "RPS", 2, 2),
        (RATE, "2024-25", "RPS", 3, 3),
    ]
    both, california = 0.8 * (1 / 2 + 4 / 2) / 2 + 0.2 * 3 / 2, 0.8 * 1 / 2 + 0.2 * 3 / 2
    assert [score.relative for score in scores] == pytest.approx([both, california, both])
    # The earlier season peaked one week sooner in its season, so its frequencies miss by one.
    assert scores[1].relative_to_frequencies == pytest.approx(0.8 * 1 + 0.2 * 3)


def test_tasks_that_were_not_forecast_are_counted_and_not_scored(repository, tmp_path):
    scores = score_other_targets(repository, write(tmp_path / "a-b", {"06": 1}))
    assert [(s.offered, s.tasks, s.relative) for s in scores] == [
        (3, 1, pytest.approx(0.5)),
        (2, 1, 0.5),
        (3, 1, 0.5),
    ]
    assert score_other_targets(repository, tmp_path / "none") == []


def test_the_real_hubs_ensemble_scores_one_and_beats_the_frequencies(real_hubs, tmp_path):
    source = real_hubs["flusight"] / "model-output" / "FluSight-ensemble"
    for day in ("2024-12-21", "2025-03-01"):
        shutil.copy(source / f"{day}-FluSight-ensemble.parquet", tmp_path)
    scores = score_other_targets(
        HubRepository(str(real_hubs["flusight"]), tmp_path / "cache", True), tmp_path
    )
    assert [score.relative for score in scores] == pytest.approx([1, 1, 1])
    assert (scores[2].offered, scores[2].tasks) == (27 * 52 * 4, 2 * 52 * 4)
    assert all(score.relative_to_frequencies < 1 for score in scores)
