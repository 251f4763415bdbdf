"""A backtest's hub-format files."""

from contextlib import suppress
from pathlib import Path

import pandas as pd
from pydantic import TypeAdapter, ValidationError

from tapestry_ops.backtest.cache import content_key
from tapestry_ops.backtest.results import FORECASTS, SCORES
from tapestry_ops.core.files import sha256, write_text
from tapestry_ops.ensemble.inputs import RoundInputs
from tapestry_ops.hub.submission import write_submission
from tapestry_ops.outputs.table import Table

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

    def write(self, inputs: RoundInputs, table: Table) -> None:
        path = self.folder / f"{inputs.round.reference_date}-{self._model_id}.csv"
        rows = pd.util.hash_pandas_object(table.rows, index=False).to_numpy().tobytes()
        content = content_key(rows, inputs.rules.name)
        if not path.exists() or self._index.get(path.name) != content + sha256(path):
            (self._out / SCORES).unlink(missing_ok=True)
            write_submission(table.rows, path, inputs.rules)
            self._index[path.name] = content + sha256(path)
            write_text(self._index_path, _INDEX.dump_json(self._index).decode())
        self._current.add(path.name)

    def remove_earlier(self) -> None:
        """An earlier backtest's files for other rounds or models would be scored along with these."""
        for path in self.folder.glob("*.csv"):
            if path.name in self._index and path.name not in self._current:
                path.unlink()
