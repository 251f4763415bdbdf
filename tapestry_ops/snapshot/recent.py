"""The signals' recent reports at one instant, and how late they are."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np

from tapestry_ops.core.panel import Panel
from tapestry_ops.core.weeks import WEEK
from tapestry_ops.prepare.late_weeks import MAX_WEEKS_LATE
from tapestry_ops.prepare.screening.nationwide import unreleased
from tapestry_ops.snapshot.view import View

CONTEXT_WEEKS = 60


@dataclass(frozen=True, eq=False)
class Recent(View):
    @cached_property
    def reported(self) -> Panel:
        """The signals' newest `CONTEXT_WEEKS`, unscreened."""
        return self.known(
            [signal.name for signal in self.signals], self.reference_date - CONTEXT_WEEKS * WEEK
        )

    @cached_property
    def coverage(self) -> Panel:
        """The share of hospitals behind each count of `reported`."""
        history = self._evidence.history(self.reported.series[0])
        return history.coverage_as_of(self.instant, self.reported.first_week, self.last_week, self.locations)

    @cached_property
    def stand_in_cells(self) -> int:
        """Of the newest 12 weeks: ED stand-ins under `prospective`, and final values under `published`."""
        panel = self.reported
        released = self.released(self.instant, panel.series, panel.first_week, panel.last_week)
        return int((np.isnan(released.values) & ~np.isnan(panel.values))[-12:].sum())

    @cached_property
    def newest_weeks(self) -> dict[str, date | None]:
        """For each signal, the newest week that half of the locations report.

        A quarter are enough once the others are no longer waited for.
        """
        return {name: self._newest_week(name) for name in self.reported.series}

    def _newest_week(self, signal: str) -> date | None:
        values = self.reported[signal][:, np.isin(self.locations, self._asked(signal))]
        enough = np.where(unreleased(values[..., None])[:, 0], 0.5, 0.25)
        return max(np.array(self.reported.weeks)[(~np.isnan(values)).mean(axis=1) >= enough], default=None)

    @cached_property
    def silent(self) -> set[str]:
        """Where most places have stopped reporting, those places. The rest are too few to speak for them."""
        is_silent = np.isnan(self.reported.values[-MAX_WEEKS_LATE - 1 :]).all(axis=(0, 2))
        is_most = self.is_recent and is_silent.mean() > 0.5
        return {self.locations[place] for place in np.flatnonzero(is_silent & is_most)}

    def _asked(self, signal: str) -> tuple[str, ...]:
        return self._evidence.asked.get(signal) or self.locations

    @property
    def newest_week(self) -> date | None:
        return max(filter(None, self.newest_weeks.values()), default=None)

    @property
    def is_recent(self) -> bool:
        return (self.newest_week or date.min) >= self.last_week - MAX_WEEKS_LATE * WEEK

    @property
    def late(self) -> list[str]:
        """The signals whose newest week is not out. Not ED with stand-ins, or one absent all year.

        Nor does a round wait for a signal that is asked of only a few places.
        """
        weeks, first = self.newest_weeks, self.signals[0].name
        return [
            name
            for name, week in weeks.items()
            if week != self.last_week and (name == first or (week and not self.stand_in_cells))
            if 2 * len(self._asked(name)) >= len(self._asked(first))
        ]
