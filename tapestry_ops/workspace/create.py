"""Making a new workspace."""

import json
import re
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

from tapestry_ops.core.errors import UsageError
from tapestry_ops.core.files import write_text
from tapestry_ops.hub.git import is_address, is_remote
from tapestry_ops.hub.repository import HubRepository
from tapestry_ops.workspace.metadata import write_templates
from tapestry_ops.workspace.settings import FORMAT, HUB_DISEASES, HubName, check_abbreviation
from tapestry_ops.workspace.settings_file import FILE_NAME, parse_settings
from tapestry_ops.workspace.workspace import Workspace

PUBLIC_HUBS: dict[HubName, str] = {
    "flusight": "https://github.com/cdcepi/FluSight-forecast-hub",
    "covid": "https://github.com/CDCgov/covid19-forecast-hub",
    "rsv": "https://github.com/CDCgov/rsv-forecast-hub",
}
_NAMES = {disease: name for name, disease in HUB_DISEASES.items()}


def create_workspace(folder: Path, team: str, hubs: Sequence[str | Path] = ()) -> Workspace:
    """Write `folder`'s settings. A hub is a local clone, a git address, or flusight, covid or rsv."""
    root = folder.resolve()
    if (root / FILE_NAME).exists():
        raise UsageError(f"{root} is already a workspace. Edit its {FILE_NAME}, or go to another folder.")
    try:
        check_abbreviation(team)
    except ValueError as error:
        raise UsageError(f"The team abbreviation {error}.") from None
    sources: dict[HubName, str] = {}
    for given in hubs or [PUBLIC_HUBS["flusight"]]:
        name, source = _identify(str(given), root)
        if name in sources:
            raise UsageError(f"Two of the hubs are for {HUB_DISEASES[name]}. Give each disease one hub.")
        sources[name] = source
    text = _settings_text(team, sources)
    workspace = Workspace(root, parse_settings(text, root / FILE_NAME))
    for hub in workspace.hubs.values():
        if not is_remote(hub.settings.source):
            write_templates(workspace, hub)
    write_text(root / FILE_NAME, text)
    return workspace


def _identify(given: str, root: Path) -> tuple[HubName, str]:
    """The hub's name in the settings, and its source as written there."""
    path = Path(given).expanduser().resolve()
    for name, address in PUBLIC_HUBS.items():
        if given.lower() == name and not path.exists():
            return name, address
    if is_remote(given):
        return _name_from_address(given), given
    with TemporaryDirectory() as cache:
        name = _NAMES[HubRepository(given, Path(cache), offline=True).disease]
    if is_address(given):
        return name, given
    # A hub inside the workspace moves with it, and one outside stays where it is.
    return name, (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()


def _name_from_address(address: str) -> HubName:
    """`init` contacts no host, so it goes by the repository's name. `fetch` checks that against the hub."""
    repository = re.split(r"[/:]", address.rstrip("/"))[-1].lower()
    names = [name for disease, name in _NAMES.items() if disease in repository]
    if len(names) != 1:
        raise UsageError(
            f"The name {repository!r} does not say which disease that hub is for. "
            "Clone the hub and give its folder instead."
        )
    return names[0]


def _settings_text(team: str, sources: dict[HubName, str]) -> str:
    parts = [_template("general").format(format=FORMAT, team=team)]
    for name, source in sources.items():
        quoted = json.dumps(source, ensure_ascii=False)
        parts.append(_template("hub").format(name=name, source=quoted))
        parts.append(_template("flusight" if name == "flusight" else "other").format(name=name))
    return "\n".join(parts)


def _template(name: str) -> str:
    return (files(__package__) / "templates" / f"{name}.txt").read_text(encoding="utf-8")
