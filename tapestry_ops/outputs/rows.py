"""Laying arrays out as one target's rows, for the tasks that the hub takes in the round."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.locations import PUERTO_RICO
from tapestry_ops.core.weeks import WEEK
from tapestry_ops.hub.config import HubConfig, ModelTask
from tapestry_ops.outputs.outlook import Outlook

Part = pd.DataFrame | str
"""Some of a file's rows, or a note on them."""


@dataclass(frozen=True, eq=False)
class Layout:
    outlook: Outlook
    target: str
    task: ModelTask

    @classmethod
    def of(cls, outlook: Outlook, config: HubConfig, target: str) -> Self | None:
        """None if the hub did not have the target in that round."""
        task = config.model_task(outlook.inputs.round.reference_date, target)
        return cls(outlook, target, task) if task else None

    def weekly(
        self, kind: str, values: Floats, horizons: Sequence[int], ids: Sequence[object]
    ) -> pd.DataFrame:
        """From `values[location, horizon, id]`."""
        rows = self._rows(kind, values, horizons, ids)
        ends = {horizon: self.outlook.inputs.round.reference_date + horizon * WEEK for horizon in horizons}
        listed = [
            horizon
            for horizon, end in ends.items()
            if str(horizon) in self.task.allowed("horizon")
            and str(end) in self.task.allowed("target_end_date")
        ]
        return rows.assign(target_end_date=rows.horizon.map(ends))[rows.horizon.isin(listed)]

    def seasonal(self, kind: str, values: Floats, ids: Sequence[object]) -> pd.DataFrame:
        """From `values[location, id]`, with no horizon and no end date."""
        return self._rows(kind, values, [None], ids).assign(target_end_date=None)

    def _rows(
        self, kind: str, values: Floats, horizons: Sequence[int | None], ids: Sequence[object]
    ) -> pd.DataFrame:
        inputs, signal, locations = (
            self.outlook.inputs,
            self.outlook.signal,
            self.outlook.prediction.locations,
        )
        day = inputs.round.reference_date
        place, horizon, id_ = np.indices((len(locations), len(horizons), len(ids))).reshape(3, -1)
        rows = pd.DataFrame(
            {
                "location": np.array(locations, object)[place],
                "horizon": pd.array(list(horizons), "Int64")[horizon],
                "output_type_id": np.array(ids, float if kind == "quantile" else object)[id_],
                "value": values.ravel(),
                "reference_date": day,
                "target": self.target,
                "output_type": kind,
            }
        )
        taken = set(self.task.allowed("location")) - inputs.corrections.withheld(day, signal.name)
        return rows[rows.location.isin(taken if signal.is_count else taken - {PUERTO_RICO})]
