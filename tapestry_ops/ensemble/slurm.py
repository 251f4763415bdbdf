"""Running packs as one Slurm job array, through submitit."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tapestry_ops.core.errors import TapestryError

log = logging.getLogger(__name__)

_REQUEUES = 10
_POLL_SECONDS = 1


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
    wait_minutes: float,
) -> None:
    """Wait for all the tasks, unless none ends for `wait_minutes`. The nodes must share the folder `logs`."""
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
        for job in _as_they_end(jobs, wait_minutes):
            job.result()
    except UncompletedJobError:
        raise TapestryError(
            f"Slurm job {job.job_id} failed; see {job.paths.stderr}. Run this again to resume."
        ) from None
    finally:
        for unfinished in (job for job in jobs if not job.paths.result_pickle.exists()):
            unfinished.cancel(check=False)


def _as_they_end(jobs: Sequence[Any], wait_minutes: float) -> Iterator[Any]:
    waiting, progress = list(jobs), time.monotonic()
    while waiting:
        if ended := next((job for job in waiting if job.done()), None):
            yield ended
            waiting.remove(ended)
            progress = time.monotonic()
        elif time.monotonic() - progress > 60 * wait_minutes:
            raise TapestryError(
                f"Slurm finished no job in {wait_minutes:.0f} minutes, so the {len(waiting)} left were "
                "cancelled. Finished members are kept. Raise slurm.wait_minutes, or remove [slurm]."
            )
        else:
            time.sleep(_POLL_SECONDS)
