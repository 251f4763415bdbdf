import json
import shutil
from dataclasses import replace
from datetime import date
from functools import cache

import hubdata
import numpy as np
import pandas as pd
import pytest

from tapestry_ops.core.choices import FLUSIGHT_ONLY, OUTPUTS
from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.forecast import Forecast, Prediction
from tapestry_ops.core.quantiles import LEVELS, quantiles_of, round_half_up
from tapestry_ops.core.signals import SIGNALS
from tapestry_ops.core.weeks import WEEK, deadline_on
from tapestry_ops.demo.simulation import simulate_hub
from tapestry_ops.engine.forecaster import Forecaster
from tapestry_ops.ensemble.spec import load_ensemble
from tapestry_ops.hub.submission import read_submission, write_submission
from tapestry_ops.outputs.table import lay_out
from tapestry_ops.prepare.corrections import Correction, Corrections
from tapestry_ops.snapshot.snapshot import Snapshot
from tapestry_ops.workspace.create import create_workspace
from tapestry_ops.workspace.fetch import fetch

PLACES = ("06", "36", "48", "56", "72", "US")
ADMISSIONS, ED = "wk inc flu hosp", "wk inc flu prop ed visits"
RATE, SIZE, WEEK_OF_PEAK = "wk flu hosp rate change", "peak inc flu hosp", "peak week inc flu hosp"
JANUARY, END = date(2026, 1, 10), date(2026, 5, 27)


@pytest.fixture(scope="module")
def inputs_of(tmp_path_factory):
    """A round's inputs from a small simulated hub that has Puerto Rico."""

    @cache
    def forecaster(disease, until):
        root = tmp_path_factory.mktemp(disease)
        simulated = simulate_hub(root / "hub", disease=disease, locations=PLACES, until=until)
        workspace = create_workspace(root, "Team", [simulated.path])
        workspace = replace(
            workspace, settings=workspace.settings.model_copy(update={"fluview": simulated.fluview})
        )
        fetch(workspace)
        ensemble = load_ensemble("demo").model_copy(update={"disease": disease, "puerto_rico": True})
        return Forecaster(workspace, *workspace.hubs.values(), ensemble)

    @cache
    def inputs(day=JANUARY, disease="flu", until=None):
        source = forecaster(disease, until or (END if disease == "flu" else JANUARY))
        evidence = replace(source.evidence, geography=source.evidence.geography.select(PLACES))
        return Snapshot.of_round(evidence, day)

    return inputs


def predict(inputs, growth=0.0):
    """Three members that take random walks, under quantiles that are wider and higher than their paths."""
    panel = inputs.screened.panel
    signals = tuple(SIGNALS[name] for name in panel.series)
    newest = np.moveaxis(panel.values[-8:], 0, -1)
    steps = np.random.default_rng(0).normal(growth, 0.15, (3, len(PLACES), 2, 4, 256)).cumsum(axis=-2)
    paths = np.fmax(newest[..., -1], [1, 0.001])[..., None, None] * np.exp(steps)
    quantiles = quantiles_of(paths).mean(axis=0) * np.linspace(0.9, 1.3, 23)
    quantiles[:, 0] = round_half_up(quantiles[:, 0])
    recipe = Prediction(quantiles_of(paths), paths, np.array([newest * 1.05] * 3))
    return Forecast(
        inputs.reference_date,
        PLACES,
        signals,
        quantiles,
        {"walk": recipe, "head": replace(recipe, paths=None)},
    )


def table(inputs, outputs=OUTPUTS, **how):
    return lay_out(predict(inputs, **how), inputs, outputs)


@cache
def everything(inputs):
    return table(inputs).rows


def grid(rows, target, kind):
    """`[location, horizon, id]`, with the horizons in order."""
    rows = rows[(rows.target == target) & (rows.output_type == kind)].sort_values(["location", "horizon"])
    return rows.value.to_numpy().reshape(rows.location.nunique(), rows.horizon.nunique(dropna=False), -1)


