"""What screening hands on: the values to forecast from, its findings, and the doubt that remains."""

from dataclasses import dataclass

import numpy as np

from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.panel import Panel
from tapestry_ops.core.quantiles import LEVELS, units_of, widen_for_doubt
from tapestry_ops.core.series import Series
from tapestry_ops.core.signals import SIGNALS
from tapestry_ops.prepare.doubt import cover_both, with_width
from tapestry_ops.prepare.screening.flags import Flag


@dataclass(frozen=True, eq=False)
class Screened:
    """The arrays are `[location, signal]`, in the order of `signals`."""

    panel: Panel
    flags: tuple[Flag, ...]
    widening: Floats
    """The factor for the forecast's spread about its median. 1 leaves it alone."""
    rival_ratio: Floats | float = 1.0
    """Where the newest week has two readings, the one that we doubt over the one that we use."""
    rival_chance: Floats | float = 0.0
    """The chance that the doubted reading is the right one."""
    signals: tuple[Series, ...] = ()
    """Those that were screened. By default, the panel's built-in ones."""

    @property
    def needs_look(self) -> tuple[Flag, ...]:
        """The findings that a person should see before the forecast is sent."""
        return tuple(flag for flag in self.flags if flag.needs_look)

    @property
    def doubt(self) -> Floats:
        """All that `spread` reads, as `[3, location, signal]`. It belongs in the key of a forecast."""
        return np.stack(np.broadcast_arrays(self.widening, self.rival_ratio, self.rival_chance))

    def spread(self, quantiles: Floats, levels: Floats = LEVELS) -> Floats:
        """`quantiles[location, signal, horizon, level]`: widened, covering both readings, never a point."""
        units = units_of(self.signals or signals_in(self.panel))
        widening, ratio, chance = self.doubt[..., None]
        widened = widen_for_doubt(quantiles, widening)
        spread = with_width(cover_both(widened / units, levels, ratio, chance), levels)
        return np.where(spread == widened / units, widened, spread * units)


def signals_in(panel: Panel) -> tuple[Series, ...]:
    return tuple(SIGNALS[name] for name in panel.series if name in SIGNALS)
