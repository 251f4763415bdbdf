"""A file whose targets have different deadlines: some rows stay as they were sent, and some follow later."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from tapestry_ops.core.cache import content_key
from tapestry_ops.core.forecast import Forecast, Note, left_out
from tapestry_ops.core.series import Series
from tapestry_ops.core.signals import Kind

if TYPE_CHECKING:
    import pandas as pd


def kind_of(target: str, signals: Sequence[Series]) -> Kind:
    """Any share counts as ED. Rate changes and peaks are of admissions."""
    return "ed" if any(signal.name == target and not signal.is_count for signal in signals) else "admissions"


@dataclass(frozen=True, eq=False)
class Split:
    to_follow: tuple[Kind, ...] = ()
    """Left out for now: their data are late, and so is their deadline."""
    fixed: tuple[Kind, ...] = ()
    """Closed. They keep `rows`."""
    rows: pd.DataFrame | None = None

    def concerns(self, target: str, signals: Sequence[Series]) -> bool:
        return kind_of(target, signals) in (*self.to_follow, *self.fixed)

    def keyed(self, key: str) -> str:
        """The key of a forecast, once it has been split."""
        rows = "" if self.rows is None else self.rows.to_csv(index=False)
        return content_key(key, self.to_follow, self.fixed, rows) if self.to_follow or self.fixed else key

    def apply(self, forecast: Forecast) -> Forecast:
        if not (self.to_follow or self.fixed):
            return forecast
        import pandas as pd

        fresh, kept = forecast.to_frame(), [] if self.rows is None else [self.rows]
        held = {kind_of(target, forecast.signals) for rows in kept for target in rows.target.unique()}
        notes = [Note("data", f"The {kind} rows follow when their data are out.") for kind in self.to_follow]
        notes += [
            Note("data", f"The {kind} rows stay as they were at their deadline. No newer data are in them.")
            if kind in held
            else left_out(kind, "it closed before there was a forecast")
            for kind in self.fixed
        ]
        now = [target for target in fresh.target.unique() if not self.concerns(target, forecast.signals)]
        rows = pd.concat([*kept, fresh[fresh.target.isin(now)]], ignore_index=True)
        return replace(forecast, rows=rows, notes=(*forecast.notes, *notes))
