"""Against a real one-node Slurm on loopback. It needs root, and Debian's slurmctld, slurmd and munge."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest
import time_machine

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(os.geteuid() != 0 or not shutil.which("slurmctld"), reason="needs root and Slurm"),
]

CONFIGURATION = """
ClusterName=tests
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
SlurmUser=root
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 State=UNKNOWN
PartitionName=tests Nodes=localhost Default=YES State=UP
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for(look):
    for _ in range(600):
        if found := look():
            return found
        time.sleep(0.2)
    pytest.fail("Slurm never got there")


def output(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


@pytest.fixture
def slurm(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("slurm")
    (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder, ports=[free_port(), free_port()]))
    (folder / "munge.key").write_bytes(os.urandom(64))
    (folder / "state").mkdir()
    monkeypatch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
    files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
    munge = ["munged", "-Ff", *(f"--{option}={folder}/munge.{suffix}" for option, suffix in files.items())]
    with ExitStack() as stack:
        for command in (munge, ["slurmctld", "-D"], ["slurmd", "-D", "-N", "localhost"]):
            stack.callback(stack.enter_context(subprocess.Popen(command)).terminate)
            wait_for((folder / "munge.socket").exists)
        wait_for(lambda: output("sinfo", "-ho", "%t") == "idle")
        yield


def test_an_array_survives_pre_emption_and_fits_the_same_members(slurm, workspace, cli):
    members = workspace.bundles / "members"
    local = {path.name: path.read_bytes() for path in members.glob("*.safetensors")}
    shutil.rmtree(workspace.bundles)
    call = [sys.executable, "-m", "tapestry_ops", "train", "tiny", "--date", "2026-01-07"]
    with subprocess.Popen(call, env=os.environ | {"TAPESTRY_SLURM__GPUS": "0"}) as train:
        job = wait_for(lambda: output("squeue", "-hrt", "running", "-o", "%i")).split()[0]
        wait_for(lambda: list(members.glob(".*.lock")))
        subprocess.run(["scontrol", "requeue", job], check=True)
        wait_for(lambda: output("squeue", "-hrj", job, "-o", "%T") == "PENDING")
        subprocess.run(["scontrol", "update", f"jobid={job}", "StartTime=now"], check=True)
        assert "Restarts=1" in output("scontrol", "show", "job", job)
        assert train.wait(timeout=300) == 0
    assert {path.name: path.read_bytes() for path in members.glob("*.safetensors")} == local


def test_a_stalled_queue_is_given_up_and_the_cpu_takes_over(slurm, workspace, cli, monkeypatch):
    shutil.rmtree(workspace.bundles)
    subprocess.run(["scontrol", "update", "PartitionName=tests", "State=DOWN"], check=True)
    monkeypatch.setenv("TAPESTRY_SLURM", '{"gpus": 0, "wait_minutes": 0.02}')
    status, _, error = cli("train", "tiny", "--date", "2026-01-07")
    assert (status, "Slurm finished no job" in error) == (1, True)
    with time_machine.travel("2026-01-07 17:00 -0500"):
        assert "Demo-Small: ready" in cli("run")[1]
    assert output("squeue", "-h") == ""
