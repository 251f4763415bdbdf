"""Screening the newest reports: finding values that cannot be right, and estimating those and the gaps."""

from tapestry_ops.prepare.screening.flags import Flag, FlagKind
from tapestry_ops.prepare.screening.screen import fill_absent, screen
from tapestry_ops.prepare.screening.screened import Screened
from tapestry_ops.prepare.screening.zeros import drop_false_zeros

__all__ = ["Flag", "FlagKind", "Screened", "drop_false_zeros", "fill_absent", "screen"]
