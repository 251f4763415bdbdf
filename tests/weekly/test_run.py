import json
import shutil
from datetime import date

import pytest

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.locations import LOCATIONS, NAMES
from tapestry_ops.core.weeks import WEEK, weeks_between
from tapestry_ops.demo.simulation.config import config_files
from tapestry_ops.engine.forecaster import Forecaster
from tapestry_ops.weekly.locks import fitting_lock
from tests.feed_server import NSSP, feed_server
from tests.weekly.world import (
    ADMISSIONS,
    ADMISSIONS_FILE,
    ED,
    ED_FILE,
    ROUND,
    SMALLEST,
    World,
    add_week,
    eastern,
)

NEXT = date(2026, 1, 17)


def use_smallest(world):
    (world.root / "ensembles/tiny.toml").write_text(SMALLEST)


def test_it_waits_then_forecasts_once_and_again_when_the_data_are_corrected(world, pages, cli):
    assert world.at("2026-01-07 08:00").state().stage == "waiting"
    assert not world.file().exists()

    state = world.at("2026-01-07 18:00").state()
    assert (state.stage, state.fallback, state.error) == ("ready", None, None)
    first, before = world.provenance(), world.quantiles(0.5)
    assert first.kind == "live"

    status, out, _ = cli("run")
    assert (status, world.provenance(), len(pages)) == (0, first, 1)
    assert "flusight 2026-01-10 Demo-Small: ready" in out

    world.at("2026-01-07 18:30").correct(
        f"2026-01-07,Texas,flu admissions,2026-01-03,set,{before['48'] * 2:.0f}"
    )
    world.run()
    assert world.quantiles(0.5)["48"] > 1.3 * before["48"]
    assert len(pages) == 2


def test_a_dry_run_leaves_submissions_and_state_alone(world, fork, outside):
    world.set("send.automatic", True)
    assert world.state(dry_run=True).stage == "ready"
    assert len(list(world.root.glob("trials/dry-run/flusight/model-output/*/*.csv"))) == 1
    assert not world.file().exists()
    assert (list(world.root.glob("state/**/*.json")), outside.alerts(), outside.requests) == ([], [], [])


def test_a_release_that_ends_a_week_early_is_waited_for_and_never_shifts_the_horizons(world):
    world.run()
    world.at("2026-01-14 12:00").commit(ADMISSIONS_FILE, lambda text: text + "\n")
    assert world.at("2026-01-14 18:59").state().stage == "waiting"

    assert world.at("2026-01-14 19:00").state().fallback == "older data, which end on 2026-01-03"
    assert ",0,2026-01-17," in world.file(NEXT).read_text()
    assert ",2026-01-10," not in world.file(NEXT).read_text()
    assert world.failed_checks(NEXT, world.workspace.hub("flusight").repository.path) == []
    fresh, stale = (world.quantiles(0.95, day) / world.quantiles(0.5, day) for day in (ROUND, NEXT))
    assert stale["US"] > fresh["US"]
    assert world.quantiles(0.5, NEXT)["US"] > world.quantiles(0.5)["US"], "the season is on the rise"


@pytest.mark.parametrize(
    ("released", "alone"), [(ED_FILE, "ED alone"), (ADMISSIONS_FILE, "admissions alone")]
)
def test_one_signal_alone_collapses_nothing_and_is_replaced_when_the_other_comes(world, released, alone):
    world.at("2026-01-14 12:00").commit(released, add_week)
    assert world.at("2026-01-14 19:00").state().fallback.startswith(alone)
    partial = [world.quantiles(0.5, NEXT, target) for target in (ADMISSIONS, ED)]

    world.at("2026-01-14 21:00").commit(ADMISSIONS_FILE if released == ED_FILE else ED_FILE, add_week)
    assert world.at("2026-01-14 21:15").state().fallback is None
    for target, medians in zip((ADMISSIONS, ED), partial, strict=True):
        assert (medians / world.quantiles(0.5, NEXT, target)).between(0.5, 2).all()


