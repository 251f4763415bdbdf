import io
from datetime import date

import numpy as np
import pandas as pd
import pytest
import scoringrules
from hypothesis import given
from hypothesis import strategies as st

from tapestry_ops.core.errors import UsageError
from tapestry_ops.scoring.frames import score

WEEKS = [date(2026, 1, 10), date(2026, 1, 17)]


def frames(levels=(0.25, 0.5, 0.75), target="cases", seed=0):
    rng = np.random.default_rng(seed)
    cells = [(target, week, place) for week in WEEKS for place in ("01", "72", "US")]
    data = pd.DataFrame(cells, columns=["target", "target_end_date", "location"])
    quantiles = np.sort(rng.gamma(2, 5, (len(data), len(levels))))
    forecast = data.merge(pd.DataFrame({"output_type": "quantile", "output_type_id": levels}), how="cross")
    return forecast.assign(value=quantiles.ravel()), data.assign(observation=rng.gamma(2, 5, len(data)))


@given(
    st.sets(st.integers(1, 99), min_size=1, max_size=9), st.sampled_from(["cases", "ED pct"]), st.integers(0)
)
def test_any_levels_in_any_order_agree_with_scoringrules(percents, target, seed):
    levels, offset = np.array(sorted(percents)) / 100, 0.1 if target == "ED pct" else 1
    forecast, data = frames(levels, target, seed)
    found = score(forecast.sample(frac=1, random_state=0), data).sort_values(["target_end_date", "location"])
    quantiles, truth = forecast.value.to_numpy().reshape(len(data), -1), data.observation.to_numpy()
    for scale, to in (("native", np.asarray), ("log", lambda x: np.log(offset + x))):
        expected = scoringrules.crps_quantile(to(truth), to(quantiles), levels)
        np.testing.assert_allclose(found[scale], expected, atol=1e-12)
    assert found.cover95.isna().all()


def test_frames_score_alike_however_they_were_read():
    forecast, data = (frame[frame.location != "US"] for frame in frames())
    expected, text = score(forecast, data), forecast.to_csv(index=False)
    for options in ({}, {"dtype": str}, {"dtype": "category"}, {"parse_dates": ["target_end_date"]}):
        pd.testing.assert_frame_equal(score(pd.read_csv(io.StringIO(text), **options), data), expected)


def test_only_sound_and_observed_quantile_tasks_are_scored(caplog):
    forecast, data = frames()
    others = [forecast[:1].assign(output_type="pmf"), forecast[:3].assign(target_end_date=None)]
    rows = pd.concat([forecast[1:], forecast[3:4], *others, forecast[6:7].assign(output_type_id=0.1)])
    assert score(rows, data[:-1]).observation.tolist() == data.observation[2:-1].tolist()
    assert "2 tasks are not scored" in caplog.text
    assert len(score(pd.concat(forecast.assign(model_id=name) for name in "ab"), data)) == 12


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f, d: (f, d.assign(target="case")), "no value for the forecast's targets, such as 'cases'"),
        (lambda f, d: (f.assign(location="Ohio"), d), "no value for the forecast's locations"),
        (lambda f, d: (f, d.rename(columns={"observation": "value"})), "no column observation"),
        (lambda f, d: (f, pd.concat([d, d.assign(observation=1)])), "two values for cases in 01"),
        (lambda f, d: (f.assign(output_type_id=100 * f.output_type_id), d), "Write 95% as 0.95"),
        (lambda f, d: (f.reset_index(), d), "such as a row number"),
        (lambda f, d: (f.assign(target_end_date="1/10/2026"), d), "not a date like"),
    ],
)
def test_a_mistake_is_an_error_and_not_an_empty_table(change, message):
    with pytest.raises(UsageError, match=message):
        score(*change(*frames()))
