"""The simulated hub's own forecasts, to compare with. Each uses only the report of its Wednesday."""

import numpy as np
import pyarrow as pa

from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.panel import Panel
from tapestry_ops.core.quantiles import LEVELS, NORMAL_SCORES
from tapestry_ops.core.signals import SIGNALS
from tapestry_ops.core.weeks import HORIZONS, WEEK
from tapestry_ops.demo.simulation.target_data import parquet_bytes

_STEPS = np.array(HORIZONS) + 1
_MODELS = {"baseline": (0.0, 0.3), "ensemble": (0.75, 0.2)}
"""Each model's share of growth that lasts another week, and its log spread one week ahead."""


def forecast_files(team: str, report: Panel) -> dict[str, bytes]:
    """A file by each model for the round that follows the report's newest week."""
    return {
        f"model-output/{team}-{model}/{report.last_week + WEEK}-{team}-{model}.parquet": parquet_bytes(
            _table(report, _extrapolate(report, persistence, spread))
        )
        for model, (persistence, spread) in _MODELS.items()
    }


def _extrapolate(report: Panel, persistence: float, spread: float) -> Floats:
    """Quantiles as `[location, signal, horizon, level]`."""
    signals = [SIGNALS[name] for name in report.series]
    units = np.array([signal.unit for signal in signals])
    recent = np.log(report.values[-3:] / units + 5)
    growth = (recent[-1] - recent[0]) / 2
    centre = recent[-1, ..., None] + growth[..., None] * np.cumsum(persistence**_STEPS)
    counts = np.exp(centre[..., None] + spread * _STEPS[:, None] ** 0.7 * NORMAL_SCORES) - 5
    ceilings = np.array([np.inf if signal.is_count else 0.25 for signal in signals])
    return np.asarray(np.clip(counts.round() * units[:, None, None], 0, ceilings[:, None, None]).round(4))


def _table(report: Panel, quantiles: Floats) -> pa.Table:
    reference_date = report.last_week + WEEK
    location, signal, horizon, level = cells = np.nonzero(~np.isnan(quantiles))
    columns = {
        "reference_date": pa.repeat(reference_date, len(level)),
        "target": pa.array(report.series).take(signal),
        "horizon": pa.array(HORIZONS, pa.int32()).take(horizon),
        "target_end_date": pa.array([reference_date + h * WEEK for h in HORIZONS]).take(horizon),
        "location": pa.array(report.locations).take(location),
        "output_type": pa.repeat("quantile", len(level)),
        "output_type_id": pa.array([f"{value:g}" for value in LEVELS]).take(level),
        "value": quantiles[cells],
    }
    return pa.table(columns)
