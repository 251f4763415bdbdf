"""The newest target data in a hub's folder, with no archive: what the hub itself scores against."""

from pathlib import Path

import pandas as pd

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.geography import Geography
from tapestry_ops.data.hub_files import date_columns
from tapestry_ops.data.hub_versions import CHOICES, FLU_FILES
from tapestry_ops.data.target_data import read_target_data


def newest_target_data(hub: Path, geography: Geography) -> pd.DataFrame:
    """The columns `week, location, value`, and `target` unless the hub has only one."""
    for choice in CHOICES:
        if held := [name for name in choice if (hub / name).is_file()]:
            names = held if held[0] in FLU_FILES else held[:1]
            return pd.concat(_read(hub, name, geography) for name in names).dropna()
    raise TapestryError(f"The hub has no {' or '.join(CHOICES[-1])} to score against. Update your copy.")


def _read(hub: Path, name: str, geography: Geography) -> pd.DataFrame:
    try:
        rows = read_target_data((hub / name).read_bytes(), name, geography, date_columns(hub))
    except ValueError as error:
        raise TapestryError(f"{hub / name} is not target data ({error}). Update your copy.") from None
    if name in FLU_FILES:
        rows["target"] = FLU_FILES[name]
    if "as_of" in rows:
        as_of = rows.pop("as_of")
        newest = (
            as_of.groupby(rows.target, observed=True).transform("max") if "target" in rows else as_of.max()
        )
        rows = rows[as_of == newest]
    return rows
