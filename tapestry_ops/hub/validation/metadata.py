"""Checks of a model's metadata file."""

import json
import re
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.hub.config import METADATA_DIR, HubConfig, json_text
from tapestry_ops.hub.validation.declarations import Declaration, TextLoader, declared, run_declared
from tapestry_ops.hub.validation.placement import METADATA_SUFFIXES, is_in_hub
from tapestry_ops.hub.validation.reading import UnreadableError
from tapestry_ops.hub.validation.results import Outcome, Outcomes, failed, first_few, passed, quoted, skipped

if TYPE_CHECKING:
    from jsonschema import ValidationError

MAX_BYTES = 200_000
MAX_ABBREVIATION = 14
_SCHEMA = Path("hub-config", "model-metadata-schema.json")
_FORMATS = {"email": r"[^@\s]+@[^@\s.]+(\.[^@\s.]+)+", "uri": r"[A-Za-z][A-Za-z0-9+.-]*:\S+"}
_CONTENT_CHECKS = ("metadata_matches_schema", "metadata_file_name", "strict_abbreviations")


def is_metadata(path: Path) -> bool:
    return path.suffix.lower() in METADATA_SUFFIXES or path.parent.name == METADATA_DIR


def check_metadata(path: Path, config: HubConfig) -> Outcomes:
    no_schema = failed(f"The hub has no {_SCHEMA}. Update your copy of the hub.")
    no_file = failed(f"{path} is not a file. Check the path.")
    schema = config.directory / _SCHEMA
    return {
        "metadata_schema_exists": passed("The hub has a metadata schema.") if schema.is_file() else no_schema,
        "metadata_file_exists": passed("The file exists.") if path.is_file() else no_file,
        "metadata_file_ext": _file_ext(path),
        "metadata_file_location": _file_location(path, config),
        **run_declared(declared(config, "validate_model_metadata"), _OPTIONAL_CHECKS, (path, config)),
        **_check_content(path, schema),
    }


def _file_ext(path: Path) -> Outcome:
    if path.suffix in METADATA_SUFFIXES:
        return passed("The file is named as YAML.")
    return failed(f"The extension is {quoted(path.suffix)}. Rename the file to end in .yml or .yaml.")


def _file_location(path: Path, config: HubConfig) -> Outcome:
    if path.parent.name == METADATA_DIR:
        return passed(f"The file is in {METADATA_DIR}.")
    if is_in_hub(path, config) or METADATA_DIR in path.parts:
        return failed(f"The file is in {quoted(path.parent.name)}. Move it directly into {METADATA_DIR}.")
    return skipped(f"the file is outside the hub, where it will belong in {METADATA_DIR}")


def _check_content(path: Path, schema: Path) -> Outcomes:
    if not path.is_file():
        return dict.fromkeys(_CONTENT_CHECKS, skipped("there is no file"))
    try:
        fields = _read(path)
    except UnreadableError as error:
        unread = dict.fromkeys(_CONTENT_CHECKS, skipped("the file could not be read"))
        return unread | {"metadata_matches_schema": failed(str(error))}
    matches = _matches_schema(fields, schema) if schema.is_file() else skipped("the hub has no schema")
    return dict(
        zip(_CONTENT_CHECKS, (matches, _file_name(path, fields), _abbreviations(fields)), strict=True)
    )


