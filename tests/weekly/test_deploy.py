import os
import shutil
import subprocess
from pathlib import Path

import pytest

DEPLOY = Path(__file__).parents[2] / "deploy"


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_accepts_the_service():
    done = subprocess.run(
        ["systemd-analyze", "verify", DEPLOY / "tapestry-ops.service"], capture_output=True, text=True
    )
    assert (done.returncode, "tapestry-ops" in done.stderr) == (0, False), done.stderr


def test_the_slurm_job_queues_its_successor_before_it_runs(tmp_path):
    for name in ("sbatch", "tapestry-ops"):
        (tmp_path / name).write_text(f'#!/bin/sh\n(IFS="|"; echo "{name}|$*") >> calls\n')
        (tmp_path / name).chmod(0o755)
    script, environment = str(DEPLOY / "recurring.sh"), {"PATH": f"{tmp_path}{os.pathsep}{os.defpath}"}

    def calls(*command):
        (tmp_path / "calls").write_text("")
        status = subprocess.run(command, cwd=tmp_path, env=environment).returncode
        return status, [line.split("|") for line in (tmp_path / "calls").read_text().splitlines()]

    start = script, "15", "schedule --once", "--partition=short"
    assert calls(*start) == (2, []), "this is no workspace"
    (tmp_path / "tapestry.toml").touch()
    _, [(_, begin, option, *job)] = calls(*start)
    assert (begin, option) == ("--begin=now", "--partition=short")
    successor = ["sbatch", "--begin=now+15minutes", option, *job]
    assert calls(*job) == (0, [successor, ["tapestry-ops", "schedule", "--once"]])
