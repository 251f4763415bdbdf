"""A backtest's hub-format files."""

from contextlib import suppress
from pathlib import Path

import pandas as pd
from pydantic import TypeAdapter, ValidationError

from tapestry_ops.backtest.results import FORECASTS, SCORES
from tapestry_ops.core.cache import content_key
from tapestry_ops.core.files import sha256, write_text
from tapestry_ops.core.forecast import Forecast
from tapestry_ops.outputs.table import write_rows
from tapestry_ops.snapshot.snapshot import Snapshot

_INDEX = TypeAdapter(dict[str, str])


class ForecastFiles:
    """An index of what was written spares a rerun the checks, and tells our files from the user's."""

    def __init__(self, out: Path, model_id: str):
        self.folder, self._out, self._model_id = out / FORECASTS, out, model_id
        self._index_path = out / ".forecasts.json"
        self._index: dict[str, str] = {}
        self._current: set[str] = set()
        with suppress(FileNotFoundError, ValidationError):
            self._index = _INDEX.validate_json(self._index_path.read_bytes())

    def write(self, snapshot: Snapshot, forecast: Forecast) -> Forecast:
        path = self.folder / f"{snapshot.reference_date}-{self._model_id}.csv"
        if not path.exists() or self._index.get(path.name) != _content(snapshot, forecast, path):
            (self._out / SCORES).unlink(missing_ok=True)
            forecast = write_rows(forecast, path, snapshot.rules)
            self._index[path.name] = _content(snapshot, forecast, path)
            write_text(self._index_path, _INDEX.dump_json(self._index).decode())
        self._current.add(path.name)
        return forecast

    def remove_earlier(self) -> None:
        """An earlier backtest's files for other rounds or models would be scored along with these."""
        for path in self.folder.glob("*.csv"):
            if path.name in self._index and path.name not in self._current:
                path.unlink()


def _content(snapshot: Snapshot, forecast: Forecast, path: Path) -> str:
    rows = pd.util.hash_pandas_object(forecast.to_frame(), index=False).to_numpy().tobytes()
    return content_key(rows, snapshot.rules.name) + sha256(path)
