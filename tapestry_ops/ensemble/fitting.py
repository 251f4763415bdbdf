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
from pathlib import Path

import torch
from filelock import FileLock
from threadpoolctl import threadpool_limits

from tapestry_ops.core.errors import TapestryError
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

            for member in fit_pack(self.plan.recipe, self.plan.data, seeds, pick_device(device), progress):
                write_member(member, self.folder / self.plan.file_name(member.seed))
            log.info("%s: %d fitted in %.0f s", self.label, len(seeds), time.monotonic() - started)


def pick_device(device: str) -> str:
    if device == "cuda" and not torch.cuda.is_available():
        raise TapestryError(
            'device is "cuda", but torch finds no GPU. Set device = "auto", or check the driver.'
        )
    return "cuda" if device != "cpu" and torch.cuda.is_available() else "cpu"


def run_jobs(jobs: Sequence[Job], compute: Compute) -> None:
    if not jobs:
        return
    jobs = sorted(jobs, key=Job.cost, reverse=True)
    log.info("Fitting %d members in %d packs", sum(len(job.unfitted()) for job in jobs), len(jobs))
    if compute.slurm is not None:
        tasks = [partial(job, compute.device) for job in jobs]
        run_array(tasks, jobs[0].folder.parent / "slurm", compute.slurm, WORKER_ENVIRONMENT)
    elif sum(job.cost() for job in jobs) < 15:  # Not worth the start-up of new processes.
        for job in jobs:
            job(compute.device)
    else:
        _run_locally(jobs, compute)


def _run_locally(jobs: Sequence[Job], compute: Compute) -> None:
    added = WORKER_ENVIRONMENT.keys() - os.environ.keys()
    os.environ.update({name: WORKER_ENVIRONMENT[name] for name in added})
    context = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(
        min(compute.workers, len(jobs)), context, _start_worker, (log.getEffectiveLevel(),)
    )
    try:
        for future in as_completed([pool.submit(job, compute.device) for job in jobs]):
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
