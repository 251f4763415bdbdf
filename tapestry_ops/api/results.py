"""What the API's forecasts and backtests return."""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from tapestry_ops.api.plot import Plot, plot_of
from tapestry_ops.backtest.results import Results, read_tasks
from tapestry_ops.backtest.summary import describe
from tapestry_ops.core.forecast import Forecast
from tapestry_ops.snapshot.snapshot import Snapshot


@dataclass(frozen=True, eq=False, repr=False)
class ShownForecast(Forecast):
    """A `Forecast` with the snapshot that it was made from, so that it can draw itself."""

    snapshot: Snapshot = field(kw_only=True)

    def to_frame(self) -> pd.DataFrame:
        """The rows of the hub's file, in its columns, with dates as `datetime64`."""
        rows = super().to_frame()
        return rows.astype(dict.fromkeys(["reference_date", "target_end_date"], "datetime64[ns]"))

    def plot(self, location: str | None = None) -> Plot:
        """The reports and the forecast for a place's name or code. Default: the total, or the first place."""
        return plot_of(self, self.snapshot, location)

    def __repr__(self) -> str:
        shares = ", ".join(f"{name} {weight:.0%}" for name, weight in self.weights.items())
        title = f"Forecast of {self.reference_date} for {len(self.locations)} locations, from {shares}"
        return "\n  ".join([title, *(note.text for note in self.notes)])


@dataclass(frozen=True, repr=False)
class Backtested:
    results: Results
    folder: Path
    """It holds the forecast files, scores.json and the page."""
    page: Path

    @property
    def scores(self) -> pd.DataFrame:
        """A row for each target and season. `native` and `log` are WIS relative to the hub's ensemble."""
        labels = self.results.model_dump(include={"ensemble", "protocol", "seeds"})
        return pd.DataFrame([s.model_dump(exclude={"group"}) | labels for s in self.results.by_season])

    @property
    def tasks(self) -> pd.DataFrame:
        """A row for each task, with its truth, scores and quantiles, and the hub ensemble's as `hub_*`."""
        return read_tasks(self.folder)

    def __repr__(self) -> str:
        return describe(self.results)
