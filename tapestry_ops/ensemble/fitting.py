"""Running packs: here, on local processes or as a Slurm array. Each runs the same `Job`."""

import logging
import os
import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import as_completed
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from pathlib import Path

from filelock import FileLock
from threadpoolctl import threadpool_limits

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.ensemble.member_file import write_member
from tapestry_ops.ensemble.plan import file_name, fit_key
from tapestry_ops.ensemble.slurm import run_array
from tapestry_ops.members.recipe import Training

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
    training: Training
    seeds: tuple[int, ...]
    folder: Path

    def unfitted(self) -> list[int]:
        return [seed for seed in self.seeds if not (self.folder / file_name(self.training, seed)).exists()]

    def cost(self) -> float:
        return len(self.unfitted()) * self.training.seconds

    def __call__(self, device: str) -> None:
        device = device if self.training.recipe.uses_gpu else "cpu"
        if device != "cpu":
            import torch

            torch.cuda.set_device(device)
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / f".{fit_key(self.training)}.lock"), threadpool_limits(1):
            if not (seeds := self.unfitted()):
                return
            shown = started = time.monotonic()

            def progress(message: str) -> None:
                nonlocal shown
                if time.monotonic() - shown > _PROGRESS_SECONDS:
                    shown = time.monotonic()
                    log.info("%s: %s", self.label, message)

            for member in self.training.fit(seeds, device, progress):
                write_member(
                    member, self.training.recipe, self.folder / file_name(self.training, member.seed)
                )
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
    devices = _devices(jobs, "cpu" if is_short and compute.device == "auto" else compute.device)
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
    job(_devices([job], setting)[0])


def _devices(jobs: Sequence[Job], setting: str) -> tuple[str, ...]:
    if setting == "cpu" or not any(job.training.recipe.uses_gpu for job in jobs):
        return ("cpu",)
    from tapestry_ops.ensemble.device import devices_for

    return devices_for(setting)


def _run_locally(jobs: Sequence[Job], devices: Sequence[str], workers: int) -> None:
    """The jobs, longest first, are dealt to the devices in turn."""
    from joblib.externals import loky  # Unlike multiprocessing, it does not run the user's script again.

    pool = loky.ProcessPoolExecutor(
        min(workers, len(jobs)),
        initializer=_start_worker,
        initargs=(log.getEffectiveLevel(), os.getpid()),
        env={name: os.environ.get(name, value) for name, value in WORKER_ENVIRONMENT.items()},
    )
    try:
        for future in as_completed(map(pool.submit, jobs, cycle(devices))):
            future.result()
    except loky.BrokenProcessPool:
        raise TapestryError(
            "A training process was killed, perhaps for lack of memory. Finished members are kept: "
            "run the command again, with fewer `workers` if it recurs."
        ) from None
    finally:
        pool.shutdown(kill_workers=True)


def _start_worker(level: int, parent: int) -> None:
    logging.basicConfig(format="%(message)s")
    log.setLevel(level)
    threading.Thread(target=_exit_with_parent, args=[parent], daemon=True).start()


def _exit_with_parent(parent: int) -> None:
    """An orphan would hold its pack's lock against the next run."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)
