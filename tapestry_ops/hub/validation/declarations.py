"""The extra checks that a hub declares in validations.yml. Its R expressions are read, never evaluated."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import yaml

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.hub.config import HubConfig
from tapestry_ops.hub.validation.results import Outcome, Outcomes, quoted, skipped

_STRING = r"""(?:'[^']*'|"[^"]*")"""
_PAIR = rf"""['"]?(\w+)['"]?\s*=\s*({_STRING}|c\((?:\s*{_STRING}\s*,?)+\s*\))"""
_KEYS = rf"list\((?:\s*{_PAIR}\s*,?)+\s*\)"


class CannotRunError(Exception):
    """A declared check needs something that we cannot read."""


class TextLoader(yaml.SafeLoader):
    """YAML as R reads it: a date stays text, and a repeated key is an error."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                raise yaml.MarkedYAMLError(None, None, f"{quoted(key.value)} is given twice", key.start_mark)
            seen.add(key.value)
        return super().construct_mapping(node, deep)


class _DeclarationLoader(TextLoader):
    """Also keeps an R expression as text."""


def _as_text(loader: yaml.SafeLoader, node: yaml.Node) -> str:
    return str(node.value)


TextLoader.add_constructor("tag:yaml.org,2002:timestamp", _as_text)
_DeclarationLoader.add_constructor("!expr", _as_text)


@dataclass(frozen=True)
class Declaration:
    name: str
    function: str
    args: dict[str, Any]

    def text(self, argument: str, default: str = "") -> str:
        return str(self.args.get(argument, default))

    def days(self) -> int:
        """The `timediff` argument."""
        period = self.text("timediff", "weeks()")
        match = re.fullmatch(r"(?:lubridate::)?(weeks|days)\((-?\d+)?L?\)", period.strip())
        if not match:
            raise CannotRunError(f"its timediff, {quoted(period)}, is R code that we don't evaluate")
        return int(match[2] or 1) * (7 if match[1] == "weeks" else 1)

    def targets(self) -> list[dict[str, list[str]]]:
        """The `targets` argument, as column values. A row is meant if it fits any entry."""
        stated = self.args.get("targets") or {}
        if isinstance(stated, str) and re.fullmatch(
            rf"{_KEYS}|list\((?:\s*{_KEYS}\s*,?)+\s*\)", stated.strip()
        ):
            return [
                {
                    name: [string[1:-1] for string in re.findall(_STRING, strings)]
                    for name, strings in re.findall(_PAIR, keys[0])
                }
                for keys in re.finditer(_KEYS, stated)
            ]
        entries = stated if isinstance(stated, list) else [stated]
        if not all(isinstance(entry, dict) for entry in entries):
            raise CannotRunError(f"its targets, {quoted(str(stated))}, are R code that we don't evaluate")
        return [
            {
                name: list(map(str, value if isinstance(value, list) else [value]))
                for name, value in keys.items()
            }
            for keys in entries
        ]


def declared(config: HubConfig, stage: str, round_id: str = "default") -> list[Declaration]:
    """The checks for one stage, such as validate_model_data. A round's section amends the default one."""
    path = config.directory / "hub-config" / "validations.yml"
    if not path.is_file():
        return []
    try:
        sections = yaml.load(path.read_bytes(), _DeclarationLoader) or {}
        default, own = ((sections.get(name) or {}).get(stage) or {} for name in ("default", round_id))
        return [
            Declaration(str(name), str(entry.get("fn")), dict(entry.get("args") or {}))
            for name, entry in _amended(default, own).items()
            if entry is not None
        ]
    except (yaml.YAMLError, AttributeError, TypeError, ValueError):
        raise TapestryError(f"{path} is not a list of checks. Update your copy of the hub.") from None


def _amended(base: Any, changes: Any) -> Any:
    if isinstance(base, dict) and isinstance(changes, dict):
        return base | {key: _amended(base.get(key), value) for key, value in changes.items()}
    return changes


def run_declared[Subject](
    declarations: list[Declaration],
    known: Mapping[str, Callable[[Subject, Declaration], Outcome]],
    subject: Subject,
) -> Outcomes:
    """Run the checks that are `known` by their function or their name, and name the rest as not run."""
    outcomes = {}
    for declaration in declarations:
        check = known.get(declaration.function) or known.get(declaration.name)
        try:
            if check is None:
                raise CannotRunError(f"the hub runs its own R function here, {quoted(declaration.function)}")
            outcomes[declaration.name] = check(subject, declaration)
        except CannotRunError as reason:
            outcomes[declaration.name] = skipped(str(reason))
    return outcomes
