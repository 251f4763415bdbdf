"""Forecasting one's own file from Python."""

from datetime import date as Day
from pathlib import Path

import pandas as pd

from tapestry_ops.api.workspace import instant_of, open_workspace
from tapestry_ops.core.errors import UsageError
from tapestry_ops.core.signals import DISEASES
from tapestry_ops.localities.forecast import TABLE, LocalForecast, forecast_local
from tapestry_ops.workspace.workspace import Workspace


def local(
    file: str | Path | pd.DataFrame,
    date: str | Day | None = None,
    disease: str = "flu",
    out: str | Path | None = None,
    workspace: Workspace | str | Path | None = None,
) -> LocalForecast:
    """Forecast four weeks from a file or table of `date, location, value`, and maybe `state, population`.

    `date` is any day of the first week to forecast: by default, the one after the newest. With `out`, the
    table and the page are written to that folder. The workspace is that of the current folder, if any.
    """
    given = file if isinstance(file, pd.DataFrame) else Path(file).expanduser()
    if not (known := [each for each in DISEASES if each == disease.strip().lower()]):
        raise UsageError(f"{disease!r} is no disease. Choose from {', '.join(DISEASES)}.")
    if isinstance(workspace, str | Path):
        workspace = open_workspace(workspace)
    workspace = workspace or Workspace.around()
    if out and isinstance(given, Path) and given.resolve() == Path(out, TABLE).expanduser().resolve():
        raise UsageError(f"The forecast would overwrite {given}. Rename that file, or give another folder.")
    forecast = forecast_local(given, None if date is None else instant_of(date).date(), known[0], workspace)
    if out:
        forecast.write(out, workspace)
    return forecast
