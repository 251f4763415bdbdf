"""No GPU is needed: the proof is tried on devices that every machine has, or lacks."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from types import SimpleNamespace

import pytest
import torch
from joblib.externals import loky

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.ensemble import device, fitting
from tapestry_ops.ensemble.device import Gpus, devices_for, find_gpus, prove
from tapestry_ops.members.neural import trial


@pytest.fixture(autouse=True)
def _forget():
    find_gpus.cache_clear()
    yield
    find_gpus.cache_clear()


def test_a_device_is_proved_by_training_on_it():
    before, after = trial.trial_losses("cpu")
    assert after < 0.95 * before, "the steps must do enough to tell a device that skips them"
    gpus = prove("cpu", "cuda:99")
    assert gpus.proved == ("cpu",)
    assert "cuda:99 is not used: a few training steps on it failed" in gpus.refused[0]


@pytest.mark.slow
def test_a_device_that_disagrees_or_hangs_is_refused(monkeypatch):
    before, after = trial.trial_losses("cpu")
    for wrong in (after + (before - after) / 8, float("nan")):  # One step of the eight is lost; garbage.
        monkeypatch.setattr(trial, "trial_losses", lambda _, wrong=wrong: [before, wrong])
        assert "gave the losses" in prove("cpu").refused[0]
    monkeypatch.setattr(device, "_SECONDS", 0.01)
    assert "did not end" in prove("cpu").refused[0]


def test_an_old_driver_is_named_and_the_cpu_is_used(monkeypatch, caplog, workspace, cli):
    monkeypatch.setattr(
        torch.cuda, "is_available", lambda: warnings.warn("The NVIDIA driver is too old", stacklevel=1)
    )
    assert devices_for("auto") == ("cpu",)
    assert "driver is too old" in caplog.text
    assert "WARN    GPU: The GPU is not used: The NVIDIA driver is too old" in cli("doctor")[1]
    with pytest.raises(TapestryError, match="driver is too old"):
        devices_for("cuda")


class Threads(ThreadPoolExecutor):
    def shutdown(self, kill_workers):
        super().shutdown()


@dataclass
class Job:
    training = SimpleNamespace(recipe=SimpleNamespace(uses_gpu=True))

    broken: tuple = ()
    tried: list = field(default_factory=list)

    def cost(self):
        return 100

    def unfitted(self):
        return [1]

    def __call__(self, device):
        self.tried.append(device)
        if device in self.broken:
            raise RuntimeError("CUDA out of memory")


@pytest.fixture
def two_gpus(monkeypatch):
    monkeypatch.setattr(device, "find_gpus", lambda: Gpus(("cuda:0", "cuda:2")))
    monkeypatch.setattr(loky, "ProcessPoolExecutor", lambda workers, **_: Threads(workers))


def test_jobs_spread_over_the_proved_gpus(two_gpus):
    fitting.run_jobs(jobs := [Job() for _ in range(4)], fitting.Compute("auto", 4))
    assert [job.tried for job in jobs] == [["cuda:0"], ["cuda:2"], ["cuda:0"], ["cuda:2"]]


def test_the_cpu_takes_over_from_a_gpu_that_fails_later(two_gpus):
    fitting.run_jobs([job := Job(broken=("cuda:0",))], fitting.Compute("auto"))
    assert job.tried == ["cuda:0", "cpu"]
