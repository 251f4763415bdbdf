"""What a hub's folder says of its series, its places and their newest values."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa

from tapestry_ops.backtest.quantile_rows import read_columns
from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.geography import Geography, Place
from tapestry_ops.core.locations import UNITED_STATES
from tapestry_ops.core.series import Measure, Series
from tapestry_ops.core.signals import SIGNALS, Signal
from tapestry_ops.hub.config import ModelTask
from tapestry_ops.hub.repository import FLU_ADMISSIONS, FLU_ED, LOCATIONS_FILE

_FLU_FILES = {FLU_ADMISSIONS: Signal("flu", "admissions").name, FLU_ED: Signal("flu", "ed").name}
_STANDARD = ("time-series.parquet", "latest-data.csv", "time-series.csv")
_NAMES = {"date": "target_end_date", "value": "observation"}
_MEASURES: dict[str, Measure] = {"count": "count", "proportion": "share", "percentage": "percent"}


def series_of(task: ModelTask) -> list[Series]:
    units = {target.target_id: target.target_units for target in task.targets}
    return [
        SIGNALS.get(name) or Series(name, _MEASURES.get(units.get(name, ""), "rate"))
        for name in task.allowed("target") or units
    ]


def geography_of(hub: Path, codes: Sequence[str]) -> Geography:
    if set(codes) <= set(UNITED_STATES.codes):
        return UNITED_STATES.select(code for code in UNITED_STATES.codes if code in codes)
    names = {}
    if (hub / LOCATIONS_FILE).is_file():
        rows = read_columns(hub / LOCATIONS_FILE, ["location", "location_name"]).to_pylist()
        names = {row.get("location"): row.get("location_name") for row in rows}
    return Geography(tuple(Place(code, names.get(code) or code) for code in codes))


def newest_target_data(hub: Path) -> pd.DataFrame:
    """`target, target_end_date, location, observation`. A hub with one target may leave out the first."""
    parts = [
        _read(hub / path).assign(target=name) for path, name in _FLU_FILES.items() if (hub / path).exists()
    ]
    standard = [path for name in _STANDARD if (path := hub / "target-data" / name).is_file()]
    if not parts and not standard:
        raise TapestryError(f"The hub has no target-data/{_STANDARD[-1]} or .parquet to score against.")
    return pd.concat(parts) if parts else _read(standard[0])


def _read(path: Path) -> pd.DataFrame:
    try:
        table = read_columns(path, ["as_of", "target", "location", *_NAMES, *_NAMES.values()])
        rows: pd.DataFrame = table.to_pandas(date_as_object=False).rename(columns=_NAMES)
        if "as_of" in rows:
            as_of = pd.to_datetime(rows.pop("as_of"))
            rows = rows[
                as_of == (as_of.groupby(rows.target).transform("max") if "target" in rows else as_of.max())
            ]
        return rows.assign(
            target_end_date=pd.to_datetime(rows.target_end_date), observation=rows.observation.astype(float)
        ).dropna(subset=["location", "observation"])
    except (pa.ArrowException, AttributeError, KeyError, ValueError) as error:
        raise TapestryError(f"{path} is not target data ({error}). Update your copy of the hub.") from None
