import json
import os
import shutil
import signal
import subprocess
import sys
import time
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import time_machine

from tapestry_ops.core.files import sha256
from tapestry_ops.core.weeks import EASTERN, deadline_on, weeks_between
from tapestry_ops.data.release import Release
from tapestry_ops.workspace.provenance import Provenance

ROUND = ("forecast", "--date", "2026-01-07")
WEDNESDAY_EVENING = deadline_on(date(2026, 1, 7)).replace(hour=20, tzinfo=EASTERN)


def forecast(cli, *arguments):
    status, out, err = cli(*arguments)
    assert status == 0, err
    path = Path(out.strip())
    return path, Provenance.read(path.parents[2] / "provenance" / path.parent.name / f"{path.stem}.json")


def refused(cli, workspace, *arguments):
    status, out, err = cli(*arguments)
    assert status and not out and "Traceback" not in err
    assert not list(workspace.root.glob("[ts]*/**/*-Demo-*.csv*"))
    return err


def test_a_replay_writes_every_quantile_and_its_provenance(workspace, cli):
    path, provenance = forecast(cli, *ROUND)
    rows = pd.read_csv(path, dtype=str)
    assert path == workspace.trials / "tiny/model-output/Demo-Small/2026-01-10-Demo-Small.csv"
    assert len(rows) == 9568 and {"0.01", "0.1", "0.15", "0.975"} < set(rows.output_type_id)
    assert rows.value[rows.target == "wk inc flu hosp"].str.isdigit().all()
    assert (provenance.kind, provenance.file_sha256) == ("replay", sha256(path))
    assert provenance.bundle.cutoff == deadline_on(date(2025, 9, 30))
    assert cli("validate", path, "--hub", "simulated/hub", "--ignore-window", "--strict")[0] == 0
    assert max(release.published for release in provenance.releases) <= provenance.deadline


def test_a_hub_cut_off_at_the_deadline_gives_the_same_bytes(workspace, cli, tmp_path, monkeypatch):
    call = ("forecast", "--date", "2025-12-10", "--ensemble", workspace.ensembles / "tiny.toml")
    whole = forecast(cli, *call)[0].read_bytes()
    hub = shutil.copytree(workspace.root / "simulated/hub", tmp_path / "hub")
    git = ["git", "-C", hub]
    last = subprocess.check_output(
        [*git, "rev-list", "-1", "--before=2025-12-10T23:00-05:00", "HEAD"], text=True
    )
    subprocess.run([*git, "reset", "-q", "--hard", last.strip()], check=True)
    (tmp_path / "then").mkdir()
    monkeypatch.chdir(tmp_path / "then")
    assert cli("init", "--team", "Demo", "--hub", hub)[0] == 0
    assert forecast(cli, *call)[0].read_bytes() == whole


def test_only_a_live_forecast_with_every_seed_becomes_a_submission(workspace, cli):
    assert "kept for submissions" in refused(cli, workspace, *ROUND, "--out", "submissions/flusight")
    with time_machine.travel(WEDNESDAY_EVENING):
        quick, full = forecast(cli, "forecast", "--seeds", "1"), forecast(cli, "forecast")
    assert quick[1].kind == "trial" and quick[0].is_relative_to(workspace.trials)
    assert full[1].kind == "live" and full[0].is_relative_to(workspace.submissions("flusight"))


def test_a_live_round_waits_for_its_newest_week(workspace, cli):
    with time_machine.travel(WEDNESDAY_EVENING.replace(day=14)):
        assert "--allow-stale" in refused(cli, workspace, "forecast")
        path, provenance = forecast(cli, "forecast", "--allow-stale")
    assert provenance.fallback and pd.read_csv(path).target_end_date.min() == "2026-01-17"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--date", "2025-07-09"], "no round in the week ending 2025-07-12"),
        (["--date", "1/7/2026"], "like 2026-01-07"),
        (["--date", "2026-04-01"], "too old to forecast from"),
        (["--date", "2026-01-07", "--ensemble", "sytem2"], "Did you mean system2?"),
        (["--date", "2026-01-07", "--seeds", "3"], "from 1 to 2"),
    ],
)
def test_a_wrong_call_gets_one_message_and_no_file(workspace, cli, arguments, message):
    assert message in refused(cli, workspace, "forecast", *arguments)


