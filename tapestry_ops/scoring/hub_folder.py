"""A hub as scoring needs it: a folder with its configuration, its target data and the teams' files."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Self

import pyarrow as pa

from tapestry_ops.backtest.quantile_rows import files_by_round, read_columns, round_of
from tapestry_ops.backtest.tasks import reference_among
from tapestry_ops.core.errors import UsageError
from tapestry_ops.core.geography import Geography
from tapestry_ops.hub.config import HubConfig
from tapestry_ops.hub.populations import read_geography
from tapestry_ops.hub.repository import HubRepository
from tapestry_ops.scoring.entrants import given_entrants
from tapestry_ops.workspace.workspace import Hub


@dataclass(frozen=True)
class HubFolder:
    name: str
    path: Path
    repository: HubRepository | None = None
    """A workspace's copy holds only the forecasts that have been asked for."""

    @classmethod
    def of(cls, hub: Hub) -> Self:
        return cls(hub.name, hub.repository.path, hub.repository)

    @cached_property
    def config(self) -> HubConfig:
        return HubConfig.load(self.path)

    @cached_property
    def geography(self) -> Geography:
        """Every place for which the hub has ever asked."""
        return read_geography(
            self.path, [code for each in self.config.rounds for code in each.allowed("location")]
        )

    @cached_property
    def models(self) -> list[str]:
        if self.repository:
            return self.repository.models()
        return sorted(folder.name for folder in self._output.glob("*") if folder.is_dir())

    def knows(self, name: str) -> bool:
        """Whether the hub has ever asked for a target or a location of this name."""
        return bool(self.geography.find(name)) or any(
            name.strip() in r.allowed("target") for r in self.config.rounds
        )

    def reference(self, named: str | None = None) -> str:
        """The model to score against: the hub's own ensemble, or else any ensemble, or else its baseline."""
        chosen = named or reference_among(self.models)
        if chosen not in self.models:
            raise UsageError(
                f"The hub has no model {f'named {named}' if named else 'called an ensemble or a baseline'} "
                f"to score against. Give --against one of: {', '.join(self.models) or 'it has none yet'}."
            )
        return str(chosen)

    def every_file(self, model: str) -> dict[date, Path]:
        return files_by_round(
            self.repository.model_output(model) if self.repository else self._output / model
        )

    def files(self, models: Collection[str], dates: Sequence[date]) -> dict[str, list[Path]]:
        """These rounds' files by model, downloaded if need be."""
        if self.repository and models:
            folders = ["*"] if set(models) >= set(self.models) else models
            self.repository.download([f"{folder}/{day}-*" for folder in folders for day in dates])
        found, wanted = defaultdict(list), set(dates)
        for model in models:
            for path in sorted((self._output / model).glob("*")):
                if round_of(path) in wanted:
                    found[model].append(path)
        return dict(found)

    @property
    def _output(self) -> Path:
        return self.path / self.config.model_output_dir


def hub_of_files(hubs: Sequence[HubFolder], paths: Sequence[Path]) -> HubFolder:
    """The first hub that asks for a target of the first file under `paths`, or else the first hub."""
    if len(hubs) > 1 and paths:
        with suppress(pa.ArrowException, KeyError, UnicodeError):
            targets = read_columns(given_entrants(paths[:1])[0].files[0], ["target"])["target"].unique()
            for hub in hubs:
                if any(
                    set(round_.allowed("target")) & set(targets.to_pylist()) for round_ in hub.config.rounds
                ):
                    return hub
    return hubs[0]
