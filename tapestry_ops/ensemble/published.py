"""The scores that were published for an ensemble, and what is known of why ours differ."""

from typing import Annotated, Self

from pydantic import Field, StringConstraints, model_validator

from tapestry_ops.members.recipe import Section

Season = Annotated[str, StringConstraints(pattern=r"^202(3-24|4-25|5-26)$")]


class Figures(Section):
    native: float | None = None
    log: float | None = None
    ed: float | None = None


class Cause(Figures):
    """A difference from the research. Its figures are how our scores changed when we did as they do."""

    name: str
    method: str = Field(min_length=1)
    """How they were measured, or why they were not."""
    removed: bool = False
    """Whether a backtest now does as they do, so that its scores include the change."""


class Published(Figures):
    """Relative WIS under the `published` protocol with the development seeds, for a backtest to verify."""

    all_diseases: dict[Season, float] = Field(default_factory=dict)
    """By season, over the targets of the three hubs."""
    tolerance: float = 0.06
    causes: tuple[Cause, ...] = ()

    @model_validator(mode="after")
    def _check_figures(self) -> Self:
        if not self.figures:
            raise ValueError("it needs a score: native, log, ed or all_diseases")
        return self

    @property
    def figures(self) -> dict[str, float]:
        return self.model_dump(include=set(Figures.model_fields), exclude_none=True) | self.all_diseases
