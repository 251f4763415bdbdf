"""The network's recipe: everything about how it is fitted. No torch here."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, model_validator

from tapestry_ops.members.neural.reporting.settings import (
    ErrorSettings,
    HistorySettings,
    NowcasterSettings,
)
from tapestry_ops.members.neural.reporting.vintages import REPORTED_WEEKS
from tapestry_ops.members.recipe import Member, Recipe, Section, Training

if TYPE_CHECKING:
    from tapestry_ops.core.forecast import Prediction
    from tapestry_ops.snapshot.snapshot import Snapshot


class InputSettings(Section):
    lookback: int = Field(12, ge=8, le=REPORTED_WEEKS)
    count_root: Literal[2, 4] = 2
    covariates: tuple[str, ...] = ()
    multiscale: bool = False
    growth: bool = False
    turns: bool = False
    holidays: bool = False
    ed_floor: float = Field(0.001, ge=0.00001, le=0.01)
    """The ED share that plays the part of the 1 in ln(1 + admissions), in `growth` and in `loss.log_ed`."""
    relative: float = Field(0.0, ge=0, le=1)
    """How far each series is rescaled toward its usual level. At 1 the network sees only its shape."""


class NetworkSettings(Section):
    head: Literal["sampled", "quantile"] = "sampled"
    width: int = Field(96, ge=4, le=2048)
    blocks: int = Field(0, ge=0, le=12)
    neighbours: bool = False


class LossSettings(Section):
    reconstruction: float = Field(0.0, ge=0)
    four_week_total: float = Field(0.0, ge=0)
    log: float = Field(0.0, ge=0)
    log_ed: float = Field(0.0, ge=0)

    def of_future_weeks(self) -> LossSettings:
        """Without the auxiliary terms."""
        return LossSettings(log=self.log, log_ed=self.log_ed)


class TrainingSettings(Section):
    rate: float = Field(0.002, gt=0, le=1)
    batch: int = Field(8, ge=1, le=1024)
    epochs: int = Field(160, ge=1, le=10_000)
    patience: int = Field(25, ge=0)
    """0 trains for exactly `epochs`, with no selection."""
    ili_steps: int = Field(0, ge=0, le=100_000)
    old_seasons: float = Field(0.0, ge=0, le=10)
    """The weight of the ILI x positivity seasons in the loss, where the modern seasons have 1."""
    replace_voluntary: bool = False
    averaging: float = Field(0.0, ge=0, lt=1)
    """Keep a moving average of the weights, with this decay per step."""
    weight_decay: float = Field(0.0, ge=0, le=10)
    calibrate: bool = False
    draws: int = Field(2, ge=2, le=1024)
    shared_noise: bool = False
    cells: int = Field(48, ge=0, le=4096)
    """Cells scored per episode, sampled by their weight in the loss. 0 scores every cell."""


class NetworkRecipe(Recipe):
    uses_gpu = True

    inputs: InputSettings = InputSettings()
    network: NetworkSettings = NetworkSettings()
    loss: LossSettings = LossSettings()
    training: TrainingSettings = TrainingSettings()
    histories: HistorySettings = HistorySettings()
    errors: ErrorSettings = ErrorSettings()
    nowcaster: NowcasterSettings = NowcasterSettings()

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if self.loss.four_week_total and self.network.head != "sampled":
            raise ValueError('loss.four_week_total sums paths, so it needs network.head = "sampled"')
        if self.training.calibrate and not self.training.patience:
            raise ValueError(
                "training.calibrate uses the validation weeks, so it needs training.patience above 0"
            )
        return self

    def prepare(self, snapshot: Snapshot) -> Training:
        from tapestry_ops.members.neural.material import training_of

        return training_of(self, snapshot)

    def predict(self, members: Sequence[Member], snapshot: Snapshot) -> Prediction:
        from tapestry_ops.members.neural.member import predict

        return predict(members, snapshot)

    @property
    def covariates(self) -> tuple[str, ...]:
        return self.inputs.covariates

    @property
    def description(self) -> str:
        nowcasters = "tree nowcasters" if self.nowcaster.model == "tree" else "neural nowcasters"
        return "small neural networks" + (
            f" on reports corrected by {nowcasters}" if self.nowcaster.signals else ""
        )

    @property
    def needs_fluview(self) -> bool:
        return bool(self.training.ili_steps or self.training.old_seasons)

    def with_covariates(self, covariates: tuple[str, ...]) -> Self:
        return self.model_copy(update={"inputs": self.inputs.model_copy(update={"covariates": covariates})})
