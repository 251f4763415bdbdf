import shutil
import subprocess
import sys
import time
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest
import time_machine

from tapestry_ops.backtest.artificial import error_source, with_reports
from tapestry_ops.backtest.comparison import Stored
from tapestry_ops.backtest.gate import Gate
from tapestry_ops.backtest.results import read_results
from tapestry_ops.backtest.run import Backtest
from tapestry_ops.backtest.scores import Headline
from tapestry_ops.backtest.stress import STRESSES
from tapestry_ops.backtest.tasks import Tasks
from tapestry_ops.core.locations import LOCATIONS
from tapestry_ops.core.weeks import WEEK, deadline_on, usual_deadline
from tapestry_ops.data.archive import Archive
from tapestry_ops.data.release import Release
from tapestry_ops.engine.forecaster import Forecaster
from tapestry_ops.workspace.models import find_ensemble, models_of
from tapestry_ops.workspace.promotions import read_switches
from tapestry_ops.workspace.workspace import Workspace

ROUNDS = (date(2025, 1, 11), date(2025, 12, 6), date(2025, 12, 13))
MONDAY = deadline_on(date(2026, 1, 5))
GOOD = """
seeds = [1]
backtest_seeds = [1, 2, 3, 4, 5]

[recipes.B]
network = { head = "quantile", width = 8 }
training = { epochs = 3, rate = 0.01, patience = 0 }
histories.kind = "fresh-raw"
nowcaster.signals = []
"""
POOR = 'extends = "good"\n[recipes.B]\ntraining = { epochs = 1, rate = 0.000001 }\n'


@pytest.fixture(scope="module")
def _backtested(_prepared, tmp_path_factory):
    """Three rounds to score. The model has `poor`, and both ensembles have full backtests."""
    root = shutil.copytree(_prepared, tmp_path_factory.mktemp("backtested") / "workspace", symlinks=True)
    for path in root.glob("simulated/hub/model-output/*/*"):
        if date.fromisoformat(path.name[:10]) not in ROUNDS:
            path.unlink()
    settings = root / "tapestry.toml"
    settings.write_text("workers = 1\n" + settings.read_text().replace('"tiny"', '"poor"'))
    (root / "ensembles/good.toml").write_text(GOOD)
    (root / "ensembles/poor.toml").write_text(POOR)
    workspace = Workspace.open(root)
    for name in ("good", "poor"):
        Backtest(workspace, find_ensemble(workspace, name)).run()
    return root


@pytest.fixture
def workspace(_backtested, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(_backtested, tmp_path / "workspace", symlinks=True))
    return Workspace.open()


def backtest(workspace, name="good", **options):
    return Backtest(workspace, find_ensemble(workspace, name), **options)


def serving(day):
    workspace = Workspace.open()
    return models_of(workspace, workspace.hub("flusight"), day)[0].ensemble


def test_a_backtest_writes_what_forecast_writes(workspace, cli):
    status, out, err = cli("backtest", "tiny", "--seeds", 2, "--season", "2025-26", "--out", "out")
    assert status == 0, err
    assert "tiny, protocol prospective, seeds 1, 2, seasons 2025-26" in out
    path = cli("forecast", "--ensemble", "tiny", "--date", ROUNDS[1])[1].strip()
    files = sorted((workspace.root / "out/forecasts").iterdir())
    assert len(files) == 2 and files[0].read_bytes() == (workspace.root / path).read_bytes()
    results = read_results(workspace.root / "out")
    assert Headline.of(backtest(workspace, "tiny", seasons=[2025], seeds=[1, 2]).scores()) == results.headline
    assert [len(v) for v in (results.by_recipe, results.without_recipe, results.by_seed)] == [2, 2, 2]
    alone, without = results.by_recipe[0].headline, results.without_recipe
    assert abs(without[1].headline.native - alone.native) < abs(without[0].headline.native - alone.native)
    newest, older = (row for row in results.nowcast if "hosp" in row.target and row.age in (0, 7))
    assert newest.nowcast != newest.reported > older.reported == older.nowcast
    assert list((workspace.root / "out").glob("*.html"))


