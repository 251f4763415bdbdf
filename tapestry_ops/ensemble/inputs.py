"""One round's inputs, as the members are given them."""

import hashlib
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.panel import Panel
from tapestry_ops.core.signals import SIGNALS
from tapestry_ops.core.weeks import WEEK
from tapestry_ops.ensemble.evidence import RoundData
from tapestry_ops.hub.rounds import Round
from tapestry_ops.prepare.chain_ladder import revise
from tapestry_ops.prepare.corrections import Corrections
from tapestry_ops.prepare.late_weeks import MAX_WEEKS_LATE
from tapestry_ops.prepare.screening import Screened


@dataclass(frozen=True, eq=False)
class RoundInputs:
    round: Round
    data: RoundData
    screened: Screened
    corrections: Corrections
    rules: Path
    """The hub's configuration and populations as they stood for the round."""
    populations: dict[str, float]

    @property
    def panel(self) -> Panel:
        """What the members are given."""
        screened, revisions = self.screened.panel, self.data.revisions
        return screened if revisions is None else revise(screened, self.data.panel, revisions)

    @property
    def late(self) -> list[str]:
        """The signals whose newest week is not out. ED stand-ins always lack it, and don't count."""
        return [
            name
            for name, week in self.data.newest_weeks.items()
            if week != self.data.panel.last_week and (SIGNALS[name].is_count or not self.data.stand_in_cells)
        ]

    @property
    def digest(self) -> str:
        """Changes when a release, a correction or the hub's rules change what the file is made from."""
        day, screened = self.round.reference_date, self.screened
        withheld = [sorted(self.corrections.withheld(day, name)) for name in self.data.newest_weeks]
        values = np.nan_to_num(self.panel.values, nan=-1).tobytes() + screened.widening.tobytes()
        return hashlib.sha256(values + repr([withheld, self.rules.name]).encode()).hexdigest()

    @property
    def newest_week(self) -> date | None:
        return max(filter(None, self.data.newest_weeks.values()), default=None)

    @property
    def is_recent(self) -> bool:
        """A network that sees no recent week would forecast next to nothing, with confidence."""
        return (self.newest_week or date.min) >= self.data.panel.last_week - MAX_WEEKS_LATE * WEEK

    def require_recent(self) -> None:
        if not self.is_recent:
            held = f"nothing after {self.newest_week}" if self.newest_week else "no recent data"
            raise TapestryError(
                f"For the round of {self.round.reference_date} the archive has {held}, which is too old to "
                "forecast from. Run `tapestry-ops fetch`, add releases with `tapestry-ops import`, or take "
                "another date."
            )