def with_config(inputs, folder, change):
    rules = shutil.copytree(inputs.rules, folder / "rules")
    path = rules / "hub-config" / "tasks.json"
    config = json.loads(path.read_text())
    change(config["rounds"][0]["model_tasks"])
    path.write_text(json.dumps(config))
    return inputs.altered(rules=rules)


@pytest.mark.parametrize(("disease", "samples"), [("flu", 100), ("covid", 200), ("rsv", 200)])
def test_each_hubs_file_passes_the_strict_checks_and_opens_in_hubdata(inputs_of, tmp_path, disease, samples):
    inputs = inputs_of(disease=disease)
    made = table(inputs, [o for o in OUTPUTS if disease == "flu" or o not in FLUSIGHT_ONLY])
    checks = write_submission(made.rows, tmp_path / f"model-output/a-b/{JANUARY}-a-b.csv", inputs.rules)
    assert {check.status for check in checks} == {"pass", "skipped"}
    assert not [note for note in made.notes if note.kind == "left out"]
    shutil.copytree(inputs.rules / "hub-config", tmp_path / "hub-config")
    rows = hubdata.connect_hub(tmp_path).to_table().to_pandas()
    assert rows.value.tolist() == made.rows.value.tolist()
    assert rows.target.nunique() == (5 if disease == "flu" else 2)
    assert set(rows.horizon.dropna()) == {-1, 0, 1, 2, 3}
    drawn = rows[rows.output_type == "sample"]
    assert drawn.groupby(["target", "location"]).output_type_id.nunique().tolist() == [samples] * 11
    assert drawn.output_type_id.nunique() == 11 * samples
    in_puerto_rico = set(rows.target[rows.location == "72"])
    assert in_puerto_rico == set(rows.target) - {f"wk inc {disease} prop ed visits"}


def test_no_output_depends_on_the_others_and_a_rerun_is_identical(inputs_of):
    whole = everything(inputs_of()).astype(str)
    parts = [table(inputs_of(), ["admissions", "ed", extra]).rows.astype(str) for extra in OUTPUTS[2:]]
    plain = table(inputs_of(), OUTPUTS[:2]).rows.astype(str)
    assert all(len(plain.merge(part)) == len(plain) < len(part) for part in parts)
    assert set(pd.concat(parts).itertuples(index=False)) == set(whole.itertuples(index=False))


def test_samples_are_the_members_paths_on_the_submitted_quantiles(inputs_of):
    prediction = predict(inputs_of())
    prediction.quantiles[[0, PLACES.index("72")], 1, :, -4:] = 0.4
    made = lay_out(prediction, inputs_of(), ["admissions", "ed", "samples"])
    assert f"California, {ED}: capped quantiles of up to 0.4" in [note.text for note in made.notes]
    assert not any(note.location == "72" for note in made.notes), "its ED is not in the file"
    assert grid(made.rows, ED, "sample").max() == 0.25
    for target in (ADMISSIONS, ED):
        samples, quantiles = grid(made.rows, target, "sample"), grid(made.rows, target, "quantile")
        assert ((samples[:, :, None] < quantiles[..., None]).mean(-1) <= LEVELS + 0.011).all()
        assert ((samples[:, :, None] <= quantiles[..., None]).mean(-1) >= LEVELS - 0.011).all()
    own = prediction.recipes["walk"].paths[0, -1, 0, :, :33]
    submitted = grid(made.rows, ADMISSIONS, "sample")[-1, :, :33]
    assert (np.diff(np.take_along_axis(submitted, own.argsort(), -1)) >= 0).all()


