"""Running packs: here, on local processes or as a Slurm array. Each runs the same `Job`."""

import logging
import multiprocessing
import os
import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from pathlib import Path

import torch
from filelock import FileLock
from threadpoolctl import threadpool_limits

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.ensemble.device import devices_for
from tapestry_ops.ensemble.plan import RecipePlan
from tapestry_ops.ensemble.slurm import run_array
from tapestry_ops.members.neural.fold import OLD_EPISODES_PER_EPOCH
from tapestry_ops.members.neural.member_file import write_member
from tapestry_ops.members.neural.training import fit_pack

log = logging.getLogger(__name__)

_PROGRESS_SECONDS = 20
WORKER_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    # glibc hands each large freed tensor back to the kernel, and the next step faults it in again.
    "MALLOC_MMAP_THRESHOLD_": str(2**30),
    "MALLOC_TRIM_THRESHOLD_": str(2**31),
}


@dataclass(frozen=True)
class Compute:
    device: str = "auto"
    workers: int = 1
    slurm: Mapping[str, object] | None = None
    """Parameters for submitit's `SlurmExecutor`. With them, packs run as one job array."""
    wait_minutes: float = 360
    """How long to wait for Slurm to finish one more job."""


@dataclass(frozen=True, eq=False)
class Job:
    label: str
    plan: RecipePlan
    seeds: tuple[int, ...]
    folder: Path

    def unfitted(self) -> list[int]:
        return [seed for seed in self.seeds if not (self.folder / self.plan.file_name(seed)).exists()]

    def cost(self) -> float:
        """A rough count of core-seconds, to start the long jobs first and to tell if a fit is in time."""
        network, training = self.plan.recipe.network, self.plan.recipe.training
        draws = training.draws if network.head == "sampled" else 1
        layers = 100 + (training.cells or 416) * draws * (1 + 1.6 * network.blocks)
        epochs = min(2 * training.epochs, 130) if training.patience else training.epochs
        per_epoch = len(self.plan.data.training.origins) + OLD_EPISODES_PER_EPOCH * bool(training.old_seasons)
        episodes = epochs * per_epoch + 32 * training.ili_steps
        return len(self.unfitted()) * (1 + episodes * layers * network.width * (network.width + 130) * 1e-10)

    def __call__(self, device: str) -> None:
        if device != "cpu":
            torch.cuda.set_device(device)
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / f".{self.plan.digest}.lock"), threadpool_limits(1):
            if not (seeds := self.unfitted()):
                return
            shown = started = time.monotonic()

            def progress(message: str) -> None:
                nonlocal shown
                if time.monotonic() - shown > _PROGRESS_SECONDS:
                    shown = time.monotonic()
                    log.info("%s: %s", self.label, message)

            for member in fit_pack(self.plan.recipe, self.plan.data, seeds, device, progress):
                write_member(member, self.folder / self.plan.file_name(member.seed))
            log.info("%s: %d fitted in %.0f s", self.label, len(seeds), time.monotonic() - started)


def run_jobs(jobs: Sequence[Job], compute: Compute) -> None:
    if not jobs:
        return
    jobs = sorted(jobs, key=lambda job: job.cost(), reverse=True)
    log.info("Fitting %d members in %d packs", sum(len(job.unfitted()) for job in jobs), len(jobs))
    if compute.slurm is not None:
        tasks, logs = [partial(_run_on_its_node, job, compute.device) for job in jobs], jobs[0].folder.parent
        run_array(tasks, logs / "slurm", compute.slurm, WORKER_ENVIRONMENT, compute.wait_minutes)
        return
    is_short = sum(job.cost() for job in jobs) < 15  # Not worth starting a process, or proving a GPU.
    devices = devices_for("cpu" if is_short and compute.device == "auto" else compute.device)
    try:
        if is_short:
            for job in jobs:
                job(devices[0])
        else:
            _run_locally(jobs, devices, compute.workers)
    except RuntimeError as error:  # As torch reports a GPU that is full or gone.
        if compute.device != "auto" or devices == ("cpu",):
            raise
        log.warning("The GPU failed (%s). Fitting the rest on the CPU.", str(error).partition("\n")[0])
        _run_locally(jobs, ["cpu"], compute.workers)


def _run_on_its_node(job: Job, setting: str) -> None:
    job(devices_for(setting)[0])


def _run_locally(jobs: Sequence[Job], devices: Sequence[str], workers: int) -> None:
    """The jobs, longest first, are dealt to the devices in turn."""
    added = WORKER_ENVIRONMENT.keys() - os.environ.keys()
    os.environ.update({name: WORKER_ENVIRONMENT[name] for name in added})
    context = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(min(workers, len(jobs)), context, _start_worker, (log.getEffectiveLevel(),))
    try:
        for future in as_completed(map(pool.submit, jobs, cycle(devices))):
            future.result()
    except BrokenProcessPool:
        raise TapestryError(
            "A training process was killed, perhaps for lack of memory. Finished members are kept: "
            "run the command again, with fewer `workers` if it recurs."
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)
        for name in added:
            del os.environ[name]


def _start_worker(level: int) -> None:
    logging.basicConfig(format="%(message)s")
    log.setLevel(level)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """An orphan would hold its pack's lock against the next run."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
