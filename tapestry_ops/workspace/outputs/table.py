"""The rows of one model's file for one round."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.locations import NAMES
from tapestry_ops.core.quantiles import LEVELS
from tapestry_ops.core.weeks import HORIZONS, WEEK
from tapestry_ops.ensemble.prediction import Prediction
from tapestry_ops.hub.config import HubConfig
from tapestry_ops.workspace.forecaster import RoundInputs
from tapestry_ops.workspace.settings import Output

ED_CAP = 0.25
ADMISSIONS_CAP = 0.005
"""As a share of the population. FluSight refuses files above either cap."""


@dataclass(frozen=True, eq=False)
class Table:
    rows: pd.DataFrame
    notes: tuple[str, ...]


def submission_table(inputs: RoundInputs, prediction: Prediction, outputs: Sequence[Output]) -> Table:
    """Only what the hub took in that round: it has added targets over the years."""
    day, config = inputs.round.reference_date, HubConfig.load(inputs.rules)
    parts, notes = [], []
    for column, signal in enumerate(prediction.signals):
        task = config.model_task(day, signal.name)
        if signal.kind not in outputs or task is None:
            continue
        index = pd.MultiIndex.from_product(
            [prediction.locations, HORIZONS, LEVELS], names=["location", "horizon", "output_type_id"]
        )
        rows = pd.DataFrame({"value": prediction.quantiles[:, column].ravel()}, index).reset_index()
        cap = np.floor(ADMISSIONS_CAP * rows.location.map(inputs.populations)) if signal.is_count else ED_CAP
        for location, highest in rows[rows.value > cap].groupby("location").value.max().items():
            notes.append(f"{NAMES[str(location)]}, {signal.name}: capped quantiles of up to {highest:.4g}")
        ends = {horizon: day + horizon * WEEK for horizon in HORIZONS}
        rows = rows.assign(
            reference_date=day,
            target=signal.name,
            horizon=rows.horizon.astype("Int64"),
            target_end_date=rows.horizon.map(ends),
            output_type="quantile",
            value=np.minimum(rows.value, cap).round(7),
        )
        listed = [horizon for horizon, end in ends.items() if str(end) in task.allowed("target_end_date")]
        locations = set(task.allowed("location")) - inputs.corrections.withheld(day, signal.name)
        parts.append(rows[rows.horizon.isin(listed) & rows.location.isin(locations)])
    if not parts:
        raise TapestryError(f"On {day} the hub took none of {', '.join(outputs)}. Check the model's outputs.")
    return Table(pd.concat(parts, ignore_index=True), tuple(notes))