def test_a_backtest_loads_each_series_once_for_the_truth_and_once_for_its_rounds(workspace, monkeypatch):
    loaded, history = [], Archive.history
    monkeypatch.setattr(
        Archive, "history", lambda self, series: loaded.extend(series) or history(self, series)
    )
    backtest(workspace, "tiny", seasons=[2025], seeds=[1]).run(rank=False)
    assert max(map(loaded.count, loaded)) == 2


def test_a_new_mixture_of_fitted_recipes_neither_trains_nor_predicts(workspace, monkeypatch):
    poor = find_ensemble(workspace, "poor")
    recipes = {"one": poor.recipes["B"], "two": find_ensemble(workspace, "good").recipes["B"]}
    monkeypatch.setattr("tapestry_ops.members.neural.member.predict", None)
    monkeypatch.setattr(
        "tapestry_ops.engine.forecaster.run_jobs", lambda jobs, compute: jobs and pytest.fail("it trained")
    )
    mixed = Backtest(workspace, poor.model_copy(update={"name": "mixed", "recipes": recipes})).run(rank=False)
    good = read_results(backtest(workspace).folder).headline
    assert dict(mixed.without_recipe[0].headline) == pytest.approx(dict(good), abs=1e-5)


def test_a_rerun_mends_damage_and_removes_only_its_own_old_files(workspace):
    out = backtest(workspace).folder
    first, second, third = sorted((out / "forecasts").iterdir())
    expected = second.read_bytes(), third.read_bytes()
    second.write_text("cut sh")
    third.unlink()
    (out / "forecasts/mine.csv").write_text("notes")
    for path in workspace.cache.glob("backtest/*/*"):
        path.write_bytes(path.read_bytes()[:100])
    backtest(workspace, seasons=[2025]).run(out)
    assert (second.read_bytes(), third.read_bytes()) == expected
    assert not first.exists() and (out / "forecasts/mine.csv").exists()


def release_of(panel, info, factor):
    values = (panel[info.series] * factor).round(0 if "hosp" in info.series else 4)
    table = pd.DataFrame({"week": np.repeat(panel.weeks, len(LOCATIONS)), "value": values.ravel()})
    table["location"] = np.tile(LOCATIONS, len(values))
    return Release(info.series, info.source, info.published, info.label, table)


def rebuilt(workspace, folder, change):
    """The workspace with a new archive and nothing fitted. `change` returns a release's factor, or None."""
    history, releases = workspace.archive.history(["wk inc flu hosp", "wk inc flu prop ed visits"]), []
    for info in history.releases():
        if (factor := change(info)) is not None:
            panel = history.as_of(info.published, info.first_week, info.last_week, LOCATIONS)
            releases.append(release_of(panel, info, factor))
    assert not Archive(folder / "archive").add(releases).quarantined
    return replace(workspace, root=folder)


def test_no_later_release_changes_a_prospective_forecast(workspace, tmp_path):
    """ED is first released after the first round, which therefore takes stand-ins from that one release."""
    stand_in = workspace.archive.releases("wk inc flu prop ed visits")[-18].published
    corrected = GOOD.replace("nowcaster.signals = []", 'nowcaster.signals = ["admissions", "ed"]')
    (workspace.ensembles / "corrected.toml").write_text(corrected)
    ensemble = find_ensemble(workspace, "corrected")

    def replayed(name, after):
        def change(info):
            if "ed" in info.series.split() and info.published <= stand_in:
                return 1 if info.published == stand_in else None
            return 1.2 if info.published > after else 1

        return Backtest(rebuilt(workspace, tmp_path / name, change), ensemble, seeds=[1]).replay().run()

    plain = replayed("plain", MONDAY + 52 * WEEK)
    assert [source.snapshot.stand_in_cells > 0 for source, _ in plain.rounds.values()] == [True, False, False]
    for row in (0, 1):
        changed = replayed(f"changed-{row}", usual_deadline(ROUNDS[row]))
        same = [
            np.array_equal(a, b, equal_nan=True)
            for a, b in zip(plain.quantiles, changed.quantiles, strict=True)
        ]
        assert same == [i <= row for i in range(3)]


