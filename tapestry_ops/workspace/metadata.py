"""Model metadata: the hub's file where the model is registered, and otherwise a template to fill in."""

import json
import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.files import write_text
from tapestry_ops.hub.config import METADATA_DIR, json_text
from tapestry_ops.workspace.workspace import Hub, Workspace

PLACEHOLDER = "TODO"
USERS = "designated_github_users"
_DESIGNATED_MODELS = 2
_HEADER = "# Fill in the placeholders and check the rest. The hub publishes this file.\n"

logger = logging.getLogger(__name__)


def metadata_file(workspace: Workspace, hub: Hub, model: str) -> Path | None:
    """The hub's file if the model is registered there, otherwise the workspace's, if there is one."""
    paths = (
        root / METADATA_DIR / f"{workspace.settings.team}-{model}.{suffix}"
        for root in (hub.repository.path, workspace.submissions(hub))
        for suffix in ("yml", "yaml")
    )
    return next((path for path in paths if path.is_file()), None)


def write_templates(workspace: Workspace, hub: Hub) -> list[Path]:
    """Write a template for each model that has no metadata. It needs the hub's schema, and so its files."""
    models = [model for model in hub.settings.models if not metadata_file(workspace, hub, model)]
    if not models or not (schema := _schema(hub)):
        return []
    team = workspace.settings.team
    paths = [workspace.submissions(hub) / METADATA_DIR / f"{team}-{model}.yml" for model in models]
    for model, path in zip(models, paths, strict=True):
        template = _fill(schema, _known_fields(team, hub, model))
        write_text(path, _HEADER + yaml.safe_dump(template, sort_keys=False))
    return paths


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


def _known_fields(team: str, hub: Hub, model: str) -> dict[str, Any]:
    sent = [name for name, settings in hub.settings.models.items() if not settings.shadow]
    return {
        "team_abbr": team,
        "model_abbr": model,
        "model_id": f"{team}-{model}",
        "model_name": model,
        "license": "CC-BY-4.0",
        "designated_model": model in sent[:_DESIGNATED_MODELS],
        "data_inputs": f"Weekly {hub.disease} admissions (NHSN) and emergency department visits (NSSP).",
        "methods": "An ensemble of small neural networks, on reports corrected for late revisions.",
        "methods_long": (
            "Tree nowcasters correct the newest reports for the revisions still to come. Small neural "
            "networks, fitted across all locations with several seeds, then forecast each location, "
            "and their quantiles are combined."
        ),
        "ensemble_of_models": True,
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
                if key in known or key in schema.get("required", ())
            }
        case "array":
            return [_fill(schema.get("items", {}), {})]
        case "boolean":
            return False
    formats = {"email": f"{PLACEHOLDER}@example.org", "uri": f"https://example.org/{PLACEHOLDER}"}
    return formats.get(schema.get("format", ""), PLACEHOLDER)
