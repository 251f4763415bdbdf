"""Fitting bundles ahead of their rounds, and never into a deadline."""

import logging
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta

from tapestry_ops.engine.forecaster import Forecaster
from tapestry_ops.weekly.faults import explain
from tapestry_ops.workspace.settings import SlurmSettings

log = logging.getLogger(__name__)

_SAFETY = 2
"""The estimate is rough, and the machine may be busy."""
_TO_FORECAST_AND_SEND = timedelta(minutes=10)
_LEFT_TO_THE_GPU_UNTIL = timedelta(hours=12)


def ends_in_time(seconds: float, now: datetime, deadline: datetime) -> bool:
    return now + timedelta(seconds=_SAFETY * seconds) + _TO_FORECAST_AND_SEND <= deadline


@dataclass(frozen=True, eq=False)
class PendingFit:
    forecaster: Forecaster
    day: date
    deadline: datetime
    """The hub's next deadline, which may be an earlier round's."""
    is_shadow: bool

    def __str__(self) -> str:
        return f"{self.forecaster.ensemble.name} for {self.forecaster.hub.name} {self.day}"

    def should_start(self, only_if_late: bool) -> bool:
        seconds, now = self.forecaster.seconds_to_train(self.day), datetime.now(UTC)
        if not seconds or (
            only_if_late and ends_in_time(seconds, now + _LEFT_TO_THE_GPU_UNTIL, self.deadline)
        ):
            return False
        if not (in_time := ends_in_time(seconds, now, self.deadline)):
            log.warning("Not fitting %s: about %.0f minutes may miss the deadline.", self, seconds / 60)
        return in_time

    def fit(self) -> None:
        """If the cluster or the GPU fails, this machine's CPU takes over."""
        log.info("Fitting %s", self)
        settings = self.forecaster.workspace.settings
        try:
            self._fit_with(slurm=settings.slurm and self._impatient(settings.slurm))
        except Exception as error:
            if (settings.slurm is None and settings.device == "cpu") or not self.should_start(False):
                raise
            log.warning("%s Fitting on this machine's CPU instead.", explain(error))
            self._fit_with(slurm=None, device="cpu")

    def _impatient(self, slurm: SlurmSettings) -> SlurmSettings:
        """Wait for the queue for half the time that this machine's CPU could spare, at most."""
        needed = (
            timedelta(seconds=_SAFETY * self.forecaster.seconds_to_train(self.day)) + _TO_FORECAST_AND_SEND
        )
        spare = (self.deadline - datetime.now(UTC) - needed) / timedelta(minutes=1)
        return slurm.model_copy(update={"wait_minutes": min(slurm.patience, max(spare / 2, 0.01))})

    def _fit_with(self, **changes: object) -> None:
        old = self.forecaster
        settings = old.workspace.settings.model_copy(update=changes)
        changed = Forecaster(replace(old.workspace, settings=settings), old.hub, old.ensemble)
        (old if settings == old.workspace.settings else changed).bundle(self.day)