def test_a_round_that_cannot_be_forecast_is_reported_as_missing(workspace, tmp_path):
    late = rebuilt(
        workspace, tmp_path / "late", lambda info: 1 if info.last_week > date(2025, 9, 1) else None
    )
    results = Backtest(late, find_ensemble(workspace, "good"), seeds=[1]).run(rank=False)
    assert (
        list(results.missing_rounds) == [ROUNDS[0]]
        and "no completed season" in results.missing_rounds[ROUNDS[0]]
    )
    assert (results.by_season[0].tasks, results.by_season[0].offered, results.rounds) == (0, 208, 2)


def test_tasks_that_the_hubs_ensemble_states_twice_are_left_out_with_a_note(workspace):
    (path,) = workspace.root.glob(f"simulated/hub/model-output/FluSight-ensemble/{ROUNDS[1]}-*")
    rows = pd.read_parquet(path)
    pd.concat([rows, rows[(rows.location == "06") & (rows.target == "wk inc flu hosp")]]).to_parquet(path)
    results = backtest(workspace, seasons=[2025]).run(rank=False)
    assert results.by_season[0].offered == 2 * 208 - 4
    assert any(note.startswith(f"{ROUNDS[1]}: 4 tasks are not scored") for note in results.notes)


def test_a_killed_backtest_resumes_and_gives_the_same_files(workspace, cli):
    folder = backtest(workspace).folder
    expected = {path.name: path.read_bytes() for path in folder.glob("forecasts/*")}
    for path in (folder, workspace.bundles, workspace.cache / "backtest"):
        shutil.rmtree(path)
    call = [sys.executable, "-m", "tapestry_ops", "backtest", "good", "--no-rank"]
    with subprocess.Popen(call, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while not list(folder.glob("forecasts/2*.csv")) and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    members = {path: path.stat().st_mtime_ns for path in workspace.bundles.glob("members/*.safetensors")}
    assert members
    assert cli("backtest", "good", "--no-rank")[0] == 0
    assert {path.name: path.read_bytes() for path in folder.glob("forecasts/2*.csv")} == expected
    assert all(path.stat().st_mtime_ns == made for path, made in members.items())


def test_a_round_that_the_hub_listed_late_takes_the_later_layout(workspace, monkeypatch):
    repository = workspace.hub("flusight").repository
    expected, old = backtest(workspace).scores(), repository.snapshot(usual_deadline(ROUNDS[0]))
    monkeypatch.setattr(repository, "snapshot", lambda instant: old)
    versions = repository.versions
    late = lambda *paths: [replace(v, time=v.time + 26 * WEEK) for v in versions(*paths)]  # noqa: E731
    monkeypatch.setattr(
        repository, "versions", lambda *paths: (late if len(paths) == 1 else versions)(*paths)
    )
    replayed = backtest(workspace).replay().run()
    assert len(replayed.rounds) == 3 and replayed.notes[
        "the hub listed the round after its deadline"
    ] == list(ROUNDS[1:])
    assert backtest(workspace).scores() == expected


def test_a_covariate_that_ended_before_a_season_is_named_in_its_rounds_and_in_the_results(workspace):
    weeks = pd.date_range("2023-08-05", "2025-05-03", freq="7D")
    table = pd.DataFrame({"week": weeks, "location": "US", "value": 2 + np.cos(weeks.day_of_year / 58)})
    workspace.archive.add([Release("flusurv", "flusurv", MONDAY, "simulated", table)])
    text = 'extends = "poor"\nbacktest_seeds = [1]\nrecipes.B.inputs.covariates = ["flusurv"]'
    (workspace.ensembles / "read.toml").write_text(text)
    ensemble = find_ensemble(workspace, "read")
    held, ended = (Backtest(workspace, ensemble, "published", [s]).run(rank=False) for s in (2024, 2025))
    assert (held.absent_covariates, ended.absent_covariates) == ((), ("flusurv",))
    assert ended.covariates == ("flusurv",) and "forecast without flusurv" in " ".join(ended.notes)
    assert "without flusurv" not in " ".join(held.notes)


def test_the_exit_status_follows_the_verdict(workspace, cli):
    file = workspace.ensembles / "claimed.toml"
    for tolerance, options, status, verdict in [
        (50, (), 0, "verified"),
        (0.001, (), 1, "not verified"),
        (50, ("--season", "2025-26"), 1, "cannot verify"),
    ]:
        published = f"published = {{ native = 0.01, log = 0.01, ed = 0.01, tolerance = {tolerance} }}"
        file.write_text(f'extends = "poor"\nbacktest_seeds = [1]\n{published}')
        result = cli("backtest", "claimed", "--protocol", "published", "--no-rank", *options)
        assert result[0] == status and f"Verdict: {verdict}" in result[1], result


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("backtest", "good", "--season", "2019-20"), "Choose from 2024-25, 2025-26"),
        (("backtest", "good", "--outputs", "admission"), "no output 'admission'"),
        (("backtest", "good", "--out", "submissions/flusight"), "kept for submissions"),
        (("compare", "good", "tiny"), "tiny has no prospective backtest"),
        (("promote", "tiny", "--override", "urgent"), "tiny has no prospective backtest"),
        (("promote", "good", "--override", " "), "takes the reason"),
        (("promote", "good", "--model", "Large"), "Choose from Small"),
        (("promote", "poor"), "already has poor"),
        (("promote", "--rollback"), "no promotion to roll back"),
        (("promote",), "Name the ensemble"),
    ],
)
def test_a_wrong_call_gets_one_message(workspace, cli, arguments, message):
    status, out, err = cli(*arguments)
    assert status and not out and message in err and not read_switches(workspace)


