"""The tasks that a team's model is asked: the hub's quantile rows, without `value`."""

import numpy as np
import pandas as pd

from tapestry_ops.core.series import Series
from tapestry_ops.core.signals import never_reported
from tapestry_ops.core.weeks import HORIZONS
from tapestry_ops.hub.config import ModelTask, RoundGroup, rules_in
from tapestry_ops.snapshot.snapshot import Snapshot


def tasks_of(snapshot: Snapshot) -> pd.DataFrame:
    """Dates are `datetime64`, like those of `Snapshot.table`."""
    day, frames = pd.Timestamp(snapshot.reference_date).as_unit("ns"), []
    for signal, (places, levels) in asked(snapshot).items():
        place, horizon, level = np.indices((len(places), len(HORIZONS), len(levels))).reshape(3, -1)
        columns = {
            "reference_date": np.full(len(place), day.to_datetime64()),
            "target": signal.name,
            "horizon": np.array(HORIZONS)[horizon],
            "target_end_date": day + pd.to_timedelta(7 * np.array(HORIZONS)[horizon], "D"),
            "location": np.array(places, object)[place],
            "output_type": "quantile",
            "output_type_id": np.array(levels)[level],
        }
        frames.append(pd.DataFrame(columns))
    return pd.concat(frames, ignore_index=True)


def asked(snapshot: Snapshot) -> dict[Series, tuple[list[str], list[float]]]:
    """The places and the quantile levels of each signal that the hub takes."""
    return {
        signal: (_places(snapshot, signal, task), sorted(map(float, task.output_types["quantile"].ids)))
        for signal in snapshot.signals
        for task in rules_of(snapshot).model_tasks
        if task.has_target(signal.name) and "quantile" in task.output_types
    }


def rules_of(snapshot: Snapshot) -> RoundGroup:
    """Those of the round or, for a week that has none, of the nearest."""
    config = rules_in(snapshot.rules)
    rules = config.round(min(config.reference_dates, key=lambda day: abs(day - snapshot.reference_date)))
    assert rules
    return rules


def _places(snapshot: Snapshot, signal: Series, task: ModelTask) -> list[str]:
    taken = set(task.allowed("location")) - never_reported(signal)
    return [code for code in snapshot.locations if code in taken]