def test_the_cdcs_feed_serves_when_the_hub_has_no_release(world, outside):
    known = world.workspace.archive.history([ED]).as_of(None, date(2025, 12, 6), date(2026, 1, 3), LOCATIONS)
    rows = [
        {
            "week_end": f"{week}T00:00:00.000",
            "geography": NAMES[code],
            "county": "All",
            "percent_visits_influenza": str(100 * value),
        }
        for week, values in zip([*known.weeks, ROUND], [*known[ED], known[ED][-1]], strict=True)
        for code, value in zip(LOCATIONS, values, strict=True)
        if value > 0
    ]
    world.at("2026-01-14 12:00").commit(ADMISSIONS_FILE, add_week)
    with feed_server() as server:
        server.rows, server.updated = {NSSP: rows}, {NSSP: eastern("2026-01-14 12:00")}
        world.set("feeds.cdc", server.address)
        state = world.at("2026-01-14 12:15").state()
    assert (state.stage, state.fallback) == ("ready", None)
    assert "nssp" in {release.source for release in world.provenance(NEXT).releases}


def test_data_too_old_for_the_networks_give_a_wide_baseline(world):
    day = date(2026, 2, 21)
    assert (
        world.at("2026-02-18 19:00").state().fallback
        == "older data, which end on 2026-01-03; a simple baseline"
    )
    newest = world.workspace.archive.history([ADMISSIONS]).as_of(
        None, date(2026, 1, 3), date(2026, 1, 3), ["US"]
    )
    assert world.quantiles(0.5, day)["US"] == newest.values.item()
    assert world.quantiles(0.95, day)["US"] > 2 * newest.values.item()
    assert (world.provenance(day).bundle, world.failed_checks(day)) == (None, [])


def test_a_damaged_bundle_gives_a_baseline_but_never_replaces_a_sound_forecast(world):
    world.run()
    sound = world.file().read_bytes()
    next(world.root.glob("bundles/members/*.safetensors")).write_bytes(b"broken")
    world.correct("2026-01-07,Texas,flu admissions,2026-01-03,set aside,")
    state = world.state()
    assert (state.stage, world.file().read_bytes()) == ("ready", sound)
    assert "safetensors" in state.error

    world.file().unlink()
    assert world.state().fallback == "a simple baseline"


def test_an_absurd_forecast_is_not_used(world, monkeypatch):
    monkeypatch.setattr("tapestry_ops.ensemble.mixing.mixture", lambda members, _: members[0] / 100)
    state = world.state()
    assert state.fallback == "a simple baseline"
    assert "US median" in state.error


def test_unreadable_corrections_stop_the_round_only_until_the_deadline_is_near(world):
    world.correct("2026-01-07,Atlantis,flu admissions,2026-01-03,set,5")
    state = world.state()
    assert (state.stage, "Atlantis" in state.error) == ("failed", True)
    assert "without the corrections file" in world.at("2026-01-07 19:00").state().fallback


def test_a_fit_that_would_miss_the_deadline_is_not_started(world, monkeypatch):
    manifest = next(world.root.glob("bundles/tiny/*.json"))
    older = json.loads(manifest.read_text()) | {"id": "older", "cutoff": "2024-09-30T23:00:00-04:00"}
    manifest.unlink()
    manifest.with_name("older.json").write_text(json.dumps(older))
    monkeypatch.setattr(Forecaster, "seconds_to_train", lambda *_: 3 * 3600)
    monkeypatch.setattr(Forecaster, "fit", lambda *_: pytest.fail("a fit was started"))
    assert world.state().fallback == "the last good bundle, fitted on data of 2024-09-30"


def test_another_runs_fit_delays_no_forecast_and_is_used_when_it_ends(world):
    use_smallest(world)
    with fitting_lock(world.workspace):
        assert world.state().stage == "fitting"
        assert world.at("2026-01-07 19:00").state().fallback == "a simple baseline"
    state = world.state()
    assert (state.stage, state.fallback, world.provenance().bundle.seeds) == ("ready", None, (1,))


def test_a_login_node_leaves_the_fit_to_the_gpu_until_time_is_short(world, monkeypatch):
    use_smallest(world)
    devices = []

    def train(self, rounds):
        devices.append(self.workspace.settings.device)
        raise TapestryError("No luck.")

    monkeypatch.setattr(Forecaster, "fit", train)
    world.at("2026-01-06 09:00").run(fit="late")
    assert devices == []
    assert world.at("2026-01-07 11:00").run(fit="late").has_failed
    assert devices == ["auto", "cpu"]