def test_every_stress_changes_the_forecast_and_is_screened(workspace):
    chosen = backtest(workspace, seasons=[2024], seeds=[1])
    results = chosen.run(stress=True, rank=False)
    assert [row.name for row in results.stress] == list(STRESSES)
    assert all(row.stressed != row.unstressed == results.headline for row in results.stress)
    assert results.artificial.headline != results.headline and results.artificial.state_log_wis > 0
    forecaster = chosen.replay().forecaster
    inputs = forecaster.snapshot(ROUNDS[0])
    damaged = STRESSES["fraction"].alter(inputs)
    assert (damaged.reported.values < inputs.reported.values).sum() == 11
    assert len(damaged.screened.flags) > len(inputs.screened.flags)


def test_every_ensemble_meets_the_same_artificial_errors(workspace):
    def panel(ensemble, dates, draw):
        forecaster = Forecaster(workspace, workspace.hub("flusight"), ensemble)
        reports = error_source(forecaster, dates).draw(np.random.default_rng(draw))
        inputs = with_reports(reports, forecaster, forecaster.snapshot(ROUNDS[0]))
        return inputs.reported.values[:, :51]

    good = find_ensemble(workspace, "good")
    other = good.model_copy(update={"puerto_rico": True, "first_season": 2023})
    np.testing.assert_array_equal(panel(good, ROUNDS, 0), panel(other, ROUNDS[:1], 0))
    assert not np.array_equal(panel(good, ROUNDS, 0), panel(good, ROUNDS, 1), equal_nan=True)


def test_truth_is_the_hubs_whatever_other_feeds_said_since(workspace):
    hub, newest = workspace.hub("flusight"), workspace.archive.releases("wk inc flu hosp")[-1]
    before = Tasks.load(workspace, hub).truth
    panel = workspace.archive.history([newest.series]).as_of(None, ROUNDS[1], newest.last_week, LOCATIONS)
    assert workspace.archive.add(
        [release_of(panel, replace(newest, source="import", published=newest.published + WEEK), 1.1)]
    ).added
    np.testing.assert_array_equal(Tasks.load(workspace, hub).truth, before)


