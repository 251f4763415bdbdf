"""The network's recipe: everything about how it is fitted. No torch here."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, model_validator

from tapestry_ops.core.errors import UsageError
from tapestry_ops.core.signals import KINDS, Disease, Kind, signals_of
from tapestry_ops.members.neural.reporting.episodes import as_covariates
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
    diseases: tuple[Disease, ...] = ()
    """Whose signals it reads, beside those of the disease that it forecasts."""
    final_flag: bool = False
    multiscale: bool = False
    growth: bool = False
    turns: bool = False
    holidays: bool = False
    ed_floor: float = Field(0.001, ge=0.00001, le=0.01)
    """The ED share that plays the part of the 1 in ln(1 + admissions), in `growth` and in `loss.log_ed`."""
    relative: float = Field(0.0, ge=0, le=1)
    """How far each series is rescaled toward its usual level. At 1 the network sees only its shape."""

    @property
    def per_week(self) -> int:
        """A cell's inputs: its value, whether it has one, and perhaps whether that is final."""
        return 2 + self.final_flag


class NetworkSettings(Section):
    head: Literal["sampled", "quantile"] = "sampled"
    width: int = Field(96, ge=4, le=2048)
    blocks: int = Field(0, ge=0, le=12)
    neighbours: bool | Literal["all"] = False


class LossSettings(Section):
    signals: tuple[Kind, ...] = Field(KINDS, min_length=1)
    """What it learns and forecasts."""
    reconstruction: float = Field(0.0, ge=0)
    four_week_total: float = Field(0.0, ge=0)
    log: float = Field(0.0, ge=0)
    log_ed: float = Field(0.0, ge=0)

    def of_future_weeks(self) -> LossSettings:
        """Without the auxiliary terms."""
        return LossSettings(signals=self.signals, log=self.log, log_ed=self.log_ed)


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
    """Retired: a calibrated bundle still forecasts, and none is fitted."""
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
        if self.inputs.final_flag and self.histories.kind != "first-reports":
            raise ValueError(
                'inputs.final_flag is learnt from histories.kind = "first-reports", so it needs that'
            )
        if len(set(self.inputs.diseases)) < len(self.inputs.diseases):
            raise ValueError("inputs.diseases lists a disease twice")
        return self

    def prepare(self, snapshot: Snapshot) -> Training:
        from tapestry_ops.members.neural.material import training_of

        if self.training.calibrate or self.nowcaster.model != "tree":
            raise UsageError(
                "training.calibrate and nowcaster.model can no longer be fitted. Delete them from the "
                "ensemble's file; `tail_stretch` widens a forecast."
            )
        return training_of(self, snapshot)

    def predict(self, members: Sequence[Member], snapshot: Snapshot) -> Prediction:
        from tapestry_ops.members.neural.member import predict

        return predict(members, snapshot)

    @property
    def fit_version(self) -> int:  # type: ignore[override]
        """A recipe that neither selects its epochs nor uses real pairs is fitted as in version 1."""
        has_real_pairs = self.nowcaster.signals and self.nowcaster.pairs == "real"
        return 2 if self.training.patience or has_real_pairs else 1

    @property
    def covariates(self) -> tuple[str, ...]:
        return (*self.inputs.covariates, *(s.name for d in self.inputs.diseases for s in signals_of(d)))

    @property
    def description(self) -> str:
        nowcasters = "tree nowcasters" if self.nowcaster.model == "tree" else "neural nowcasters"
        return "small neural networks" + (
            f" on reports corrected by {nowcasters}" if self.nowcaster.signals else ""
        )

    @property
    def needs_fluview(self) -> bool:
        return bool(self.training.ili_steps or self.training.old_seasons)

    def reading(self, series: Sequence[str]) -> Self:
        """Without the covariates and diseases that are not among `series`."""
        kept = {
            "covariates": tuple(
                name for name in self.inputs.covariates if as_covariates([name])[0] in series
            ),
            "diseases": tuple(d for d in self.inputs.diseases if signals_of(d)[0].name in series),
        }
        return self.model_copy(update={"inputs": self.inputs.model_copy(update=kept)})