def test_an_extension_keeps_two_rounds_open(world):
    world.set("hubs.flusight.extensions", {"2026-01-10": date(2026, 1, 12)})
    states = world.at("2026-01-12 10:00").run().states
    assert [(s.reference_date, s.stage) for s in states] == [(ROUND, "ready"), (NEXT, "waiting")]


def test_a_page_that_cannot_be_drawn_costs_nothing_and_is_drawn_later(workspace, clock, monkeypatch):
    world = World(workspace.root, clock)
    with monkeypatch.context() as patch:
        patch.setattr("tapestry_ops.report.review_page.write_review_page", lambda *_: 1 / 0)
        report = world.run()
    assert (report.has_failed, report.states[0].stage) == (False, "ready")
    world.run()
    assert "Demo-Small" in (world.root / "submissions/flusight/review/2026-01-10-Demo-Small.html").read_text()


def test_one_hubs_or_models_failure_stops_no_other(world):
    flusight = world.workspace.settings.hubs["flusight"].model_dump(mode="json", exclude_none=True)
    models = {"Small": {"ensemble": "tiny", "outputs": ["admissions"]}}
    flusight["models"] = {"Typo": {"ensemble": "tinny", "outputs": ["ed"]}} | flusight["models"]
    world.set("hubs", {"covid": {"source": "nowhere", "models": models}, "flusight": flusight})
    report = world.run()
    assert [state.stage for state in report.states] == ["ready"]
    assert [problem.split(":")[0] for problem in report.problems] == ["covid", "flusight Typo"]


def test_summer_is_quiet_a_winter_without_rounds_is_not_and_a_new_season_needs_no_change(world, outside):
    use_smallest(world)
    report = world.at("2026-07-15 09:00").run()
    assert (report.has_failed, outside.alerts()) == (False, [])

    report = world.at("2026-11-02 09:00").run()
    assert "It is winter" in report.problems[0]
    assert outside.alerts() == ["Failed: flusight"]
    fitted = set(world.root.glob("bundles/members/*.safetensors"))

    tasks = config_files("flu", range(2024, 2027), LOCATIONS)["hub-config/tasks.json"].decode()
    world.commit("hub-config/tasks.json", lambda _: tasks)
    world.at("2026-11-04 12:00")
    for path in (ADMISSIONS_FILE, ED_FILE):  # Last autumn's weeks again, 52 weeks on.
        world.commit(path, lambda text: text + a_year_on(text))
    state = world.at("2026-11-04 13:00").state()
    assert (state.reference_date, state.stage, state.fallback) == (date(2026, 11, 7), "ready", None)
    assert world.provenance(state.reference_date).bundle.cutoff.date() == date(2026, 9, 30)
    assert set(world.root.glob("bundles/members/*.safetensors")) == fitted, "it was fitted ahead"
    assert world.failed_checks(state.reference_date) == []


def a_year_on(text):
    weeks = weeks_between(date(2025, 8, 2), date(2025, 11, 1))
    return "".join(
        line.replace(str(week), str(week + 52 * WEEK))
        for line in text.splitlines(True)
        for week in weeks
        if str(week) in line
    )


def test_a_workspace_restored_elsewhere_carries_on(world, tmp_path, monkeypatch):
    world.run()
    first = world.provenance()
    world.root = shutil.move(world.root, tmp_path / "restored")
    shutil.rmtree(world.root / "cache")
    monkeypatch.setattr(
        "tapestry_ops.members.neural.training.fit_pack", lambda *_: pytest.fail("a fit was started")
    )
    assert (world.state().error, world.provenance()) == (None, first)


def test_an_extra_output_that_cannot_be_made_does_not_cost_the_quantiles(world):
    (world.root / "ensembles/tiny.toml").write_text(
        '[recipes.only]\nnetwork = { head = "quantile", width = 4 }\n'
        "training = { epochs = 1, patience = 0 }\n"
        'histories.kind = "fresh-raw"\nnowcaster.signals = []'
    )
    world.set("hubs.flusight.models.Small.outputs", ["admissions", "ed", "samples"])
    state = world.state()
    assert (state.stage, state.fallback, state.error) == ("ready", None, None)
    assert "sampled paths" in world.provenance().left_out[0] and world.provenance().bundle
