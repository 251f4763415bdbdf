"""System4, shrunk, from the command to the file."""

from datetime import date

import numpy as np
import pytest

from tapestry_ops.backtest.stress import STRESSES
from tapestry_ops.core.choices import OUTPUTS
from tapestry_ops.core.quantiles import MEDIAN
from tapestry_ops.engine.forecaster import Forecaster
from tapestry_ops.workspace.models import find_ensemble

SMALL = 'extends = "system4"\nseeds = [1]\n' + "".join(
    f"[recipes.{name}]\nsteps = 40\nwidth = 8\n" for name in ("seasonal", "general", "steady")
)


def test_every_output_and_puerto_rico_even_with_admissions_a_week_late(workspace):
    (workspace.ensembles / "small.toml").write_text(SMALL)
    forecaster = Forecaster(workspace, workspace.hub("flusight"), find_ensemble(workspace, "small"))
    snapshot = forecaster.snapshot(date(2026, 1, 10))
    late = STRESSES["newest-week"].alter(snapshot)
    assert np.isnan(late.panel.values[-1, :, 0]).all() and np.median(late.screened.widening) == 1

    usual, delayed = (forecaster.forecast(each, OUTPUTS) for each in (snapshot, late))
    for forecast in (usual, delayed):
        rows = forecast.to_frame()
        assert not [note for note in forecast.notes if note.kind == "left out"]
        assert rows.target.nunique() == 5 and "72" in set(rows.location) and rows.value.notna().all()
        assert set(forecast.recent_scores) == {"seasonal", "general", "steady", "trend"}
    assert delayed.quantiles[-1, 0, 0, MEDIAN] == pytest.approx(usual.quantiles[-1, 0, 0, MEDIAN], rel=0.25)
