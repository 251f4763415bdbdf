"""Making a new workspace."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

from tapestry_ops.core.errors import UsageError
from tapestry_ops.core.files import write_text
from tapestry_ops.core.locations import LOCATIONS
from tapestry_ops.core.signals import SIGNALS
from tapestry_ops.hub.config import HubConfig
from tapestry_ops.hub.git import is_address, is_remote
from tapestry_ops.hub.profile import Profile
from tapestry_ops.hub.repository import HubRepository
from tapestry_ops.workspace.known_hubs import CDC_HUBS, KNOWN_HUBS
from tapestry_ops.workspace.metadata import write_templates
from tapestry_ops.workspace.settings import FORMAT, check_abbreviation
from tapestry_ops.workspace.settings_file import FILE_NAME, parse_settings
from tapestry_ops.workspace.workspace import Workspace


@dataclass(frozen=True)
class _Chosen:
    name: str
    source: str
    """As it is written in the settings."""
    profile: Profile | None = None
    """Known if the hub is on this machine."""


def create_workspace(folder: Path, team: str, hubs: Sequence[str | Path] = ()) -> Workspace:
    """Write `folder`'s settings. A hub is a local clone, a git address, or a known hub's name."""
    root = folder.resolve()
    if (root / FILE_NAME).exists():
        raise UsageError(f"{root} is already a workspace. Edit its {FILE_NAME}, or go to another folder.")
    try:
        check_abbreviation(team)
    except ValueError as error:
        raise UsageError(f"The team abbreviation {error}.") from None
    chosen = [_identify(str(given), root) for given in hubs] or [
        _Chosen("flusight", KNOWN_HUBS["flusight"].address)
    ]
    names = [hub.name for hub in chosen]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise UsageError(f"Two of the hubs are copies of {repeated[0]}. Give each hub once.")
    text = "\n".join([_template("general").format(format=FORMAT, team=team), *map(_hub_text, chosen)])
    workspace = Workspace(root, parse_settings(text, root / FILE_NAME))
    for hub in workspace.hubs.values():
        if not is_remote(hub.settings.source):
            write_templates(workspace, hub)
    write_text(root / FILE_NAME, text)
    return workspace


def _identify(given: str, root: Path) -> _Chosen:
    path = Path(given).expanduser().resolve()
    if given.lower() in KNOWN_HUBS and not path.exists():
        return _Chosen(given.lower(), KNOWN_HUBS[given.lower()].address)
    if is_remote(given):
        return _Chosen(_name_from_address(given), given)
    with TemporaryDirectory() as cache:
        repository = HubRepository(given, Path(cache), offline=True)
        profile, title = repository.profile, HubConfig.load(repository.path).name
    # A hub inside the workspace moves with it, and one outside stays where it is.
    local = (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()
    return _Chosen(
        _name_from_profile(profile, title or path.stem), given if is_address(given) else local, profile
    )


def _name_from_profile(profile: Profile, title: str) -> str:
    asks_for_signals = any(series.name in SIGNALS for series in profile.series)
    if profile.disease and asks_for_signals and set(LOCATIONS) <= set(profile.geography.codes):
        return CDC_HUBS[profile.disease]
    words = "-".join(re.findall(r"[a-z0-9]+", title.lower())) or "hub"
    return "metrocast" if "metrocast" in words else f"{words}-hub" if words in KNOWN_HUBS else words


def _name_from_address(address: str) -> str:
    """`init` contacts no host, so it goes by the repository's name. `fetch` checks that against the hub."""
    repository = re.split(r"[/:]", address.rstrip("/"))[-1].lower()
    if "metrocast" in repository:
        return "metrocast"
    names = [name for disease, name in CDC_HUBS.items() if disease in repository]
    if len(names) != 1:
        raise UsageError(
            f"The name {repository!r} does not say which disease that hub is for. "
            "Clone the hub and give its folder instead."
        )
    return names[0]


def _hub_text(hub: _Chosen) -> str:
    head = _template("hub").format(name=hub.name, source=json.dumps(hub.source, ensure_ascii=False))
    if hub.profile and hub.name not in KNOWN_HUBS:
        outputs = list(dict.fromkeys("admissions" if each.is_count else "ed" for each in hub.profile.series))
        disease = hub.profile.disease or "flu"
        return head + _template("any").format(name=hub.name, disease=disease, outputs=json.dumps(outputs))
    if hub.name == "metrocast":
        return _template("metrocast").format(source=json.dumps(hub.source, ensure_ascii=False))
    return f"{head}\n" + _template("flusight" if hub.name == "flusight" else "other").format(name=hub.name)


def _template(name: str) -> str:
    return (files(__package__) / "templates" / f"{name}.txt").read_text(encoding="utf-8")
