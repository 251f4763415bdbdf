"""Scoring a data frame of forecasts against a data frame of observations, with no hub."""

import logging

import numpy as np
import pandas as pd

from tapestry_ops.backtest.grid import fill
from tapestry_ops.backtest.scores import TASK_SCORES, log_offset, task_scores
from tapestry_ops.core.errors import UsageError
from tapestry_ops.core.locations import location_code
from tapestry_ops.core.series import Series
from tapestry_ops.hub.config import OUTPUT_COLUMNS

log = logging.getLogger(__name__)

_CELL = ["target", "target_end_date", "location"]


def score(forecast: pd.DataFrame, data: pd.DataFrame, offset: float | None = None) -> pd.DataFrame:
    """Score each quantile task of `forecast` that has an observation in `data`.

    `forecast` has the hubs' columns, at any levels. Any further column, such as `model_id`, tells tasks
    apart. `data` has `target, target_end_date, location, observation`. The result has a row for each task:
    its ids, `observation`, WIS as `native` and `log`, and `cover50`, `cover80` and `cover95` as 0 or 1.
    `log` is on ln(offset + x). The default offset is 1, or 0.1 for a target whose name ends in "pct".

    >>> score(forecast.to_frame(), workspace.data()).groupby("horizon").native.mean()  # doctest: +SKIP
    """
    rows = _with_cells(forecast, "forecast", list(OUTPUT_COLUMNS))
    rows = rows[(rows.output_type == "quantile") & rows.target_end_date.notna()]
    if rows.empty:
        raise UsageError("The forecast has no quantile rows with a target_end_date, so none can be scored.")
    observed = _observations(data, rows)
    parts = [_score_target(part, str(name), observed, offset) for name, part in rows.groupby("target")]
    return pd.concat(parts, ignore_index=True)


def _score_target(
    rows: pd.DataFrame, name: str, observed: pd.DataFrame, offset: float | None
) -> pd.DataFrame:
    ids = [column for column in rows if column not in OUTPUT_COLUMNS]
    task = rows.groupby(ids, dropna=False, sort=False).ngroup().to_numpy()
    tasks = rows[ids][~pd.Index(task).duplicated()].merge(observed, how="left", on=_CELL)
    level, levels = pd.factorize(_numbers(rows.output_type_id).round(6), sort=True)
    if (level < 0).any() or not 0 < levels[0] <= levels[-1] < 1:
        raise UsageError(f"{name} has a quantile level that is not between 0 and 1. Write 95% as 0.95.")
    # A level that only a few tasks state is ignored, so that all are scored alike.
    is_usual = 2 * np.bincount(level) > len(tasks)
    if not is_usual.any():
        raise UsageError(
            f"The tasks of {name} share no quantile level. Drop any column that differs between the rows "
            f"of one task, such as a row number. Tasks are told apart by {', '.join(map(str, ids))}."
        )
    usual, shape = is_usual[level], (len(tasks), int(is_usual.sum()))
    cells = task[usual] * shape[1] + (np.cumsum(is_usual) - 1)[level[usual]]
    quantiles, spoilt = fill(np.full(shape, np.nan), cells, _numbers(rows.value).to_numpy()[usual])
    if spoilt.any():
        log.warning("%s: %d tasks are not scored, because they repeat or lack a level", name, spoilt.sum())
    if offset is None:
        offset = log_offset(Series(name, "percent" if name.endswith("pct") else "level"))
    scores = task_scores(quantiles, tasks.observation.to_numpy(float), levels[is_usual], offset)
    return tasks.assign(**scores).dropna(subset=TASK_SCORES[0])


def _observations(data: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    observed = _with_cells(data, "data", ["observation"])[[*_CELL, "observation"]]
    observed = observed[observed.target.isin(rows.target.unique())]
    observed = observed.assign(observation=_numbers(observed.observation)).dropna().drop_duplicates()
    for column, held in (("target", data.target), ("location", observed.location)):
        if not observed[column].isin(rows[column].unique()).any():
            raise UsageError(
                f"The data have no value for the forecast's {column}s, such as {rows[column].iloc[0]!r}. "
                f"They have {', '.join(map(repr, held.unique()[:6])) or 'none'}. Spell them alike."
            )
    if (twice := observed.duplicated(_CELL)).any():
        target, week, place = observed[twice].iloc[0][_CELL]
        raise UsageError(
            f"The data have two values for {target} in {place} on {week:%Y-%m-%d}. Keep one release."
        )
    return observed


def _with_cells(frame: pd.DataFrame, what: str, others: list[str]) -> pd.DataFrame:
    """With the columns that join a forecast to its data in one spelling, however the frame was read."""
    if lacking := [name for name in (*_CELL, *others) if name not in frame]:
        raise UsageError(f"The {what} frame has no column {', '.join(lacking)}. Use the hubs' names.")
    try:
        weeks = pd.to_datetime(frame.target_end_date.replace("NA", None), format="ISO8601")
    except ValueError:
        raise UsageError(f"The {what} frame's target_end_date is not a date like 2026-01-31.") from None
    codes, places = pd.factorize(frame.location, use_na_sentinel=False)
    spelt = [(text.isdigit() and location_code(text)) or text for text in map(str, places)]
    return frame.assign(
        target=frame.target.astype(str),
        target_end_date=weeks.astype("datetime64[ns]"),
        location=pd.Index(spelt, dtype=str)[codes],
    )


def _numbers(column: "pd.Series[float]") -> "pd.Series[float]":
    return pd.to_numeric(column, errors="coerce").astype(float)
