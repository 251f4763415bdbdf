from datetime import date

import numpy as np
import pandas as pd
import pytest

import tapestry_ops as ops
from tapestry_ops.ensemble.spec import load_ensemble
from tapestry_ops.hub.submission import COLUMNS
from tapestry_ops.localities import network
from tapestry_ops.localities.steps import Steps
from tapestry_ops.localities.views import calendar_shift

DAYS = pd.date_range(end="2026-01-03", periods=70, freq="7D")
WAVE = np.exp(1.5 * np.cos(2 * np.pi * (np.arange(-70, 0) - 3) / 52))


@pytest.fixture(scope="session")
def _cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(autouse=True)
def _small_network(monkeypatch, _cache, tmp_path):
    ensemble = load_ensemble("system4")
    recipes = {"parent": ensemble.recipes["parent"].model_copy(update={"steps": 150, "width": 16})}
    small = ensemble.model_copy(update={"seeds": (1,), "recipes": recipes})
    monkeypatch.setattr(network, "load_ensemble", lambda name: small)
    monkeypatch.setattr(network, "user_cache_path", lambda name: _cache)
    monkeypatch.chdir(tmp_path)


def table(sizes=(0.5, 3, 40, 900), seed=0):
    counts = np.random.default_rng(seed).poisson(np.outer(sizes, WAVE))
    index = pd.MultiIndex.from_product([[f"Town {size}" for size in sizes], DAYS], names=["location", "date"])
    return pd.DataFrame({"value": counts.ravel()}, index).reset_index()


def test_the_command_needs_no_workspace_and_says_what_it_lacks(cli, words, tmp_path, _cache):
    rows = table().replace({"location": {"Town 3": "=1+1 <script>"}})
    rows.assign(value=rows.value.mask(rows.value.between(1, 4), -1), state="OH").replace(-1, "<5").to_csv(
        "a.csv"
    )
    status, out, err = cli("local", "a.csv")
    assert (status, out.split()) == (0, ["a-forecast/forecast.csv", "a-forecast/forecast.html"])
    assert "No state's forecast is used" in err and "TAPESTRY_FLUVIEW" in err

    written, page = pd.read_csv("a-forecast/forecast.csv"), (tmp_path / out.split()[1]).read_text()
    assert tuple(written.columns) == tuple(COLUMNS) and written.value.dtype == int
    assert set(written.location) == {"Town 0.5", "'=1+1 <script>", "Town 40", "Town 900"}
    assert sorted(set(written.target_end_date)) == [f"2026-01-{day}" for day in (10, 17, 24, 31)]
    quantiles = written.value.to_numpy().reshape(4, 4, 23)
    assert (np.diff(quantiles) >= 0).all() and (quantiles[..., -2] > quantiles[..., 1]).all()
    assert quantiles[-1, 0, 11] == pytest.approx(900 * WAVE[-1], rel=0.25)
    assert "<script>" not in page and "revised values" in words(page) and "In a replay" in words(page)

    (member,) = _cache.rglob("*.safetensors")
    fitted = member.stat().st_mtime_ns
    assert cli("local", "a-forecast/forecast.csv", "--out", "a-forecast")[0] == 2
    assert (cli("local", "a.csv")[0], member.stat().st_mtime_ns) == (0, fitted)


@pytest.mark.parametrize("factor", [1000, 1e-6, np.pi])
def test_the_forecast_scales_with_the_values(factor):
    rates = table().assign(value=lambda rows: (rows.value / 3.7).round(1))
    first, second = (ops.local(rates.assign(value=rates.value * each)).quantiles for each in (1, factor))
    assert second == pytest.approx(first * factor, rel=1e-4, abs=0.5 * (factor == 1000))