@pytest.mark.parametrize("damage", ["flipped bit", "cut short", "swapped", "manifest cut", "manifest edited"])
def test_a_damaged_bundle_is_refused(workspace, cli, damage):
    member, other, *_ = sorted(workspace.bundles.glob("members/*.safetensors"))
    (manifest,) = workspace.bundles.glob("tiny/*.json")
    content, text = member.read_bytes(), manifest.read_bytes()
    path, damaged = {
        "flipped bit": (member, content[:-50] + bytes([content[-50] ^ 1]) + content[-49:]),
        "cut short": (member, content[:-50]),
        "swapped": (member, other.read_bytes()),
        "manifest cut": (manifest, text[:200]),
        "manifest edited": (manifest, json.dumps(json.loads(text) | {"ensemble_hash": "0"}).encode()),
    }[damage]
    path.write_bytes(damaged)
    assert f"The bundle is damaged: {path}" in refused(cli, workspace, *ROUND)
    path.unlink()
    assert forecast(cli, *ROUND)[1].rows == 9568


def test_a_covariate_is_used_once_the_archive_has_it_and_the_user_refits(workspace, cli):
    text = (
        'extends = "tiny"\nseeds = [1]\n[recipes.A]\ninputs = { covariates = ["kinsa"], multiscale = true }'
    )
    (workspace.ensembles / "warm.toml").write_text(text)
    path, without = forecast(cli, *ROUND, "--ensemble", "warm")
    before = path.read_bytes()
    assert without.bundle.absent_covariates == ("kinsa",) and "without kinsa" in " ".join(without.notes)

    weeks = pd.to_datetime(weeks_between(date(2023, 8, 5), date(2026, 1, 3)))
    table = pd.DataFrame({"week": weeks, "location": "US", "value": 2 + np.cos(weeks.day_of_year / 58)})
    workspace.archive.add([Release("kinsa", "kinsa", WEDNESDAY_EVENING, "simulated", table)])
    assert forecast(cli, *ROUND, "--ensemble", "warm")[1].bundle == without.bundle
    assert path.read_bytes() == before
    assert "until you give --refit" in cli("train", "warm", "--date", "2026-01-07")[2]
    assert "--refit" not in cli("train", "warm", "--date", "2026-01-07", "--refit")[2]
    path, used = forecast(cli, *ROUND, "--ensemble", "warm")
    assert (used.bundle.covariates, used.bundle.absent_covariates) == (("kinsa",), ())
    assert used.bundle.id != without.bundle.id and path.read_bytes() != before


def test_training_resumes_after_a_kill_without_redoing_finished_members(workspace, cli):
    text = (
        'extends = "tiny"\nseeds = [7]\n[recipes.A]\ntraining.epochs = 40\n[recipes.B]\ntraining.epochs = 30'
    )
    (workspace.ensembles / "slow.toml").write_text(text)
    call = ["train", "slow", "--date", "2026-01-07"]

    def members():
        return {path: path.stat().st_mtime_ns for path in workspace.bundles.glob("members/*-7.safetensors")}

    with subprocess.Popen(
        [sys.executable, "-m", "tapestry_ops", *call], stderr=subprocess.DEVNULL
    ) as process:
        while not members() and process.poll() is None:
            time.sleep(0.01)
        os.kill(process.pid, signal.SIGKILL)
    finished = members()
    assert len(finished) == 1 and cli(*call)[0] == 0
    assert len(members()) == 2 and finished.items() <= members().items()


def test_system3_adds_puerto_rico_and_nowcasts_without_a_leak(workspace, cli):
    text = 'extends = "system3"\nseeds = [1]\n[templates.small]\nnetwork.width = 8\ntraining.epochs = 2'
    (workspace.ensembles / "three.toml").write_text(text)
    call = ("forecast", "--date", "2025-12-10", "--ensemble", "three")
    path, _ = forecast(cli, *call)
    before, rows = path.read_bytes(), pd.read_csv(path, dtype=str)
    assert len(rows) == 9568 + 92 and set(rows.target[rows.location == "72"]) == {"wk inc flu hosp"}

    table = pd.DataFrame({"week": pd.to_datetime(["2025-11-22"]), "location": "06", "value": 5000.0})
    workspace.archive.add(
        [Release("wk inc flu hosp", "import", deadline_on(date(2025, 12, 11)), "late", table)]
    )
    assert forecast(cli, *call)[0].read_bytes() == before
    workspace.archive.add(
        [Release("wk inc flu hosp", "import", deadline_on(date(2025, 12, 10)), "due", table)]
    )
    assert forecast(cli, *call)[0].read_bytes() != before
