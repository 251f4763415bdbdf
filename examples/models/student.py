"""An example of a `function` recipe: damped growth on logs, as wide as the last year's changes."""

import numpy as np
import pandas as pd

DAMPING = 0.5


def forecast(data: pd.DataFrame, tasks: pd.DataFrame) -> pd.DataFrame:
    return pd.concat(one_target(data[data.target == name], rows) for name, rows in tasks.groupby("target"))


def one_target(data: pd.DataFrame, tasks: pd.DataFrame) -> pd.DataFrame:
    if data.empty:
        return tasks.assign(value=np.nan)  # A task with no value is left to the other recipes.
    reports = data.pivot(index="target_end_date", columns="location", values="observation")
    reports = reports.asfreq("7D").tail(52)
    cushion = reports.mean() / 50 + 1e-4
    logs = np.log(reports + cushion).ffill()
    growth = logs.diff(2).iloc[-1].fillna(0) / 2
    changes = logs.diff().stack().dropna()

    weeks = (tasks.target_end_date - reports.index[-1]).dt.days / 7
    levels = tasks.output_type_id.unique()
    spread = tasks.output_type_id.map(pd.concat([changes, -changes]).quantile(levels)) * weeks**0.7
    rise = tasks.location.map(growth) * DAMPING * (1 - DAMPING**weeks) / (1 - DAMPING)
    value = np.exp(tasks.location.map(logs.iloc[-1]) + rise + spread) - tasks.location.map(cushion)
    return tasks.assign(value=value.clip(lower=0))