def _read(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_BYTES:
        raise UnreadableError(
            f"The file is past the limit of {MAX_BYTES:,} bytes. Check that it is metadata."
        )
    try:
        fields = yaml.load(path.read_text(encoding="utf-8"), TextLoader)
    except UnicodeDecodeError:
        raise UnreadableError("The file is not UTF-8 text. Save it in UTF-8.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UnreadableError(
            f"Line {line} is not valid YAML: {error.problem}. Indent with spaces; quote text with a colon."
        ) from None
    except (yaml.YAMLError, ValueError, RecursionError, OSError) as error:
        raise UnreadableError(f"The file cannot be read: {quoted(str(error))}. Write it again.") from None
    if not isinstance(fields, dict):
        raise UnreadableError("The file holds no fields. Write one 'key: value' per line.")
    return {str(key): value for key, value in fields.items()}


def _as_r_reads(value: Any) -> Any:
    """R cannot tell a list of one plain value from that value, and the hub checks what R has read."""
    if isinstance(value, dict):
        return {key: _as_r_reads(item) for key, item in value.items()}
    if not isinstance(value, list):
        return value
    if len(value) == 1 and isinstance(value[0], str | int | float):
        return value[0]
    return [_as_r_reads(item) for item in value]


def _matches_schema(fields: dict[str, Any], path: Path) -> Outcome:
    # jsonschema is slow to import, and forecast files don't need it.
    import jsonschema
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    formats = jsonschema.FormatChecker(["date"])
    for name, pattern in _FORMATS.items():
        formats.checks(name)(partial(_has_format, pattern))
    try:
        schema = json.loads(json_text(path))
        validator = jsonschema.validators.validator_for(schema, jsonschema.Draft7Validator)
        # An empty registry keeps a schema's references from being fetched.
        checker = validator(schema, format_checker=formats, registry=Registry())
        errors, fits_as_written = list(checker.iter_errors(_as_r_reads(fields))), checker.is_valid(fields)
    except (ValueError, Unresolvable) as error:
        raise TapestryError(
            f"{path} is not a usable schema ({error}). Update your copy of the hub."
        ) from None
    if errors and fits_as_written:
        names = ", ".join(error.json_path[2:] for error in errors)
        return Outcome("warn", f"R reads a list of one item as that item, so the hub may refuse {names}.")
    if errors:
        problems = first_few(map(_explain, errors), len(errors), limit=20)
        return failed(f"The fields break the hub's schema: {problems}. See {_SCHEMA} for what each may hold.")
    return passed("The fields fit the hub's schema.")


def _has_format(pattern: str, value: object) -> bool:
    return not isinstance(value, str) or bool(re.fullmatch(pattern, value))


def _explain(error: "ValidationError") -> str:
    problem = error.message
    if error.validator == "maxLength":
        problem = f"{len(str(error.instance))} characters, over the limit of {error.validator_value}"
    elif error.validator_value == "string" and isinstance(error.instance, int | float):
        problem += ", so put it in quotes"
    elif len(problem) > 300:
        problem = f"{problem[:100]} ... {problem[-200:]}"
    return f"{error.json_path[2:]}: {problem}" if error.path else problem


def _file_name(path: Path, fields: dict[str, Any]) -> Outcome:
    if "model_id" in fields:
        model_id = str(fields["model_id"])
    elif "team_abbr" in fields and "model_abbr" in fields:
        model_id = f"{fields['team_abbr']}-{fields['model_abbr']}"
    else:
        return failed("The file names no model. Give it team_abbr and model_abbr, or model_id.")
    if path.stem != model_id:
        return failed(
            f"The file is named {quoted(path.stem)} but describes {quoted(model_id)}. Make them agree."
        )
    return passed("The file is named after its model.")


def _abbreviations(fields: dict[str, Any]) -> Outcome:
    long = [key for key in ("team_abbr", "model_abbr") if len(str(fields.get(key, ""))) > MAX_ABBREVIATION]
    if long:
        return failed(
            f"Hubs ask for at most {MAX_ABBREVIATION} characters in {' and '.join(long)}. Shorten it."
        )
    return passed("The abbreviations are short enough.")


def _team_max_model_n(subject: tuple[Path, HubConfig], check: Declaration) -> Outcome:
    path, config = subject
    team, limit = path.stem.partition("-")[0], check.args.get("n_max", 2)
    if not isinstance(limit, int):
        return skipped("its n_max is R code that we don't evaluate")
    files = [path, *(config.directory / METADATA_DIR).glob("*.y*ml")]
    models = sorted({file.stem for file in files if file.stem.partition("-")[0] == team})
    if len(models) > limit:
        return failed(f"A team may have {limit} models, and this one has {', '.join(models)}. Withdraw one.")
    return passed(f"The team has at most {limit} models.")


_OPTIONAL_CHECKS = {"opt_check_metadata_team_max_model_n": _team_max_model_n}