def test_compare_uses_shared_tasks(workspace, cli):
    shutil.rmtree(backtest(workspace).folder)
    backtest(workspace, seasons=[2025]).run(workspace.root / "elsewhere", rank=False)
    status, out, _ = cli("compare", "good", "poor")
    native = next(line.split() for line in out.splitlines() if line.startswith("native"))
    assert status == 0 and native[1] == "416" and float(native[4]) < 0
    assert "416 tasks that only B forecast" in out


@pytest.mark.parametrize(
    ("native", "log", "ed", "objections"),
    [
        (1, 1, 1, []),
        (0.9, 1.05, 1, ["log score is worse beyond noise"]),
        (0.9, 0.9, 1.01, ["ed score is worse beyond noise"]),
        (1.01, 1, 0.5, ["native score is worse beyond noise", "mean of its native and log"]),
        ([1, 1.5, 0.8], 1, 1, ["mean of its native and log"]),
        (0.9, 0.9, [1, 1.5, 0.8], []),
        ([np.nan, 0.9, 0.9], 0.9, 1, ["lacks 208 tasks"]),
    ],
)
def test_the_gate(_backtested, native, log, ed, objections):
    workspace = Workspace.open(_backtested)
    tasks = Tasks.load(workspace, workspace.hub("flusight"))
    results, current = read_results(backtest(workspace).folder), tasks.score(tasks.hub)
    week = pd.factorize(current.reference_date)[0]
    native, log, ed = (np.resize(factor, 3)[week] for factor in (native, log, ed))
    factor = np.where(current.target.str.endswith("hosp"), native, ed)
    candidate = current.assign(native=current.native * factor, log=current.log * log)
    found = Gate.judge(Stored(results, candidate), Stored(results, current)).objections
    assert len(found) == len(objections) and all(a in b for a, b in zip(objections, found, strict=True))


@pytest.mark.parametrize(("factor", "is_refused"), [(1.03, False), (1.1, True), ([1.7, 0.9, 0.9], True)])
def test_a_good_mean_does_not_excuse_a_bad_season(_backtested, factor, is_refused):
    workspace = Workspace.open(_backtested)
    tasks = Tasks.load(workspace, workspace.hub("flusight"))
    results, one = read_results(backtest(workspace).folder), tasks.score(tasks.hub)
    current = pd.concat([one.assign(season=name) for name in ("2024-25", "2025-26")], ignore_index=True)
    bad = np.resize(factor, 3)[pd.factorize(one.reference_date)[0]]
    candidate = current.assign(native=current.native * np.append(np.full(len(one), 0.2), bad))
    found = Gate.judge(Stored(results, candidate), Stored(results, current)).objections
    assert bool(found) == is_refused and all(text.startswith("In 2025-26 its") for text in found)


@time_machine.travel(MONDAY)
def test_promote_refuse_override_and_roll_back(workspace, cli):
    this_round, settings = date(2026, 1, 10), (workspace.root / "tapestry.toml").read_text()
    good = find_ensemble(workspace, "good")
    assert cli("promote", "good", "--dry-run")[0] == 0 and not read_switches(workspace)
    assert "gets good in place of poor, from the round of 2026-01-10" in cli("promote", "good")[1]
    assert (serving(this_round - WEEK).name, serving(this_round)) == ("poor", good)

    status, out, err = cli("promote", "poor")
    assert status == 1 and "poor is refused" in out and "--override" in err
    assert cli("promote", "poor", "--dry-run")[0] == 1 and serving(this_round) == good
    assert cli("promote", "poor", "--override", "good misreads\nHawaii")[0] == 0
    assert serving(this_round).name == "poor"

    (workspace.ensembles / "good.toml").write_text(GOOD.replace("seeds = [1]", "seeds = [2]"))
    assert cli("promote", "--rollback")[0] == 0 and serving(this_round) == good
    first, overridden, rollback = read_switches(workspace)
    assert first.who and first.gate["differences"] and not first.gate["objections"]
    assert overridden.override == "good misreads\nHawaii" and overridden.gate["objections"]
    assert (rollback.action, rollback.replaces) == ("rollback", "poor")
    assert (workspace.root / "tapestry.toml").read_text() == settings

    (workspace.root / "tapestry.toml").write_text(settings.replace('"poor"', '"tiny"'))
    assert serving(this_round).name == "tiny"


