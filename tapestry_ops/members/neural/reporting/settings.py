"""The parts of a recipe that say how reports go wrong, and how they are corrected."""

from typing import Literal

from pydantic import Field

from tapestry_ops.core.signals import Kind
from tapestry_ops.members.recipe import Section


class ErrorSettings(Section):
    signals: tuple[Kind, ...] = ("admissions",)
    strength: float = Field(1.0, ge=0, le=5)
    random_strength: bool = False
    copy_missing: bool = False
    synchronised: bool = False
    published_donor_season: int | None = None


class NowcasterSettings(Section):
    model: Literal["tree", "neural"] = "tree"
    """Retired: a bundle with the neural one still forecasts, and none is fitted."""
    pairs: Literal["real", "synthetic"] = "real"
    l2: float = Field(30.0, ge=0)
    signals: tuple[Kind, ...] = ("admissions",)
    weeks: int = Field(2, ge=1, le=8)
    strength: float = Field(1.0, ge=0, le=2)
    view: Literal["corrected", "raw", "half"] = "corrected"


class HistorySettings(Section):
    kind: Literal["frozen-corrected", "fresh-raw", "first-reports", "final"] = "frozen-corrected"
    realisations: int = Field(1, ge=1, le=16)
    uncorrected_chance: float = Field(0.0, ge=0, le=1)
    real_report_chance: float = Field(0.0, ge=0, le=1)
    noise: float = Field(0.0, ge=0, le=1)
    noise_skew: float = Field(0.0, ge=0, le=1)
    late_ed_chance: float = Field(0.0, ge=0, le=1)
    steepness: float = Field(0.0, ge=0, le=0.5)
    calendar_shift_chance: float = Field(0.0, ge=0, le=1)
    masking_chance: float = Field(0.0, ge=0, le=1)
    gaps_only: bool = False
