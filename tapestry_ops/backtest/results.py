"""What a backtest leaves in its folder.

| File | Content |
|---|---|
| scores.json | `Results` |
| tasks.parquet | the table of `Tasks.score`, with the quantiles as `q0.01`... and `hub_q0.01`... |
| forecasts/ | one hub-format file per round |
"""

from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Literal

import pandas as pd
from pydantic import AwareDatetime, BaseModel, ValidationError

from tapestry_ops.backtest.other_targets import OtherScore
from tapestry_ops.backtest.scores import Headline, HeadlineName, Score
from tapestry_ops.backtest.verdict import Verification
from tapestry_ops.core.choices import Protocol
from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.files import atomic_path, write_text
from tapestry_ops.core.locations import US

SCORES, TASKS, FORECASTS = "scores.json", "tasks.parquet", "forecasts"


def quantile_columns(levels: Sequence[float], prefix: str = "") -> list[str]:
    return [f"{prefix}q{level:g}" for level in levels]


class Difference(BaseModel, frozen=True):
    """One headline figure of two forecasters, on the tasks that both forecast."""

    figure: HeadlineName
    tasks: int
    first: float
    second: float
    low: float
    high: float
    """The 95% interval of `first - second`, from resampled blocks of weeks."""

    @property
    def difference(self) -> float:
        return self.first - self.second


class Variant(BaseModel, frozen=True):
    """A part of the ensemble, scored like the whole."""

    name: str
    headline: Headline
    seasons: list[Score]


class Stressed(BaseModel, frozen=True):
    name: str
    description: str
    tasks: int
    missing_tasks: int
    """Forecast without the stress, but not with it."""
    stressed: Headline
    unstressed: Headline
    """On the same tasks."""


class Artificial(BaseModel, frozen=True):
    """Scores from final histories with artificial reporting errors, as means over the draws."""

    draws: int
    signals_with_errors: tuple[str, ...]
    headline: Headline
    state_log_wis: float | None
    """Of admissions, as the mean over seasons."""


class NowcastError(BaseModel, frozen=True):
    """Mean absolute errors in the states and DC, where there was a report. Age 0 is the newest week."""

    target: str
    season: str
    age: int
    cells: int
    reported: float
    nowcast: float


class Rival(BaseModel, frozen=True):
    """One of the hub's models, and ours, on the tasks that both forecast."""

    model: str
    share: float
    native: float | None
    log: float | None
    own_native: float | None
    own_log: float | None
    pairwise: float | None


class Ranking(BaseModel, frozen=True):
    target: str
    season: str
    native_rank: int
    log_rank: int
    of: int
    """Ours, and the rivals that forecast at least 75% of its tasks."""
    rivals: list[Rival]


class Results(BaseModel, frozen=True):
    format: Literal[1] = 1
    hub: str
    ensemble: str
    ensemble_hash: str
    model_version: int
    version: str
    made: AwareDatetime
    protocol: Protocol
    seeds: tuple[int, ...]
    seasons: tuple[str, ...]
    outputs: tuple[str, ...]
    reference: str
    """The hub ensemble's id."""
    covariates: tuple[str, ...]
    """Those of the newest bundle."""
    absent_covariates: tuple[str, ...]
    """Called for by a recipe, and lacking in any bundle or throughout any season."""
    code: str | None = None
    """Names the code that made the forecasts. This and the next two are None where it was not recorded."""
    screening: bool | None = None
    corrections: tuple[str, ...] | None = None
    """Those that a round used."""
    unproven: tuple[str, ...] = ()
    """The recipes that are files, and so may have seen anything."""
    rounds: int
    missing_rounds: dict[date, str]
    """Why each could not be forecast."""
    tasks_without_truth: int
    stand_in_cells: dict[str, int]
    """By season: ED stand-ins under `prospective`, and final-value fills under `published`."""
    notes: tuple[str, ...]
    headline: Headline
    against_hub: list[Difference]
    by_season: list[Score]
    by_horizon: list[Score]
    by_month: list[Score]
    by_location: list[Score]
    by_recipe: list[Variant]
    """Each recipe alone, as the level-by-level average of its seeds."""
    without_recipe: list[Variant]
    by_seed: list[Variant]
    """The ensemble with one seed of each recipe."""
    nowcast: list[NowcastError]
    rankings: list[Ranking] = []
    verification: Verification | None = None
    stress: list[Stressed] = []
    artificial: Artificial | None = None
    other_targets: list[OtherScore] = []

    def unlike(self, other: "Results") -> str | None:
        """What else than the ensemble differs between two backtests, if anything does."""
        names = [
            name
            for name in ("code", "screening", "corrections")
            if getattr(self, name) != getattr(other, name)
        ]
        return f"The two backtests differ in {' and '.join(names)}. Run both again." if names else None

    @property
    def label(self) -> str:
        """What goes with every score."""
        seeds = ", ".join(map(str, self.seeds))
        label = f"{self.ensemble}, protocol {self.protocol}, seeds {seeds}, seasons {', '.join(self.seasons)}"
        return f"{label}. {self.caveat}" if self.unproven else label

    @property
    def caveat(self) -> str:
        return (
            f"Includes files ({', '.join(self.unproven)}), which cannot prove what was known at the deadline"
        )


def write_results(folder: Path, results: Results, table: pd.DataFrame) -> None:
    """scores.json goes first and comes back last, so that it never describes another run's tasks."""
    (folder / SCORES).unlink(missing_ok=True)
    with atomic_path(folder / TASKS) as draft:
        table.to_parquet(draft, index=False)
    write_text(folder / SCORES, results.model_dump_json(indent=1))


def read_results(folder: Path) -> Results:
    try:
        return Results.model_validate_json((folder / SCORES).read_bytes())
    except (FileNotFoundError, ValidationError):
        raise _unreadable(folder / SCORES) from None


def read_tasks(folder: Path) -> pd.DataFrame:
    try:
        table = pd.read_parquet(folder / TASKS)
    except (OSError, ValueError):
        raise _unreadable(folder / TASKS) from None
    return table if "is_total" in table else table.assign(is_total=table.location == US)


def _unreadable(path: Path) -> TapestryError:
    return TapestryError(f"{path} is missing, damaged or from another version. Run the backtest again.")
