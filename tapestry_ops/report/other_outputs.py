"""One file's rate change and peaks, by location."""

import pandas as pd

from tapestry_ops.backtest.grid import quantiles_in
from tapestry_ops.core.arrays import Floats
from tapestry_ops.outputs import peaks


def chances(rows: pd.DataFrame, target: str, horizon: int = 0) -> dict[str, dict[str, float]]:
    """Each location's probability of each category. A target with no horizon counts as horizon 0."""
    rows = rows[(rows.target == target) & (rows.horizon.fillna(0) == horizon)]
    found: dict[str, dict[str, float]] = {}
    for code, category, chance in zip(rows.location, rows.output_type_id, rows.value, strict=True):
        found.setdefault(code, {})[category] = chance
    return found


def peak_sizes(rows: pd.DataFrame) -> dict[str, Floats]:
    """Each location's quantiles."""
    rows = rows[rows.target == peaks.SIZE_TARGET].assign(horizon=0)
    codes = list(rows.location.unique())
    return dict(zip(codes, quantiles_in(rows, [peaks.SIZE_TARGET], codes, [0])[:, 0, 0], strict=True))
