"""Running packs as one Slurm job array, through submitit."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tapestry_ops.core.errors import TapestryError

log = logging.getLogger(__name__)

_REQUEUES = 10


@dataclass(frozen=True)
class _Requeued:
    """A task that is queued again when pre-empted. A pack resumes from its finished members."""

    task: Callable[[], None]

    def __call__(self) -> None:
        self.task()

    def checkpoint(self) -> Any:
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self)


def run_array(
    tasks: Sequence[Callable[[], None]],
    logs: Path,
    parameters: Mapping[str, object],
    environment: Mapping[str, str],
) -> None:
    """Wait for all the tasks. `logs` must be on a disk that the nodes share."""
    try:
        import submitit
        from submitit.core.utils import FailedJobError, UncompletedJobError
    except ImportError:
        raise TapestryError(
            "The [slurm] settings need submitit. Install this package's `slurm` extra."
        ) from None

    try:
        executor = submitit.SlurmExecutor(logs, max_num_timeout=_REQUEUES)
        setup = [f"export {name}={value}" for name, value in environment.items()]
        executor.update_parameters(job_name="tapestry-fit", setup=setup, **parameters)
        jobs = executor.submit_array([_Requeued(task) for task in tasks])
    except (RuntimeError, FailedJobError) as error:
        raise TapestryError(
            f"Slurm did not take the fits: {str(error).strip()} Correct the [slurm] settings, or remove them."
        ) from None
    log.info("Queued Slurm jobs %s to %s; their logs are in %s", jobs[0].job_id, jobs[-1].job_id, logs)
    try:
        for job in jobs:
            job.result()
    except UncompletedJobError:
        raise TapestryError(
            f"Slurm job {job.job_id} failed; see {job.paths.stderr}. Run this again to resume."
        ) from None
    finally:
        for unfinished in (job for job in jobs if not job.paths.result_pickle.exists()):
            unfinished.cancel(check=False)
