"""A workspace: one folder with a team's settings, archive, bundles and output.

Opening one imports neither pandas nor torch, so commands that only look at it stay quick.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from tapestry_ops.core.errors import UsageError
from tapestry_ops.core.signals import Disease
from tapestry_ops.hub.repository import HubRepository
from tapestry_ops.hub.rounds import Rounds
from tapestry_ops.workspace.settings import HUB_DISEASES, HubSettings, Settings
from tapestry_ops.workspace.settings_file import FILE_NAME, load_settings

if TYPE_CHECKING:
    from tapestry_ops.core.cache import Cache
    from tapestry_ops.data.archive import Archive


@dataclass(frozen=True)
class Hub:
    """A hub as this workspace takes part in it."""

    name: str
    disease: Disease
    settings: HubSettings
    repository: HubRepository

    @property
    def rounds(self) -> Rounds:
        return Rounds(self.repository, self.settings.extensions, self.settings.closing)


@dataclass(frozen=True)
class Workspace:
    root: Path
    settings: Settings

    @classmethod
    def open(cls, start: Path | None = None) -> Self:
        """The workspace that holds `start`, which is the current folder unless given."""
        start = (start or Path.cwd()).resolve()
        for folder in (start, *start.parents):
            if (folder / FILE_NAME).is_file():
                return cls(folder, load_settings(folder / FILE_NAME))
        raise UsageError(
            f"There is no {FILE_NAME} in {start} or above it. "
            "Go to your workspace, or make one with `tapestry-ops init --team ABBR`."
        )

    @cached_property
    def archive(self) -> Archive:
        from tapestry_ops.data.archive import Archive

        return Archive(self.root / "archive")

    @cached_property
    def hubs(self) -> dict[str, Hub]:
        """In the order of the settings."""
        offline = self.settings.offline
        return {
            name: Hub(
                name, HUB_DISEASES[name], hub, HubRepository(hub.source, self.cache / "hubs" / name, offline)
            )
            for name, hub in self.settings.hubs.items()
        }

    def hub(self, name: str) -> Hub:
        if name not in self.hubs:
            raise UsageError(f"{FILE_NAME} has no hub {name!r}. Choose from {', '.join(self.hubs)}.")
        return self.hubs[name]

    def submissions(self, hub: Hub | str) -> Path:
        return self.root / "submissions" / (hub if isinstance(hub, str) else hub.name)

    @property
    def bundles(self) -> Path:
        return self.root / "bundles"

    @property
    def trials(self) -> Path:
        return self.root / "trials"

    @property
    def backtests(self) -> Path:
        return self.root / "backtests"

    @property
    def ensembles(self) -> Path:
        """The team's own ensemble files."""
        return self.root / "ensembles"

    @property
    def corrections(self) -> Path:
        return self.root / "corrections.csv"

    @property
    def cache(self) -> Path:
        """Whatever can be fetched or worked out again."""
        return self.root / "cache"

    @property
    def computed(self) -> Cache:
        """The cache of predictions and scores."""
        from importlib.metadata import version

        from tapestry_ops.core.cache import Cache

        return Cache(self.cache / "backtest" / version("tapestry-ops"))
