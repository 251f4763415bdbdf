"""Reading tapestry.toml and the TAPESTRY_* variables, and explaining what is wrong with them."""

import os
import re
import tomllib
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from tapestry_ops.core.errors import UsageError
from tapestry_ops.hub.git import is_address
from tapestry_ops.workspace.settings import FORMAT, Settings

FILE_NAME = "tapestry.toml"
_PREFIX = "TAPESTRY_"
_LARGEST_FILE = 1_000_000


class _Variables(Settings, BaseSettings):
    """How the settings are spelled in the environment."""

    model_config = SettingsConfigDict(env_prefix=_PREFIX, env_nested_delimiter="__", env_ignore_empty=True)


def load_settings(path: Path) -> Settings:
    if path.stat().st_size > _LARGEST_FILE:
        raise UsageError(f"{path} is over 1 MB, so it is no settings file. Restore it from a backup.")
    try:
        return parse_settings(path.read_text(encoding="utf-8-sig"), path)
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it again with the encoding UTF-8.") from None


def parse_settings(text: str, path: Path) -> Settings:
    """The settings of the file at `path` under those of the environment, with local paths made absolute."""
    written, overrides = _tables(text, path), _environment()
    version = written.get("format", FORMAT)
    if isinstance(version, int) and version > FORMAT:
        raise UsageError(
            f"{path} has format {version}, and this version reads {FORMAT}. Upgrade tapestry-ops."
        )
    try:
        settings = Settings.model_validate(_merge(written, overrides))
    except ValidationError as error:
        problems = "".join(f"\n  {_explain(problem, overrides)}" for problem in error.errors())
        raise UsageError(f"The settings of {path} need correcting:{problems}") from None
    return _anchored(settings, path.parent)


def _tables(text: str, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise UsageError(
            f"{path} is not valid TOML: {error}. Text needs straight quotes, paths need forward slashes, "
            "dates are written 2026-12-26, true and false are lower case, and a key appears once."
        ) from None


def _environment() -> dict[str, Any]:
    known = [_PREFIX + name.upper() for name in Settings.model_fields]
    for variable in os.environ:
        name = variable.partition("__")[0]
        if name.startswith(_PREFIX) and name not in known:
            # A mistyped TAPESTRY_OFFLINE must not go online unnoticed. Unrelated names are not ours to judge.
            for close in get_close_matches(name, known, n=1, cutoff=0.9):
                raise UsageError(f"The variable {variable} is no setting. Did you mean {close}?")
    try:
        return EnvSettingsSource(_Variables)()
    except SettingsError as error:
        raise UsageError(
            f'A {_PREFIX} variable cannot be read ({error}). Write a list or table as JSON, like ["a", "b"].'
        ) from None


def _merge(written: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    """Variables lose their case on the way in, so `system2` overrides the model `System2`."""
    merged, spellings = dict(written), {key.lower(): key for key in written}
    for name, value in overrides.items():
        key = spellings.get(name.lower(), name)
        both_tables = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = _merge(merged[key], value) if both_tables else value
    return merged


def _anchored(settings: Settings, root: Path) -> Settings:
    def anchor(source: str) -> str:
        return source if is_address(source) else os.path.normpath(root / Path(source).expanduser())

    hubs = {
        name: hub.model_copy(update={"source": anchor(hub.source), "fork": hub.fork and anchor(hub.fork)})
        for name, hub in settings.hubs.items()
    }
    fluview = settings.fluview and root / settings.fluview.expanduser()
    return settings.model_copy(update={"hubs": hubs, "fluview": fluview})


def _explain(problem: ErrorDetails, overrides: dict[str, Any]) -> str:
    """One line that names the key. It repeats a value only from a fixed vocabulary, never a secret."""
    keys = [key for key in problem["loc"] if isinstance(key, str) and not key.startswith("[")]
    match problem["type"]:
        case "extra_forbidden":
            reason = f"No such setting. {_suggest(keys[-1], _keys_under(keys[:-1]))}"
            if len(keys) > 1 and keys[-1] in Settings.model_fields:
                reason = "No such setting in this table. Move it above the file's first [table]."
        case "literal_error":
            choices = re.findall(r"'(.*?)'", problem["ctx"]["expected"])
            reason = f"{problem['input']!r} is unknown. {_suggest(str(problem['input']), choices)}"
        case "missing":
            reason = "This setting is required. Add it."
        case kind if kind.startswith("date_"):
            reason = f"{problem['input']} is not a date. Write it like 2026-12-26."
        case _:
            reason = problem["msg"].removeprefix("Value error, ") + "."
    origin = f" (from {_PREFIX}{'__'.join(keys).upper()})" if keys and _holds(overrides, keys) else ""
    return f"{'.'.join(keys)}{origin}: {reason}" if keys else reason


def _holds(table: object, keys: Sequence[str]) -> bool:
    for key in keys:
        if not isinstance(table, dict) or key.lower() not in table:
            return False
        table = table[key.lower()]
    return True


def _suggest(word: str, choices: Iterable[str]) -> str:
    choices = list(choices)
    close = get_close_matches(word.lower(), choices, n=1)
    return f"Did you mean {close[0]}?" if close else f"Choose from {', '.join(choices)}."


def _keys_under(keys: Sequence[str]) -> Iterable[str]:
    """The settings that the table at `keys` allows."""
    kind: Any = Settings
    for key in keys:
        kind = get_args(kind)[1] if get_origin(kind) is dict else kind.model_fields[key].annotation
        if type(None) in get_args(kind):
            kind = get_args(kind)[0]
    table: type[BaseModel] = kind
    return table.model_fields
