"""Laying arrays out as one target's rows, for the tasks that the hub takes in the round."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.forecast import Note, left_out
from tapestry_ops.core.quantiles import round_half_up, values_at
from tapestry_ops.core.signals import never_reported
from tapestry_ops.core.weeks import HORIZONS, WEEK
from tapestry_ops.hub.config import HubConfig, ModelTask
from tapestry_ops.outputs.outlook import Outlook

Part = pd.DataFrame | Note
"""Some of a file's rows, or a note on them."""


@dataclass(frozen=True, eq=False)
class Layout:
    outlook: Outlook
    target: str
    task: ModelTask

    @classmethod
    def of(cls, outlook: Outlook, config: HubConfig, target: str) -> Self | None:
        """None if the hub did not take the target in that round."""
        day = outlook.snapshot.reference_date
        task = config.model_task(day, target)
        return cls(outlook, target, task) if task and str(day) in task.allowed("reference_date") else None

    def weekly(
        self, kind: str, values: Floats, horizons: Sequence[int], ids: Sequence[object]
    ) -> Iterator[Part]:
        """From `values[location, horizon, id]`."""
        rows = self._rows(kind, values, horizons, ids)
        ends = {horizon: self.outlook.snapshot.reference_date + horizon * WEEK for horizon in horizons}
        asked = [horizon for horizon in horizons if str(horizon) in self.task.allowed("horizon")]
        listed = [horizon for horizon in asked if str(ends[horizon]) in self.task.allowed("target_end_date")]
        yield rows.assign(target_end_date=rows.horizon.map(ends))[rows.horizon.isin(listed)]
        if lacking := [str(horizon) for horizon in horizons if horizon not in listed]:
            what = f"horizon{'s' * (len(lacking) > 1)} {', '.join(lacking)} of {self.target}"
            yield left_out(what, f"the hub does not list {'their weeks' if asked != listed else 'them'}")

    def seasonal(self, kind: str, values: Floats, ids: Sequence[object]) -> pd.DataFrame:
        """From `values[location, id]`, with no horizon and no end date."""
        return self._rows(kind, values, [None], ids).assign(target_end_date=None)

    def _rows(
        self, kind: str, values: Floats, horizons: Sequence[int | None], ids: Sequence[object]
    ) -> pd.DataFrame:
        snapshot = self.outlook.snapshot
        signal = self.outlook.signal
        locations = self.outlook.forecast.locations
        day, levels = snapshot.reference_date, self.task.output_types.get("quantile")
        if kind == "quantile" and levels and (asked := [float(text) for text in levels.ids]) != ids:
            values, ids = values_at(values, np.array(asked)), asked
            values = round_half_up(values) if signal.is_count else values.round(7)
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
        unforecast = np.isnan(self.outlook.uncapped[..., 0])
        is_own = kind == "quantile" and tuple(horizons) == HORIZONS
        lacking = unforecast[place, horizon] if is_own else unforecast[place].any(axis=1)
        return rows[np.isin(locations, list(self.locations))[place] & ~np.asarray(lacking)]

    @property
    def locations(self) -> set[str]:
        """Those that the hub takes, the user has not withheld, and are not `silent`."""
        snapshot, signal = self.outlook.snapshot, self.outlook.signal
        withheld = snapshot.corrections.withheld(snapshot.reference_date, signal.name)
        return set(self.task.allowed("location")) - withheld - snapshot.silent - never_reported(signal)
