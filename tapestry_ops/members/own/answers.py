"""Reading the rows that a team's model gives for one round. What cannot be read as meant is refused."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from tapestry_ops.core.arrays import Floats, Ints
from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.forecast import Prediction
from tapestry_ops.core.locations import location_code
from tapestry_ops.core.quantiles import LEVELS
from tapestry_ops.core.signals import SIGNALS
from tapestry_ops.core.weeks import HORIZONS, WEEK
from tapestry_ops.data import tables
from tapestry_ops.data.spellings import DATE_READINGS, is_blank
from tapestry_ops.members.own.questions import asked, rules_of
from tapestry_ops.members.own.sense import Answer, refuse_nonsense
from tapestry_ops.snapshot.snapshot import Snapshot

_REQUIRED = ("location", "horizon", "output_type_id", "value")
_OPTIONAL = ("target", "output_type", "reference_date", "target_end_date")


def read_answer(path: Path, snapshot: Snapshot, model: str) -> Prediction:
    """Any task may be absent or blank. Other outputs, targets and horizons are passed over."""
    quantiles = np.full((len(snapshot.locations), len(snapshot.signals), len(HORIZONS), len(LEVELS)), np.nan)
    try:
        rows, wanted = _read(path, snapshot), asked(snapshot)
        for signal, (_, levels) in wanted.items():
            own = rows[rows.target.isin([signal.name, ""])]
            refuse_nonsense(answer := Answer(snapshot, signal, *_arrange(own, snapshot, signal.name, levels)))
            quantiles[:, snapshot.signals.index(signal)] = answer.at(LEVELS)
    except TapestryError as error:
        raise TapestryError(str(error).replace(f"{path.parent}/", "")) from None
    if np.isnan(quantiles).all():
        names = " or ".join(signal.name for signal in wanted)
        raise TapestryError(
            f"{path.name} has no quantiles of {names} for the round's tasks. Give each a value."
        )
    given = (~np.isnan(quantiles[..., 0])).sum()
    tasks = len(HORIZONS) * sum(len(p) for p, _ in wanted.values())
    return Prediction(
        quantiles[None], notes=(f"{model} forecast {given} of {tasks} tasks",) * int(given < tasks)
    )


def _read(path: Path, snapshot: Snapshot) -> pd.DataFrame:
    """The quantile rows of the signals, as text."""
    rows = _read_parquet(path) if path.suffix == ".parquet" else tables.read_table(path, _REQUIRED, _OPTIONAL)
    if rows.empty:
        return rows
    names = [signal.name for signal in snapshot.signals]
    rows["output_type"] = _read_each(rows.output_type, str.casefold)
    rows = rows[rows.output_type.isin(["quantile", ""] if (rows.output_type == "").all() else ["quantile"])]
    spelt = {name.casefold(): name for name in names}
    rows["target"] = _read_each(rows.target, lambda text: spelt.get(" ".join(text.casefold().split()), text))
    known = {*names, *SIGNALS, *rules_of(snapshot).allowed("target"), *[""] * (len(names) == 1)}
    for text in rows.target[~rows.target.isin(known)][:1]:
        tables.refuse(rows.target, text, f"is not one of the hub's. Write {' or '.join(names)}.")
    return rows


def _read_parquet(path: Path) -> pd.DataFrame:
    try:
        stored = pd.read_parquet(path)
    except (pa.ArrowException, OSError) as error:
        raise TapestryError(f"{path} cannot be read: {error}. Save it again.") from None
    if lacking := [name for name in _REQUIRED if name not in stored]:
        raise TapestryError(f"{path} has no column named {', '.join(lacking)}. Add it.")
    rows = stored.reindex(columns=[*_REQUIRED, *_OPTIONAL]).astype("string").fillna("").astype(str)
    rows.index, rows.attrs = pd.RangeIndex(1, len(rows) + 1), {"place": f"{path}, row"}
    return rows


def _arrange(rows: pd.DataFrame, snapshot: Snapshot, name: str, levels: list[float]) -> tuple[Floats, Floats]:
    """The levels that are stated, which include the hub's, and `[location, horizon, level]`."""
    horizons, ids = _numbers(rows.horizon), _numbers(rows.output_type_id).round(6)
    for text in rows.horizon[horizons % 1 != 0][:1]:
        tables.refuse(rows.horizon, text, "is not a whole number. Count weeks from the reference date.")
    for text in rows.output_type_id[~((ids > 0) & (ids < 1))][:1]:
        tables.refuse(rows.output_type_id, text, "is not a quantile level. Write it like 0.025.")
    _check_dates(rows, horizons, snapshot)
    stated = np.union1d(ids, np.round(levels, 6))
    at = np.array(
        [_places(rows.location, snapshot), _among(horizons, HORIZONS), _among(ids, stated.tolist())]
    )
    wanted, shape = at.min(axis=0, initial=0) >= 0, (len(snapshot.locations), len(HORIZONS), len(stated))
    cells, values = np.ravel_multi_index(tuple(at[:, wanted]), shape), _numbers(rows.value)[wanted]
    grid = np.full(shape, np.nan)
    grid.reshape(-1)[cells] = values
    for line in rows.index[wanted][~np.isclose(grid.reshape(-1)[cells], values, equal_nan=True)][:1]:
        raise TapestryError(
            f"{rows.attrs['place']} {line}: another row gives this task and level of {name} another value. "
            "State each once."
        )
    return stated, grid


def _check_dates(rows: pd.DataFrame, horizons: Floats, snapshot: Snapshot) -> None:
    """The round is known, so 1/10/2026 need only be able to mean the right day."""
    day = snapshot.reference_date
    for name, weeks in (("reference_date", 0 * horizons), ("target_end_date", horizons)):
        pairs = pd.DataFrame({"text": rows[name], "weeks": weeks}).drop_duplicates()
        for line, text, ahead in pairs.itertuples():
            if not is_blank(text) and day + ahead * WEEK not in (read(text) for read in DATE_READINGS):
                problem = f"does not fit horizon {rows.horizon[line]} of the round of {day}. Correct it."
                tables.refuse(rows[name].loc[[line]], text, problem)


def _places(column: "pd.Series[str]", snapshot: Snapshot) -> Ints:
    """-1 for a place of the hub that the ensemble does not forecast."""
    others = rules_of(snapshot).allowed("location")

    def position(text: str) -> int:
        if code := snapshot.geography.find(text):
            return snapshot.locations.index(code)
        if text not in others and location_code(text) not in others:
            tables.refuse(column, text, "is not one of the hub's. Write it as the tasks do.")
        return -1

    return _read_each(column, position).to_numpy(int)


def _numbers(column: "pd.Series[str]") -> Floats:
    """Programs write what people do not, such as Inf and 1e-300, and thousands of distinct values."""
    try:
        if column.attrs.get("delimiter", ",") == ",":
            codes, texts = column.factorize()
            numbers = [np.nan if text in ("", "NA") else text for text in texts.tolist()]
            return np.asarray(np.array(numbers, float)[codes])
    except ValueError:
        pass
    return tables.parse_numbers(column).to_numpy(float)


def _among(values: Floats, wanted: Sequence[float]) -> Ints:
    return np.asarray(pd.Index(wanted, dtype=float).get_indexer(pd.Index(values)))


def _read_each(column: "pd.Series[str]", read: Callable[[str], object]) -> "pd.Series[str]":
    codes, texts = column.factorize()
    return pd.Series(np.array([read(text) for text in texts], object)[codes], column.index)
