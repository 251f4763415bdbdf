"""A workspace: one folder with a team's settings, archive, bundles and output.

Opening one imports neither pandas nor torch, so commands that only look at it stay quick.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from tapestry_ops.core.errors import TapestryError, UsageError
from tapestry_ops.core.geography import Geography
from tapestry_ops.core.locations import UNITED_STATES
from tapestry_ops.core.series import Disease, Series
from tapestry_ops.core.signals import BUILT_IN
from tapestry_ops.hub.repository import HubRepository
from tapestry_ops.hub.rounds import Rounds
from tapestry_ops.workspace.known_hubs import CDC_HUBS, KNOWN_HUBS
from tapestry_ops.workspace.settings import HubSettings, Settings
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
    def is_cdc(self) -> bool:
        return self.name in CDC_HUBS.values()

    @property
    def series(self) -> tuple[Series, ...]:
        """What it asks for today. `read_profile` gives the same three for a snapshot of an earlier day."""
        return self.repository.profile.series

    @property
    def geography(self) -> Geography:
        return self.repository.profile.geography

    @property
    def levels(self) -> tuple[float, ...]:
        return self.repository.profile.levels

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

    @classmethod
    def around(cls) -> Self | None:
        """The workspace that holds the current folder, if any does."""
        is_inside = any((folder / FILE_NAME).is_file() for folder in (Path.cwd(), *Path.cwd().parents))
        return cls.open() if is_inside else None

    @cached_property
    def archive(self) -> Archive:
        from tapestry_ops.data.archive import Archive

        return Archive(
            self.root / "archive", (each.named(name) for name, each in self.settings.series.items())
        )

    @property
    def series(self) -> dict[str, Series]:
        """By name: the built-in series, those of the hubs that can be read, and those declared."""
        return {series.name: series for series in self.geographies}

    @property
    def geographies(self) -> dict[Series, Geography | None]:
        """The places of each series, or None where any will do."""
        found: dict[Series, Geography | None] = dict.fromkeys(BUILT_IN.values(), UNITED_STATES)
        of_hubs: dict[str, Geography | None] = {"any": None}
        for name, hub in self.hubs.items():
            with suppress(TapestryError):
                of_hubs[name] = UNITED_STATES if hub.is_cdc else hub.geography
                found = dict.fromkeys(() if hub.is_cdc else hub.series, of_hubs[name]) | found
        for name, declared in self.settings.series.items():
            places = declared.places or next(iter(self.hubs))
            found[declared.named(name)] = (
                of_hubs[places] if places in of_hubs else self.hubs[places].geography
            )
        return found

    @cached_property
    def hubs(self) -> dict[str, Hub]:
        """In the order of the settings."""
        offline = self.settings.offline
        return {
            name: Hub(
                name,
                hub.disease or KNOWN_HUBS[name].disease,
                hub,
                HubRepository(hub.source, self.cache / "hubs" / name, offline),
            )
            for name, hub in self.settings.hubs.items()
        }

    def hub(self, name: str) -> Hub:
        if name not in self.hubs:
            raise UsageError(f"{FILE_NAME} has no hub {name!r}. Choose from {', '.join(self.hubs)}.")
        return self.hubs[name]

    def model_id(self, name: str) -> str:
        return f"{self.settings.team}-{name}"

    def model_named(self, hub: Hub, typed: str) -> str | None:
        """The model's name as the settings spell it. It may be typed in any case, and with the team's."""
        wanted = typed.strip().lower().removeprefix(self.model_id("").lower())
        return next((name for name in hub.settings.models if name.lower() == wanted), None)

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
