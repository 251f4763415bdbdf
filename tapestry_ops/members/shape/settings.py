"""The tables of a shape recipe."""

from pydantic import Field

from tapestry_ops.members.recipe import Section


class Mix(Section):
    """How much each source counts in training. One that the archive lacks is left out."""

    waves: float = Field(0.6, gt=0)
    drifts: float = Field(0.4, ge=0)
    old_flu: float = Field(1.0, ge=0)
    ili: float = Field(0.3, ge=0)
    flu: float = Field(1.0, ge=0)
    covid: float = Field(1.0, ge=0)
    rsv: float = Field(0.7, ge=0)
    own: float = Field(2.0, gt=0)
    """A factor for the disease that is to be forecast."""


class Doubts(Section):
    """How far training keeps the network from trusting the calendar."""

    hide_chance: float = Field(0.1, ge=0, le=1)
    """That an episode's disease is hidden, and with it the calendar, the holidays and the level."""
    shift_chance: float = Field(0.5, ge=0, le=1)
    """That its time of year is moved, by about four weeks."""
    shift_holidays: bool = False
