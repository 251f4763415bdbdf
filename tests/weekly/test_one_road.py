"""What is sent is what was checked: from the command to the file, its record, its page and the fork."""

import json
import re
import threading
from dataclasses import replace
from datetime import date

import pytest

from tapestry_ops.core.choices import OUTPUTS
from tapestry_ops.hub.submission import read_submission
from tapestry_ops.prepare.screening import Flag, screen
from tapestry_ops.report.words import plain
from tapestry_ops.weekly.locks import submissions_lock
from tests.weekly.world import ADMISSIONS, ADMISSIONS_FILE, ED, World, git

BRANCH = "2026-01-10-Demo-Small"
PEAK_SIZE, PEAK_WEEK, RATE = "peak inc flu hosp", "peak week inc flu hosp", "wk flu hosp rate change"


def sent(fork):
    """The file on the fork, or None."""
    return git(fork, "branch", "--list", BRANCH) and git(
        fork, "show", f"{BRANCH}:model-output/Demo-Small/{BRANCH}.csv"
    )


def change_tasks(world, change):
    """`change` gets each of the hub's model tasks, and its target."""

    def edit(text):
        config = json.loads(text)
        for task in config["rounds"][0]["model_tasks"]:
            change(task, task["target_metadata"][0]["target_id"])
        return json.dumps(config)

    world.commit("hub-config/tasks.json", edit)


def test_submit_refuses_a_file_that_ignores_a_new_correction(world, fork, cli):
    world.run()
    world.correct("2026-01-07,Wyoming,,2026-01-10,withhold,")
    status, _, error = cli("submit")
    assert (status, "have changed since" in error, sent(fork)) == (1, True, "")
    assert (cli("run")[0], cli("submit")[0]) == (0, 0)
    assert ",48," in sent(fork) and not re.search(r"-\d\d,56,", sent(fork))


@pytest.mark.parametrize("change", ["release", "outputs", "unreadable corrections", "future correction"])
def test_submit_refuses_after_any_other_change_of_what_the_file_is_made_from(world, fork, cli, change):
    world.run()
    world.at("2026-01-07 18:30")
    if change == "release":
        texas = re.compile(r'(2026-01-03"?,"?48"?,[^,]*,)(\d+)')
        world.commit(ADMISSIONS_FILE, lambda text: texas.sub(lambda m: f"{m[1]}{int(m[2]) + 40}", text))
    elif change == "outputs":
        world.set("hubs.flusight.models.Small.outputs", ["admissions"])
    else:
        entered = "2026-01-09" if change == "future correction" else "soon"
        world.correct(f"{entered},Wyoming,,2026-01-10,withhold,")
    assert (cli("submit")[0], sent(fork)) == (1, "")


def test_a_change_that_leaves_the_file_alone_does_not_stop_it(world, fork, cli):
    world.run()
    world.correct("2026-01-07,Wyoming,covid,2026-01-10,withhold,")
    assert cli("submit")[0] == 0 and sent(fork) == world.file().read_text().strip()


def test_an_absurd_forecast_is_refused_by_hand_and_in_a_backtest_too(world, fork, cli, monkeypatch):
    monkeypatch.setattr("tapestry_ops.ensemble.mixing.mixture", lambda members, _: members[0] / 100)
    world.set("send.automatic", True)
    assert world.state().fallback == "a simple baseline"
    status, _, error = cli("forecast")
    assert (status, "US median" in error) == (1, True)
    assert (world.state().fallback, sent(fork)) == ("a simple baseline", "")
    for path in world.hub.glob("model-output/*/*"):
        if not path.name.startswith("2025-12-13"):
            path.unlink()
    status, _, error = cli("backtest", "tiny", "--seeds", 2, "--no-rank")
    assert (status, "US median" in error) == (1, True)


def test_the_page_shows_the_file_whoever_wrote_it(workspace, clock, cli):
    world, page = World(workspace.root, clock), workspace.submissions("flusight") / f"review/{BRANCH}.html"
    world.run()
    first = world.provenance().file_sha256
    world.correct("2026-01-07,Texas,flu admissions,2026-01-03,set,1777")
    assert cli("forecast")[0] == 0
    by_hand = world.provenance()
    assert by_hand.file_sha256 != first and by_hand.file_sha256 in page.read_text()
    assert (cli("run")[0], world.provenance()) == (0, by_hand)
    assert "1,777" in page.read_text()


