import json

import numpy as np
import pandas as pd
import pytest

import tapestry_ops as ops
from tapestry_ops.hub.repository import LOCATIONS_FILE, TASKS
from tests.hub.toy_hub import ToyHub, tasks

QUICK = (
    'disease = "any"\ncombine = "skill"\nseeds = [1]\n[recipes.a]\nkind = "shape"\nsteps = 150\nwidth = 16\n'
)
NO_OLD_SEASONS = "corpus = { old_flu = 0, ili = 0 }"


@pytest.mark.slow
def test_a_hub_of_rates_with_no_list_of_places_is_forecast_whatever_its_unit(tmp_path, monkeypatch, cli):
    config, places = json.loads(tasks()), ["north", "south", "east"]
    task, weekly = config["rounds"][0]["model_tasks"][0], {"is_step_ahead": True, "time_unit": "week"}
    task["task_ids"] |= {
        "target": {"optional": ["ILI incidence"]},
        "location": {"optional": places},
        "horizon": {"optional": [0, 1, 2, 3]},
        "target_end_date": task["task_ids"]["reference_date"],
    }
    quantile = {"output_type_id": {"required": [0.1, 0.5, 0.9]}, "value": {"type": "double", "minimum": 0}}
    task["output_type"] = {"quantile": quantile}
    named = {"target_id": "ILI incidence", "target_keys": {"target": "ILI incidence"}}
    task["target_metadata"] = [named | weekly | {"target_units": "cases per 100,000"}]
    days = pd.date_range(end="2026-01-03", periods=70, freq="7D")
    rows = pd.MultiIndex.from_product([places, days], names=["location", "target_end_date"]).to_frame()
    rates = np.outer([20, 30, 40], np.exp(np.cos(2 * np.pi * np.arange(-70, 0) / 52))).ravel().round(1)

    medians = []
    for factor in (1, 100):
        (folder := tmp_path / str(factor) / "ensembles").mkdir(parents=True)
        (folder / "quick.toml").write_text(QUICK + NO_OLD_SEASONS)
        monkeypatch.chdir(folder.parent)
        hub, data = ToyHub(folder.parent), rows.assign(target="ILI incidence", observation=factor * rates)
        (hub.path / LOCATIONS_FILE).unlink()
        hub.commit("2025-10-01 12:00", {TASKS: json.dumps(config)})
        hub.commit("2026-01-07 12:00", {"target-data/time-series.csv": data.to_csv(index=False)})
        assert cli("init", "--team", "T", "--hub", hub.path)[0] == cli("fetch")[0] == 0
        assert cli("forecast", "--date", "2026-01-07", "--ensemble", "quick")[0] == 0
        made = ops.open_workspace().forecast("2026-01-07", "quick").to_frame()
        made = made[(made.horizon == 0) & (made.output_type_id.astype(float) == 0.5)]
        medians.append(made.set_index("location").value[places].to_numpy() / factor)
    assert medians[0] == pytest.approx(rates[69::70], rel=0.2)
    assert medians[1] == pytest.approx(medians[0], rel=0.01)
