"""Scores of FluSight's rate change, peak size and peak week, aggregated like relative WIS."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel

from tapestry_ops.backtest.quantile_rows import files_by_round
from tapestry_ops.backtest.relative import relative_wis
from tapestry_ops.backtest.scores import number
from tapestry_ops.core.arrays import Floats, observed_mean
from tapestry_ops.core.choices import FLUSIGHT_ONLY
from tapestry_ops.core.locations import STATES_AND_US, UNITED_STATES
from tapestry_ops.core.panel import Panel
from tapestry_ops.core.quantiles import LEVELS, quantiles_of, wis
from tapestry_ops.core.weeks import HORIZONS, WEEK, season_name, season_of, season_start, weeks_between
from tapestry_ops.data.newest import newest_target_data
from tapestry_ops.hub.config import HubConfig, rules_in
from tapestry_ops.hub.populations import read_populations
from tapestry_ops.hub.repository import HubRepository
from tapestry_ops.hub.rounds import Rounds
from tapestry_ops.hub.submission import read_submission
from tapestry_ops.outputs import peaks, rate_change

_FIRST_WHOLE_SEASON = 2022
_NEARBY_WEEKS = range(-2, 3)


class OtherScore(BaseModel, frozen=True):
    """One target in one season, over the `tasks` forecast of those `offered` by the hub ensemble."""

    target: str
    season: str
    metric: Literal["RPS", "WIS"]
    offered: int
    tasks: int
    relative: float | None
    """The hub ensemble has 1."""
    relative_to_frequencies: float | None
    """Forecasting the frequencies of earlier seasons has 1."""


@dataclass(frozen=True, eq=False)
class _Question:
    """One target in one round. The axes are `[location, horizon]`; the peaks have one horizon."""

    target: str
    ids: Sequence[object]
    truth: Floats
    """An amount, or the index of a category. NaN is not scored."""
    earlier: Floats
    """The same outcome in earlier seasons, with a last axis of cases."""

    def score(self, forecast: Floats) -> Floats:
        if self.target == peaks.SIZE_TARGET:
            return wis(forecast, self.truth)
        return ranked_probability_score(forecast, self.truth)

    def frequencies(self) -> Floats:
        if not self.earlier.size:
            return np.full(len(self.ids), np.nan)
        if self.target == peaks.SIZE_TARGET:
            return quantiles_of(self.earlier)
        cases = self.earlier[..., None]
        return observed_mean(np.where(np.isnan(cases), np.nan, cases == np.arange(len(self.ids))), -2)

    def answer_in(self, rows: pd.DataFrame) -> Floats:
        """`[location, horizon, id]`. What is stated twice is missing, and so is not scored."""
        horizons = HORIZONS if self.target == rate_change.TARGET else HORIZONS[:1]
        rows = rows[rows.target == self.target]
        keys = pd.MultiIndex.from_arrays(
            [rows.location, rows.horizon.fillna(0).astype(int), rows.output_type_id.astype(object)]
        )
        values = pd.Series(rows.value.to_numpy(), keys)[~keys.duplicated(keep=False)]
        wanted = pd.MultiIndex.from_product([STATES_AND_US, horizons, self.ids])
        return values.reindex(wanted).to_numpy(float).reshape(len(STATES_AND_US), len(horizons), -1)


def ranked_probability_score(probabilities: Floats, outcome: Floats) -> Floats:
    """The summed squared error of the cumulative `probabilities[..., category]`."""
    reached = outcome[..., None] <= np.arange(probabilities.shape[-1])
    return np.where(np.isnan(outcome), np.nan, ((probabilities.cumsum(axis=-1) - reached) ** 2).sum(axis=-1))


def score_other_targets(repository: HubRepository, forecasts_dir: Path) -> list[OtherScore]:
    """A score for each target and season that both the folder's files and the hub ensemble have.

    Each round is judged by its own configuration and populations, against the hub's newest admissions.
    """
    if repository.disease != "flu":
        return []
    own, hub = files_by_round(forecasts_dir), files_by_round(repository.model_output("FluSight-ensemble"))
    seasons = {season_of(day) for day in own if season_of(day) >= rate_change.FIRST_SEASON}
    rounds = [r for r in Rounds(repository).all() if r.reference_date in hub]
    rounds = [r for r in rounds if season_of(r.reference_date) in seasons]
    forecasts = {day: _other_rows(path) for day, path in own.items() if season_of(day) in seasons}
    if all(rows.empty for rows in forecasts.values()):
        return []
    final, nothing = _final_admissions(repository), next(iter(forecasts.values()))[:0]
    scores: dict[tuple[str, int], list[Floats]] = defaultdict(list)
    for round_, rules in zip(rounds, repository.snapshots([r.deadline for r in rounds]), strict=True):
        day = round_.reference_date
        files = forecasts.get(day, nothing), _other_rows(hub[day])
        for question in _questions(final, day, rules_in(rules), read_populations(rules)):
            answers = [*map(question.answer_in, files), question.frequencies()]
            scores[question.target, season_of(day)].append(np.array([question.score(a) for a in answers]))
    summaries = [_summary(*key, np.concatenate(parts, axis=-1)) for key, parts in sorted(scores.items())]
    return [summary for summary in summaries if summary.tasks]


def _summary(target: str, season: int, scores: Floats) -> OtherScore:
    """`scores[forecaster, location, task]`: ours, the hub ensemble's and the frequencies'."""
    own, hub, frequencies = scores
    done = ~np.isnan(own + hub)

    def relative_to(other: Floats) -> float | None:
        both = done & ~np.isnan(other)
        return number(float(relative_wis(own.sum(axis=1, where=both), other.sum(axis=1, where=both))))

    return OtherScore(
        target=target,
        season=season_name(season),
        metric="WIS" if target == peaks.SIZE_TARGET else "RPS",
        offered=int((~np.isnan(hub)).sum()),
        tasks=int(done.sum()),
        relative=relative_to(hub),
        relative_to_frequencies=relative_to(frequencies),
    )


def _questions(final: Panel, day: date, config: HubConfig, sizes: Mapping[str, float]) -> Iterator[_Question]:
    """Earlier seasons are read at the same point of the season, and their locations are pooled."""
    season, populations = season_of(day), np.array([sizes.get(code, np.nan) for code in STATES_AND_US])
    lags = [season_start(season) - season_start(earlier) for earlier in range(_FIRST_WHOLE_SEASON, season)]

    def values(weeks: Sequence[date]) -> Floats:
        rows = [(week - weeks[0]) // WEEK for week in weeks]
        return final.between(weeks[0], weeks[-1]).values[rows, :, 0].T

    def change(reference_date: date) -> Floats:
        weeks = values(weeks_between(reference_date - WEEK, reference_date + HORIZONS[-1] * WEEK))
        changes = weeks[:, 1:] - weeks[:, :1]
        return np.where(
            np.isnan(changes), np.nan, rate_change.categories(changes[..., None], populations)[..., 0]
        )

    changes = np.concatenate([change(day - lag + near * WEEK) for lag in lags for near in _NEARBY_WEEKS])
    yield _Question(rate_change.TARGET, rate_change.CATEGORIES, change(day), changes.T)
    if weeks := peaks.configured_weeks(config, day):
        size, week = _peaks(values(weeks) if weeks[-1] <= final.last_week else values(weeks) * np.nan)
        past_sizes, past_weeks = _peaks(np.array([values([w - lag for w in weeks]) for lag in lags]))
        rates = (past_sizes / populations).ravel()
        earlier_sizes = populations[:, None, None] * rates[~np.isnan(rates)]
        yield _Question(peaks.SIZE_TARGET, LEVELS.tolist(), size[:, None], earlier_sizes)
        yield _Question(peaks.WEEK_TARGET, [str(w) for w in weeks], week[:, None], past_weeks.ravel())


def _peaks(admissions: Floats) -> tuple[Floats, Floats]:
    """The highest of `admissions[..., week]` and its index, which is NaN if several weeks share it."""
    size = np.fmax.reduce(admissions, axis=-1)
    highest = admissions == size[..., None]
    return size, np.where(highest.sum(axis=-1) == 1, highest.argmax(axis=-1), np.nan)


def _other_rows(path: Path) -> pd.DataFrame:
    rows = read_submission(path)
    return rows[rows.target.isin(FLUSIGHT_ONLY.values())]


def _final_admissions(repository: HubRepository) -> Panel:
    rows = newest_target_data(repository.path, UNITED_STATES)
    rows = rows[rows.target == rate_change.SOURCE].drop_duplicates(["week", "location"], keep=False)
    table = rows.assign(week=rows.week.dt.date).pivot(index="week", columns="location", values="value")
    weeks = weeks_between(table.index[0], table.index[-1])
    values = table.reindex(index=weeks, columns=STATES_AND_US).to_numpy(float)
    return Panel(weeks[0], STATES_AND_US, ("admissions",), values[..., None])