def test_forecast_waits_for_the_lock_and_then_reads_the_corrections(world, cli):
    held, release = threading.Event(), threading.Event()

    def hold():
        with submissions_lock(world.workspace):
            held.set()
            release.wait(1.5)
            world.correct("2026-01-07,Wyoming,,2026-01-10,withhold,")

    (holder := threading.Thread(target=hold)).start()
    held.wait()
    assert cli("forecast")[0] == 0
    holder.join()
    assert "56" not in world.quantiles(0.5)


def test_horizons_that_the_hub_does_not_list_are_named_everywhere(workspace, clock, cli):
    def cut(task, _):
        ends = task["task_ids"]["target_end_date"]
        ends["optional"] = ends["optional"] and [day for day in ends["optional"] if day < "2026-01-24"]

    change_tasks(world := World(workspace.root, clock), cut)
    said, (status, out, _) = f"left out horizons 2, 3 of {ADMISSIONS}", cli("run")
    assert status == 0 and said in out and said in cli("status")[1]
    assert plain(said) in (workspace.submissions("flusight") / f"review/{BRANCH}.html").read_text()
    assert set(read_submission(world.file()).horizon) == {0, 1}


@pytest.mark.parametrize(
    ("target", "fault"), [(PEAK_WEEK, "round"), (ED, "round"), (RATE, "category"), (PEAK_SIZE, "maximum")]
)
def test_one_faulty_task_costs_only_that_output(world, outside, target, fault):
    def spoil(task, name):
        if name == target and fault == "round":
            task["task_ids"]["reference_date"]["optional"].remove("2026-01-10")
        elif name == target and fault == "category":
            task["output_type"]["pmf"]["output_type_id"]["required"].append("surge")
        elif name == target:
            task["output_type"]["quantile"]["value"]["maximum"] = 1

    change_tasks(world, spoil)
    world.set("hubs.flusight.models.Small.outputs", list(OUTPUTS))
    state, rows = world.state(), read_submission(world.file())
    assert (state.stage, state.error, state.fallback, len(state.left_out)) == ("ready", None, None, 1)
    assert set(rows.target) == {ADMISSIONS, ED, RATE, PEAK_SIZE, PEAK_WEEK} - {target}
    assert "sample" in set(rows.output_type) and rows.horizon.min() == -1
    assert world.provenance().rows == len(rows) and world.failed_checks() == []
    assert "Degraded: flusight 2026-01-10 Demo-Small" in outside.alerts()


def test_damaged_receipts_are_kept_and_named(world, fork, cli):
    world.run()
    cli("submit")
    (path,) = world.root.glob("submissions/flusight/sent/*/receipts.json")
    path.write_text(damaged := path.read_text()[:90])
    assert "receipts are damaged" in cli("run")[1]
    status, out, _ = cli("submit")
    (kept,) = path.parent.glob("receipts-damaged-*.json")
    assert (status, kept.read_text(), str(kept) in out) == (0, damaged, True)
    assert len(json.loads(path.read_text())["receipts"]) == 1


def test_a_file_that_needs_a_look_is_not_sent_by_itself_until_the_fallback_hour(
    world, fork, outside, cli, monkeypatch
):
    flag = Flag("US", ADMISSIONS, date(2026, 1, 3), "partial", 1, 2, "The nation broke.", needs_look=True)
    monkeypatch.setattr(
        "tapestry_ops.snapshot.snapshot.screen", lambda *a: replace(screen(*a), flags=(flag,))
    )
    world.set("send.automatic", True)
    assert (world.state().stage, sent(fork)) == ("ready", "")
    assert world.provenance().needs_look == ("The nation broke.",)
    assert "NEEDS A LOOK: The nation broke" in cli("status")[1]
    assert "Needs a look: flusight 2026-01-10 Demo-Small" in outside.alerts()
    assert world.at("2026-01-07 19:00").state().stage == "sent"


def test_near_the_deadline_a_file_that_cannot_be_sent_gives_way_to_a_fallback(world, fork, cli):
    world.run()
    next(world.root.glob("bundles/members/*.safetensors")).write_bytes(b"broken")
    world.correct("2026-01-07,Wyoming,,2026-01-10,withhold,")
    assert "safetensors" in cli("submit")[2]
    assert world.at("2026-01-07 19:00").state().fallback == "a simple baseline"
    assert cli("submit")[0] == 0 and not re.search(r"-\d\d,56,", sent(fork))