def test_no_forecast_sees_a_later_week_and_the_replay_is_those_forecasts():
    rows = table()
    wild = rows.assign(value=rows.value.where(rows.date < "2025-12-13", 9999))
    then, cut = ops.local(wild, "2025-12-10"), ops.local(rows[rows.date < "2025-12-13"])
    assert then.to_frame().equals(cut.to_frame())
    assert ops.local(rows).replay.medians[-4] == pytest.approx(cut.quantiles[..., 11], rel=0.03)


def test_late_and_falsely_zero_places_are_forecast_wider_and_silent_ones_left_out():
    rows = table((200, 201, 202, 203, 204))
    whole, newest = ops.local(rows), rows.date == DAYS[-1]
    rows.loc[newest & (rows.location == "Town 201"), "value"] = 0
    gone = (newest & (rows.location == "Town 200")) | ((rows.location == "Town 204") & (rows.date > DAYS[-6]))
    forecast = ops.local(rows[~gone])
    before, after = whole.quantiles[:2, 0], forecast.quantiles[:2, 0]
    assert after[:, 11] == pytest.approx(before[:, 11], rel=0.15)
    assert (np.ptp(after, axis=1) > 1.2 * np.ptp(before, axis=1)).all()
    assert "Town 204" not in set(forecast.to_frame().location)
    assert [note.rpartition(": ")[2] for note in forecast.notes[:2]] == ["Town 204.", "Town 201."]


@pytest.mark.parametrize("seed", range(8))
def test_any_short_gappy_small_file_gets_a_sound_forecast(seed, tmp_path):
    rng = np.random.default_rng(seed)
    rows = table(tuple(rng.choice([0, 0.05, 0.4, 1], rng.integers(1, 4), replace=False)), seed)
    rows = rows[rows.date >= DAYS[-8 - 3 * seed]]
    rows = rows.drop(rng.choice(rows.index, seed, replace=False))
    quantiles = ops.local(rows, out=tmp_path).quantiles
    assert (quantiles >= 0).all() and (np.diff(quantiles) >= 0).all() and quantiles[..., 11].max() < 15


def test_a_place_that_reports_now_and_then_is_forecast():
    rows = table((40,))
    rows = rows[rows.date.isin(DAYS[[-24, -23, -18, -17, -12, -7, -2, -1]])]
    assert ops.local(rows).quantiles[0, 0, 11] == pytest.approx(rows.value.iloc[-1], rel=0.4)


def test_one_low_week_among_small_counts_is_not_taken_at_its_word():
    steps = Steps.of(np.array([[6, 600]] * 12 + [[2, 200]], float), is_count=True)
    small, large = steps.smoothed().filled[-1] * steps.size
    assert 3.5 < small < 5 and large < 215
    assert "smooth" in ops.local(table((1, 2))).weights and "smooth" not in ops.local(table((90,))).weights


def test_too_little_history_is_refused_before_any_fit(monkeypatch):
    monkeypatch.setattr(network, "load_ensemble", None)
    with pytest.raises(ops.TapestryError, match=r"too little history .* needs 8 reports .* fullest has 7"):
        ops.local(table().query("date >= '2025-11-22'"))


def test_the_calendar_is_that_of_the_files_own_hemisphere():
    def shift(values):
        return calendar_shift(Steps.of(values[:, None]), date(2026, 1, 3))

    assert [shift(each) for each in (WAVE, 1 / WAVE, WAVE**0, WAVE[-30:])] == [0, 183, None, None]


def test_in_a_workspace_places_with_a_state_follow_it(workspace):
    data = ops.open_workspace().data().query("target == 'wk inc flu prop ed visits' and location == '39'")
    rows = pd.DataFrame({"date": data.target_end_date, "location": "Dayton", "value": 80 * data.observation})
    both = pd.concat([rows.assign(state="Ohio"), rows.assign(location="Leeds")])
    forecast = ops.local(both, "2026-01-07")
    assert forecast.weights["state"] > 0.02 and not any("No state's" in note for note in forecast.notes)
    dayton, leeds = forecast.quantiles[:, 0, 11]
    assert dayton != leeds and dayton == pytest.approx(leeds, rel=0.2)
