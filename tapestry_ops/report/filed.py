"""A forecast on disk, with all that was known when it was made. The pages and `explain` start from one."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from pathlib import Path

import pandas as pd

from tapestry_ops.backtest.grid import Grid
from tapestry_ops.backtest.quantile_rows import files_by_round
from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.files import sha256
from tapestry_ops.core.series import Series
from tapestry_ops.core.weeks import HORIZONS, WEEK
from tapestry_ops.data.history import History
from tapestry_ops.engine.workings import Workings
from tapestry_ops.hub.submission import read_submission
from tapestry_ops.report.charts import at_usual_levels
from tapestry_ops.report.words import total_first
from tapestry_ops.workspace.provenance import Provenance, beside
from tapestry_ops.workspace.workspace import Hub, Workspace

RECENT_ROUNDS = 6


@dataclass(frozen=True, eq=False)
class Filed:
    workspace: Workspace
    hub: Hub
    path: Path
    provenance: Provenance

    @property
    def day(self) -> date:
        return self.provenance.reference_date

    @property
    def instant(self) -> datetime:
        return min(self.provenance.made, self.provenance.deadline)

    @cached_property
    def rows(self) -> pd.DataFrame:
        return read_submission(self.path)

    @cached_property
    def workings(self) -> Workings | None:
        """Version 0.1.0 kept none."""
        return Workings.read(beside(self.path, "workings"), self.provenance.file_sha256)

    @cached_property
    def grid(self) -> Grid:
        """The file's weekly series, in all the hub's places and in the pages' order."""
        targets, geography = set(self.rows.target), self.hub.geography
        series = tuple(one for one in self.workspace.series.values() if one.name in targets)
        return Grid(series, geography.select(total_first(geography)), HORIZONS, self.hub.levels)

    @property
    def series(self) -> tuple[Series, ...]:
        return self.grid.series

    def is_asked(self, series: Series, code: str) -> bool:
        """A hub may ask different places for different series."""
        return code in (self.hub.repository.profile.locations.get(series.name) or [code])

    @cached_property
    def history(self) -> History:
        return self.workspace.archive.history(self.series)

    @cached_property
    def earlier(self) -> dict[date, Path]:
        """The model's files of earlier rounds, from the hub, the submissions and this file's own folder.

        Of several for one round, a live forecast takes the hub's, and any other the one beside it.
        """
        model = self.provenance.model_id
        folders = [self.workspace.submissions(self.hub) / "model-output" / model, self.path.parent]
        with suppress(TapestryError):  # A page is wanted most on a bad night.
            if model in self.hub.repository.models():
                folders.insert(
                    2 if self.provenance.kind == "live" else 1, self.hub.repository.model_output(model)
                )
        files = {day: path for folder in folders for day, path in files_by_round(folder).items()}
        return {day: files[day] for day in sorted(files) if day < self.day}

    @cached_property
    def recent(self) -> Floats:
        """`[round, place, series, horizon, level]` of the `RECENT_ROUNDS` weeks before, oldest first."""
        dates = [self.day - ago * WEEK for ago in range(RECENT_ROUNDS, 0, -1)]
        stated = self.grid.read([self.earlier[day] for day in dates if day in self.earlier], dates)
        return at_usual_levels(stated.quantiles, self.grid.levels)

    def record_of(self, file: Path) -> "Filed | None":
        """An earlier file with its provenance, which for the hub's copy is that of the same bytes here."""
        ours = self.workspace.submissions(self.hub) / "model-output" / file.parent.name / file.name
        for copy in dict.fromkeys([file, ours]):
            with suppress(OSError, TapestryError):
                provenance = Provenance.read(beside(copy, "provenance"))
                if provenance.file_sha256 == sha256(file):
                    return Filed(self.workspace, self.hub, copy, provenance)
        return None