def test_a_promotion_leaves_a_round_that_has_its_file_alone(workspace, cli):
    hub = workspace.hub("flusight")
    made = models_of(workspace, hub, date.max)[0].file_in(workspace.submissions(hub), date(2026, 1, 10))
    made.parent.mkdir(parents=True)
    made.touch()
    for now, first in [(MONDAY, "2026-01-17"), (deadline_on(date(2026, 7, 9)), "2026-07-18")]:
        with time_machine.travel(now):
            assert f"from the round of {first}" in cli("promote", "good", "--dry-run")[1]


@time_machine.travel(MONDAY)
def test_nothing_overrides_a_missing_bundle_or_a_partial_backtest(workspace, cli):
    def refusal():
        status, _, err = cli("promote", "good", "--override", "in a hurry")
        assert status == 1 and not read_switches(workspace)
        return err

    shutil.rmtree(backtest(workspace).folder)
    backtest(workspace, seeds=[1]).run(rank=False)
    assert "has 1 of the 5 seeds" in refusal()
    backtest(workspace, seasons=[2025]).run(rank=False)
    assert "lacks 2024-25" in refusal()
    backtest(workspace).run(rank=False)
    shutil.rmtree(workspace.bundles)
    assert "tapestry-ops train good --date 2026-01-10" in refusal()
    status, out, _ = cli("promote", "good", "--dry-run")
    assert status == 0 and "good passes" in out and "no fitted bundle" in out
    (workspace.ensembles / "good.toml").write_text(GOOD.replace("width = 8", "width = 9"))
    assert "since its file or the model code changed" in refusal()


def test_a_damaged_record_is_never_ignored(workspace, cli):
    (workspace.root / "promotions.jsonl").write_text('\n{"format": 1, "act')
    assert "Line 2 of" in cli("forecast", "--date", ROUNDS[1])[2]


def test_changed_code_gives_a_new_score_and_the_gate_refuses_the_old_one(workspace, cli, monkeypatch):
    before = read_results(backtest(workspace).folder)
    monkeypatch.setattr("tapestry_ops.ensemble.prediction.code_key", lambda *names: f"edited {names}")
    monkeypatch.setattr("tapestry_ops.ensemble.mixing.mixture", lambda members, _: members.mean(axis=0) * 2)
    assert "made by other code" in cli("promote", "good", "--dry-run")[2]
    assert Headline.of(backtest(workspace).scores()) != before.headline
    monkeypatch.setattr("tapestry_ops.ensemble.spec.MIXING_VERSION", 99)
    assert "since its file or the model code changed" in cli("compare", "good", "poor")[2]


def test_results_record_screening_and_corrections_and_the_gate_wants_them_alike(workspace, cli, monkeypatch):
    monkeypatch.setenv("TAPESTRY_SCREENING", "0")
    workspace.corrections.write_text(
        "entered,location,signal,week,action,value\n2025-12-03,Ohio,flu admissions,2025-11-29,set,77\n"
    )
    results = backtest(Workspace.open()).run(rank=False)
    assert (results.screening, results.corrections) == (
        False,
        ("2025-12-03 set 39 2025-11-29 wk inc flu hosp 77",),
    )
    status, out, _ = cli("promote", "good", "--dry-run")
    assert status == 1 and "differ in screening and corrections" in out
