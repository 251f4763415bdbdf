"""The cells under screening: what was reported, what is used, and why."""

from collections.abc import Sequence

import numpy as np

from tapestry_ops.core.arrays import Bools, Floats, observed_mean
from tapestry_ops.core.geography import Geography
from tapestry_ops.core.panel import Panel
from tapestry_ops.core.series import Series
from tapestry_ops.prepare.corrections import Corrections
from tapestry_ops.prepare.screening.estimates import typical_levels
from tapestry_ops.prepare.screening.flags import FlagKind

_FEW_PLACES = 5


class Worksheet:
    """One disease's signals in units, as `[week, place, signal]`."""

    def __init__(self, panel: Panel, signals: Sequence[Series], geography: Geography, fill_late: bool):
        self.panel, self.signals, self.geography = panel, tuple(signals), geography
        self.fill_late = fill_late
        self.reported = np.stack([panel[signal.name] / signal.unit for signal in signals], axis=-1)
        self.used = self.reported.copy()
        self.kinds = np.full(self.used.shape, "", "U10")
        self.trusted = np.zeros(self.used.shape, bool)
        """The user has set or kept the value."""
        self.doubted = np.zeros(self.used.shape[1:])
        """`[place, signal]`: the log error that a newest report may have, though it is used."""
        self.common_doubt: Floats = np.zeros(len(signals))
        """The same for all places at once."""
        self.slack: Floats = np.zeros(self.used.shape)
        """What chance swings add to each log threshold."""

        self.is_count = np.array([signal.is_count for signal in signals])
        self.is_part = np.array([code != geography.total for code in panel.locations])
        self.total = None if self.is_part.all() else int(self.is_part.argmin())
        # The median of a handful of places moves with any one fault, so their total stands in for it.
        is_few = self.total is not None and len(panel.locations) <= _FEW_PLACES
        self.voters = ~self.is_part if is_few else self.is_part
        self.populations = np.array([geography.populations.get(code, np.nan) for code in panel.locations])

    def typical(self, units: Floats | None = None) -> Floats:
        scales = np.where(self.is_count, self.populations[:, None], 1)
        return typical_levels(self.used if units is None else units, self.voters, scales)

    def set_aside(self, cells: Bools, kind: FlagKind) -> None:
        """Take out those of `cells` that hold a report, and that the user has not vouched for."""
        cells = cells & ~self.trusted & ~np.isnan(self.used)
        self.used[cells], self.kinds[cells] = np.nan, kind

    def correct(self, corrections: Corrections) -> None:
        for column, signal in enumerate(self.signals):
            for entry in corrections.to_cells(self.panel, signal.name):
                cell = self.panel.index(entry.week), self.panel.locations.index(entry.location), column
                self.kinds[cell] = "kept" if entry.action == "keep" else entry.action
                self.used[cell] = self.reported[cell] if entry.action == "keep" else entry.value / signal.unit
                self.trusted[cell] = entry.action != "set aside"

    def weights(self) -> Floats:
        """`[place]`: each one's part in the total's shares, by its counts or else by its population."""
        sizes: Floats = self.populations
        if self.is_count.any():
            sizes = observed_mean(self.used[..., self.is_count.argmax()], 0)
        return np.asarray(np.nan_to_num(sizes / np.fmax(sizes[~self.is_part].sum(), 1)))
