"""Model metadata: the hub's file where the model is registered, and otherwise a template to fill in."""

import hashlib
import json
import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.files import write_text
from tapestry_ops.hub.config import METADATA_DIR, json_text
from tapestry_ops.workspace.workspace import Hub, Workspace

if TYPE_CHECKING:
    from tapestry_ops.ensemble.spec import Ensemble

PLACEHOLDER = "TODO"
USERS = "designated_github_users"
_DESIGNATED_MODELS = 2
_HEADER = "# Fill in the placeholders and check the rest. The hub publishes this file.\n"
_MARK = "# The rest follows the ensemble in use, until you edit it."
_METHOD = re.compile(rf"{_MARK} .*\n((?s:.*))")
_TARGETS = "designated_targets"

logger = logging.getLogger(__name__)


def metadata_file(workspace: Workspace, hub: Hub, model: str) -> Path | None:
    """The hub's file if the model is registered there, otherwise the workspace's, if there is one."""
    return registered_file(workspace, hub, model) or own_file(workspace, hub, model)


def registered_file(workspace: Workspace, hub: Hub, model: str) -> Path | None:
    return _file_under(hub.repository.path, workspace.model_id(model))


def own_file(workspace: Workspace, hub: Hub, model: str) -> Path | None:
    return _file_under(workspace.submissions(hub), workspace.model_id(model))


def _file_under(root: Path, model_id: str) -> Path | None:
    paths = (root / METADATA_DIR / f"{model_id}.{suffix}" for suffix in ("yml", "yaml"))
    return next((path for path in paths if path.is_file()), None)


def write_templates(workspace: Workspace, hub: Hub) -> list[Path]:
    """Write a template for each model that has no metadata, and keep the others' unedited method up to date.

    Returns the new files. It needs the hub's schema, and so its files.
    """
    schema, written = _schema(hub), []
    for model in hub.settings.models if schema else ():
        if path := own_file(workspace, hub, model):
            with suppress(UnicodeDecodeError):
                old = _METHOD.search(text := path.read_text(encoding="utf-8"))
                if old and old[0] == _marked(old[1]):
                    new = _marked(_method(workspace, hub, model, schema))
                    if new != old[0]:
                        write_text(path, text.replace(old[0], new))
        elif not registered_file(workspace, hub, model):
            method = _method(workspace, hub, model, schema)
            fields = _fill(schema, _known_fields(workspace, hub, model))
            rest = {key: value for key, value in fields.items() if key not in yaml.safe_load(method)}
            written.append(workspace.submissions(hub) / METADATA_DIR / f"{workspace.model_id(model)}.yml")
            write_text(written[-1], f"{_HEADER}{yaml.safe_dump(rest, sort_keys=False)}\n{_marked(method)}")
    return written


def ensemble_in_use(workspace: Workspace, hub: Hub, model: str) -> "Ensemble":
    """That of the newest promotion, even if it waits for the next round, or else that of the settings."""
    from tapestry_ops.workspace.models import ensemble_of
    from tapestry_ops.workspace.promotions import read_switches, standing

    return ensemble_of(workspace, hub, model, standing(read_switches(workspace), hub, model, date.max))


def _method(workspace: Workspace, hub: Hub, model: str, schema: dict[str, Any]) -> str:
    """The YAML of those fields about the method that the hub takes."""
    from tapestry_ops.workspace.description import describe

    try:
        ensemble, outputs = ensemble_in_use(workspace, hub, model), hub.settings.models[model].outputs
        fields = describe(ensemble, hub, outputs, workspace.settings.screening)
    except TapestryError:  # Whoever uses the ensemble reports it.
        fields = dict.fromkeys(("data_inputs", "data_sources", "methods", "methods_long"), PLACEHOLDER)
    offered = schema.get("properties", {})
    rule = json.dumps(offered.get(_TARGETS))
    targets = [name for name in fields.pop(_TARGETS, ()) if "enum" not in rule or json.dumps(name) in rule]
    if len(targets) > 1:  # R would read a list of one as text. Without the field, all are designated.
        fields[_TARGETS] = targets
    return yaml.safe_dump({key: value for key, value in fields.items() if key in offered}, sort_keys=False)


def _marked(method: str) -> str:
    """The mark holds a hash, by which an edit below it is noticed and left alone."""
    return f"{_MARK} ({hashlib.sha256(method.encode()).hexdigest()[:8]})\n{method}"


def merges_by_itself(hub: Hub) -> bool:
    """Whether it merges its listed users' requests if they are up to date and hold only forecasts."""
    return USERS in _schema(hub).get("properties", ())


def _schema(hub: Hub) -> dict[str, Any]:
    path = hub.repository.path / "hub-config" / "model-metadata-schema.json"
    try:
        return dict(json.loads(json_text(path))) if path.is_file() else {}
    except ValueError as error:
        logger.warning("No metadata template is written while %s is not valid JSON (%s).", path, error)
        return {}


def placeholders(path: Path) -> list[str]:
    """The fields of a metadata file that are still to be filled in."""
    try:
        content = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise TapestryError(f"{path} is not valid YAML. Correct it: {error}") from error
    return list(dict.fromkeys(_unfilled(content, "")))


def _unfilled(value: object, field: str) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _unfilled(item, f"{field}.{key}" if field else str(key))
    elif isinstance(value, list):
        for item in value:
            yield from _unfilled(item, field)
    elif re.search(rf"\b{PLACEHOLDER}\b", str(value)):
        yield field


def _known_fields(workspace: Workspace, hub: Hub, model: str) -> dict[str, Any]:
    sent = [name for name, settings in hub.settings.models.items() if not settings.shadow]
    return {
        "team_abbr": workspace.settings.team,
        "model_abbr": model,
        "model_id": workspace.model_id(model),
        "model_name": model,
        "license": "CC-BY-4.0",
        "designated_model": model in sent[:_DESIGNATED_MODELS],
        USERS: [PLACEHOLDER],
        "local_fit_jointly": True,
        "ensemble_of_hub_models": False,
    }


def _fill(schema: dict[str, Any], known: dict[str, Any]) -> Any:
    """A value that fits `schema`: what we know, and placeholders for whatever else it requires."""
    if "enum" in schema:
        return schema["enum"][0]
    match schema.get("type"):
        case "object":
            return {
                key: known[key] if key in known else _fill(part, {})
                for key, part in schema.get("properties", {}).items()
                if key in known or key in schema.get("required", ["name"])
            }
        case "array":
            return [_fill(schema.get("items", {}), {})]
        case "boolean":
            return False
    formats = {"email": f"{PLACEHOLDER}@example.org", "uri": f"https://example.org/{PLACEHOLDER}"}
    return formats.get(schema.get("format", ""), PLACEHOLDER)
