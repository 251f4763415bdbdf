"""The workings of a forecast: for each place, the steps from its reports to each recipe's median.

They are kept beside the file, so that it can be explained later without running any member again.
"""

from collections.abc import Collection
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, ValidationError

from tapestry_ops.core.arrays import Floats, observed_mean
from tapestry_ops.core.forecast import NOWCAST_WEEKS, Forecast
from tapestry_ops.core.quantiles import MEDIAN
from tapestry_ops.core.weeks import WEEK
from tapestry_ops.prepare.screening.flags import EVERYWHERE
from tapestry_ops.snapshot.snapshot import Snapshot

PAST_WEEKS = 12
Numbers = list[float | None]


class CorrectionTrace(BaseModel, frozen=True):
    action: str
    week: str
    reason: str


class Trace(BaseModel, frozen=True):
    """One signal in one place. The first four lists are the newest `PAST_WEEKS`, and null is missing."""

    reported_before: Numbers
    """As released by the deadline of the round before."""
    reported: Numbers
    screened: Numbers
    nowcast: Numbers
    medians: dict[str, Numbers]
    """By recipe and horizon: the mean of its members' medians."""
    widening: float
    flags: list[str]
    needs_look: bool
    corrections: list[CorrectionTrace]


class Workings(BaseModel, frozen=True):
    format: Literal[1] = 1
    file_sha256: str
    recent_scores: dict[str, float | None]
    traces: dict[str, dict[str, Trace]]
    """By signal and location."""

    @classmethod
    def of(cls, snapshot: Snapshot, forecast: Forecast, file_sha256: str) -> Self:
        names, last = [signal.name for signal in forecast.signals], snapshot.last_week
        first, screened = last - (PAST_WEEKS - 1) * WEEK, snapshot.screened
        before = snapshot.released(snapshot.deadline(last), names, first, last)
        panels = before, snapshot.reported, screened.panel, snapshot.panel
        steps = np.array([np.moveaxis(p.between(first, last).select(names).values, 0, -1) for p in panels])
        if (nowcast := forecast.nowcast) is not None:
            steps[-1, ..., -NOWCAST_WEEKS:] = nowcast
        medians = {name: observed_mean(r.quantiles[..., MEDIAN], 0) for name, r in forecast.recipes.items()}

        def trace(place: int, column: int) -> Trace:
            code, name = forecast.locations[place], names[column]
            flags = [
                f for f in screened.flags if f.series == name and (f.location == code or f.kind in EVERYWHERE)
            ]
            before, reported, used, nowcast = map(_values, steps[:, place, column])
            return Trace(
                reported_before=before,
                reported=reported,
                screened=used,
                nowcast=nowcast,
                medians={recipe: _values(values[place, column]) for recipe, values in medians.items()},
                widening=screened.widening[place, screened.panel.series.index(name)],
                flags=[flag.message for flag in flags],
                needs_look=any(flag.needs_look for flag in flags),
                corrections=[
                    CorrectionTrace(action=entry.action, week=str(entry.week), reason=entry.reason)
                    for entry in snapshot.corrections.entries
                    if entry.location == code and name in entry.series
                    if (entry.week == last + WEEK if entry.action == "withhold" else entry.week >= first)
                ],
            )

        traces = {
            name: {code: trace(place, column) for place, code in enumerate(forecast.locations)}
            for column, name in enumerate(names)
        }
        return cls(file_sha256=file_sha256, recent_scores=dict(forecast.recent_scores), traces=traces)

    def keeping(self, earlier: "Workings | None", signals: Collection[str]) -> Self:
        """With the earlier traces of these signals, whose rows have not been forecast again."""
        fresh = {name: traces for name, traces in self.traces.items() if name not in signals}
        kept = {name: earlier.traces[name] for name in signals if earlier and name in earlier.traces}
        return self.model_copy(update={"traces": fresh | kept})

    @classmethod
    def read(cls, path: Path, file_sha256: str) -> Self | None:
        """None unless they are there, and are those of the file with this hash."""
        try:
            workings = cls.model_validate_json(path.read_bytes())
        except (OSError, ValidationError):
            return None
        return workings if workings.file_sha256 == file_sha256 else None


def _values(values: Floats) -> Numbers:
    return [None if value != value else round(value, 7) for value in values.tolist()]