@pytest.mark.parametrize(
    ("day", "growth"),
    [
        (date(2025, 10, 11), 0.1),
        (JANUARY, 0.2),
        (JANUARY, -0.3),
        (date(2026, 4, 4), -0.2),
        (date(2026, 5, 30), 0),
    ],
)
def test_the_outputs_of_a_file_tell_one_story(inputs_of, tmp_path, day, growth):
    inputs = inputs_of(day)
    rows = table(inputs, growth=growth).rows
    write_submission(rows, tmp_path / f"a-b/{day}-a-b.csv", inputs.rules)
    weekly, sizes = grid(rows, ADMISSIONS, "quantile"), grid(rows, SIZE, "quantile")
    chances = grid(rows, WEEK_OF_PEAK, "pmf")[:, 0]
    weeks = [date.fromisoformat(text) for text in rows.output_type_id[rows.target == WEEK_OF_PEAK].unique()]
    assert len(weeks) == 34
    assert (chances > 0).all()
    assert (sizes >= weekly[:, [day + horizon * WEEK in weeks for horizon in range(-1, 4)]]).all()

    seen = inputs.screened.panel.between(weeks[0], weeks[-1])[ADMISSIONS].T
    so_far = np.nan_to_num(seen).max(axis=1)
    assert (sizes[:, 0, 11] >= 0.97 * so_far).all()
    assert (chances[seen < so_far[:, None] / 2] < 0.01).all()
    if day > date(2026, 4, 1):
        assert sizes[-1, 0, 11] == pytest.approx(so_far[-1], rel=0.06)
        assert chances[-1, seen[-1] > 0.9 * so_far[-1]].sum() > 0.95

    samples = grid(rows, ADMISSIONS, "sample")[-1]
    threshold = np.array([0.3, 0.5, 0.7, 1]) * inputs.populations[-1] / 100_000
    rising = (samples - weekly[-1, 0, 11] >= threshold[:, None]).mean(axis=-1)
    assert grid(rows, RATE, "pmf")[-1, :, 3:].sum(axis=-1) == pytest.approx(rising, abs=0.07)


def test_horizon_minus_one_is_the_nowcast_with_a_spread(inputs_of):
    newest = grid(table(inputs_of(), ["admissions", "horizon-minus-one"]).rows, ADMISSIONS, "quantile")[:, 0]
    assert newest[:, 11] == pytest.approx(1.05 * inputs_of().screened.panel[ADMISSIONS][-1], rel=0.02, abs=1)
    assert ((newest[:, 1] < newest[:, 11]) & (newest[:, 11] < newest[:, 21])).all()


def test_nothing_published_after_the_deadline_is_used(inputs_of):
    on_the_day = inputs_of(until=date(2026, 1, 7))
    pd.testing.assert_frame_equal(table(on_the_day).rows, everything(inputs_of()))


def test_a_round_whose_newest_week_is_missing_still_has_every_output(inputs_of, tmp_path):
    inputs = inputs_of()
    prediction = predict(inputs)
    prediction.recipes["walk"].nowcasts[..., -1] = np.nan
    rows = lay_out(prediction, inputs, OUTPUTS).rows
    write_submission(rows, tmp_path / f"a-b/{JANUARY}-a-b.csv", inputs.rules)
    late, usual = (grid(r, ADMISSIONS, "quantile")[-1, 0] for r in (rows, everything(inputs)))
    assert len(rows) == len(everything(inputs))
    assert late[16] - late[6] > usual[16] - usual[6]


def test_withheld_admissions_are_left_out_of_all_that_is_made_from_them(inputs_of):
    entry = Correction(deadline_on(date(2026, 1, 6)), "withhold", "48", (ADMISSIONS,), JANUARY)
    rows = table(inputs_of().altered(corrections=Corrections((entry,)))).rows
    assert set(rows.target[rows.location == "48"]) == {ED}


def test_only_what_the_rounds_configuration_has_is_written(inputs_of, tmp_path):
    def change(tasks):
        del tasks[0]["output_type"]["sample"], tasks[2]
        tasks[0]["task_ids"]["horizon"]["optional"].remove(-1)
        tasks[-1]["output_type"]["pmf"]["output_type_id"]["required"] = ["2025-01-04", "2025-01-11"]

    inputs = with_config(inputs_of(), tmp_path, change)
    made = table(inputs)
    write_submission(made.rows, tmp_path / f"a-b/{JANUARY}-a-b.csv", inputs.rules)
    lowest = made.rows.groupby(["target", "output_type"]).horizon.min().to_dict()
    assert lowest == {(ADMISSIONS, "quantile"): 0, (ED, "quantile"): -1, (ED, "sample"): 0}
    left_out = [note.text.split(":")[0] for note in made.notes if note.kind == "left out"]
    assert left_out == [
        f"left out horizon -1 of {ADMISSIONS}",
        "left out samples",
        "left out rate-change",
        "left out peak-size, peak-week",
    ]


def test_rate_change_is_left_out_of_seasons_that_defined_it_otherwise(inputs_of, tmp_path):
    day = date(2024, 1, 13)
    inputs = with_config(
        inputs_of(),
        tmp_path,
        lambda tasks: tasks[2]["task_ids"]["reference_date"]["optional"].append(str(day)),
    )
    with pytest.raises(TapestryError, match="defined it otherwise"):
        table(inputs.altered(reference_date=day, reported=inputs.reported), ["rate-change"])


def test_a_forecast_with_no_paths_keeps_its_quantiles_and_says_what_it_lacks(inputs_of):
    made = lay_out(replace(predict(inputs_of()), recipes={}), inputs_of(), OUTPUTS)
    plain = made.rows[made.rows.horizon >= 0].reset_index(drop=True)
    pd.testing.assert_frame_equal(plain, table(inputs_of(), ["admissions", "ed"]).rows)
    assert made.rows.horizon.min() == -1
    assert made.notes[0].text.startswith("left out samples, rate-change, peak-size, peak-week: they are made")


def test_samples_of_no_signal_are_refused_with_the_reason(inputs_of):
    with pytest.raises(TapestryError, match="neither admissions nor ed"):
        table(inputs_of(), ["samples"])


def test_forecast_writes_every_output_of_a_fitted_ensemble_byte_for_byte(workspace, cli):
    settings = workspace.root / "tapestry.toml"
    settings.write_text(settings.read_text().replace('["admissions", "ed"]', json.dumps(OUTPUTS)))
    for out in ("first", "second"):
        assert cli("forecast", "--date", JANUARY, "--out", out)[0] == 0
    first, second = sorted(workspace.root.glob("*/model-output/Demo-Small/*.csv"))
    assert first.read_bytes() == second.read_bytes()
    assert set(read_submission(first).target) == {ADMISSIONS, ED, RATE, SIZE, WEEK_OF_PEAK}


def test_a_forecast_wholly_above_the_cap_keeps_some_width(inputs_of):
    prediction = predict(inputs_of())
    prediction.quantiles[0, 1] = 0.4
    rows = lay_out(prediction, inputs_of(), ["ed"]).rows
    assert sorted(set(rows.value[rows.location == PLACES[0]])) == [0.2499, 0.25]


def test_far_tails_at_the_cap_share_one_note_that_singles_out_no_place(inputs_of):
    prediction = predict(inputs_of())
    prediction.quantiles[:, 1, :, -3:] = 0.4
    made = lay_out(prediction, inputs_of(), ["ed"])
    assert made.rows.value.max() == 0.25
    assert [(note.kind, note.text, note.location) for note in made.notes] == [
        ("model", f"{ED}: capped quantiles above 90% in 5 locations", None)
    ]


@pytest.mark.parametrize("weeks", [4, 9, 20, 60])
def test_the_places_that_go_on_reporting_are_forecast_when_most_have_stopped(inputs_of, weeks):
    values = inputs_of().reported.values.copy()
    values[-weeks:, 1:-1] = np.nan
    inputs = inputs_of().altered(reported=inputs_of().reported.with_values(values))
    assert inputs.newest_week == inputs.last_week
    assert not inputs.late
    assert not [flag for flag in inputs.screened.flags if flag.kind == "late"]
    made = lay_out(predict(inputs_of()), inputs, OUTPUTS)
    assert set(made.rows.location) == {"06", "US"}
    assert any(note.text.startswith("left out 4 locations") and "Texas" in note.text for note in made.notes)


@pytest.mark.parametrize(("weeks", "stopped"), [(3, slice(1, -1)), (6, slice(1, None))])
def test_a_short_silence_or_a_lone_reporter_is_a_late_release(inputs_of, weeks, stopped):
    values = inputs_of().reported.values.copy()
    values[-weeks:, stopped] = np.nan
    inputs = inputs_of().altered(reported=inputs_of().reported.with_values(values))
    assert inputs.newest_week == inputs.last_week - weeks * WEEK
    assert not inputs.silent
