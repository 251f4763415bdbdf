"""A simulated hub's configuration, populations and model metadata, in the hubverse's formats."""

import json
from collections.abc import Sequence
from datetime import date
from typing import Any

import yaml

from tapestry_ops.core.locations import NAMES, US
from tapestry_ops.core.quantiles import LEVELS
from tapestry_ops.core.signals import Disease, signals_of
from tapestry_ops.core.weeks import HORIZONS, WEEK, season_start, weeks_between
from tapestry_ops.demo.simulation.epidemics import ABBREVIATIONS, PLACES, POPULATIONS
from tapestry_ops.workspace.known_hubs import HUB_TEAMS

Json = dict[str, Any]

POPULATION_OF = {US: int(POPULATIONS.sum())} | dict(zip(PLACES, map(int, POPULATIONS), strict=True))

_SCHEMAS = "https://raw.githubusercontent.com/hubverse-org/schemas/main/v6.0.0"
_HORIZONS = (-1, *HORIZONS)
_RATE_CHANGES = ("large_decrease", "decrease", "stable", "increase", "large_increase")
_COUNT = {"type": "double", "minimum": 0}
_SHARE = _COUNT | {"maximum": 1}
_VALIDATIONS = """\
default:
  validate_model_data:
    horizon_timediff:
      pkg: hubValidations
      fn: opt_check_tbl_horizon_timediff
      args: {t0_colname: reference_date, t1_colname: target_end_date}
    counts_lt_popn:
      pkg: hubValidations
      fn: opt_check_tbl_counts_lt_popn
      args:
        popn_file_path: auxiliary-data/locations.csv
        targets: !expr list(target = 'wk inc flu hosp')
"""


def rounds_of(disease: Disease, season: int) -> list[date]:
    """A season's reference dates: October to May for flu, and all year for the others."""
    weeks = weeks_between(season_start(season), season_start(season + 1) - WEEK)
    return weeks[10:44] if disease == "flu" else weeks


def config_files(disease: Disease, seasons: range, locations: Sequence[str]) -> dict[str, bytes]:
    """The hub's set-up as it stands during the last of `seasons`."""
    team = HUB_TEAMS[disease]
    texts = {
        "hub-config/admin.json": json.dumps(_admin(team), indent=2),
        "hub-config/tasks.json": json.dumps(_tasks(disease, seasons, locations), indent=2, default=str),
        "hub-config/model-metadata-schema.json": json.dumps(_metadata_schema(), indent=2),
        "auxiliary-data/locations.csv": _locations_csv(locations),
    }
    for model in ("baseline", "ensemble"):
        texts[f"model-metadata/{team}-{model}.yml"] = yaml.safe_dump(_metadata(team, model))
    if disease == "flu":
        texts["hub-config/validations.yml"] = _VALIDATIONS
    return {path: text.encode() for path, text in texts.items()}


def _admin(team: str) -> Json:
    return {
        "schema_version": f"{_SCHEMAS}/admin-schema.json",
        "name": f"Simulated {team}",
        "maintainer": "tapestry-ops",
        "contact": {"name": "Simulated hub", "email": "hub@example.org"},
        "repository": {"host": "github", "owner": "example", "name": f"simulated-{team.lower()}"},
        "file_format": ["csv", "parquet"],
        "timezone": "US/Eastern",
    }


def _tasks(disease: Disease, seasons: range, locations: Sequence[str]) -> Json:
    rounds = [week for season in seasons for week in rounds_of(disease, season)]
    ends = sorted({week + horizon * WEEK for week in rounds for horizon in _HORIZONS})
    weekly = {"reference_date": rounds, "horizon": _HORIZONS, "location": locations, "target_end_date": ends}
    admissions, ed = (signal.name for signal in signals_of(disease))
    if disease == "flu":
        seasonal = weekly | {"horizon": None, "target_end_date": None}
        whole = _COUNT | {"type": "integer"}
        peak_weeks = rounds_of(disease, seasons[-1])
        tasks = [
            _task([admissions], weekly, _quantiles(_COUNT, required=True) | _samples(100, whole)),
            _task([ed], weekly, _quantiles(_SHARE) | _samples(100, _SHARE)),
            _task(["wk flu hosp rate change"], weekly, _pmf(_RATE_CHANGES), "ordinal"),
            _task(["peak inc flu hosp"], seasonal, _quantiles(_COUNT)),
            _task(["peak week inc flu hosp"], seasonal, _pmf(peak_weeks), "date"),
        ]
    else:
        tasks = [_task([admissions, ed], weekly, _quantiles(_COUNT) | _samples(200, _COUNT))]
    due = {"relative_to": "reference_date", "start": -6, "end": -3}
    round_ = {"round_id_from_variable": True, "round_id": "reference_date"}
    return {
        "schema_version": f"{_SCHEMAS}/tasks-schema.json",
        "rounds": [round_ | {"model_tasks": tasks, "submissions_due": due}],
    } | ({} if disease == "flu" else {"derived_task_ids": ["target_end_date"]})


def _task(targets: Sequence[str], ids: Json, outputs: Json, target_type: str = "continuous") -> Json:
    ids = {"reference_date": ids["reference_date"], "target": targets} | ids
    timing = {"is_step_ahead": True, "time_unit": "week"} if ids["horizon"] else {"is_step_ahead": False}
    return {
        "task_ids": {name: {"required": None, "optional": values} for name, values in ids.items()},
        "output_type": outputs,
        "target_metadata": [
            {
                "target_id": target,
                "target_name": f"simulated {target}",
                "target_units": "proportion" if "prop" in target else "count",
                "target_keys": {"target": target},
                "target_type": target_type,
                **timing,
            }
            for target in targets
        ],
    }


def _quantiles(value: Json, required: bool = False) -> Json:
    ids = {"required": LEVELS.tolist()}
    return {"quantile": {"output_type_id": ids, "is_required": required, "value": value}}


def _pmf(categories: Sequence[str | date]) -> Json:
    return {"pmf": {"output_type_id": {"required": categories}, "is_required": False, "value": _SHARE}}


def _samples(count: int, value: Json) -> Json:
    ids = {
        "type": "character",
        "max_length": 15,
        "min_samples_per_task": count,
        "max_samples_per_task": count,
        "compound_taskid_set": ["reference_date", "location", "target"],
    }
    return {"sample": {"output_type_id_params": ids, "is_required": False, "value": value}}


def _metadata(team: str, model: str) -> Json:
    methods = "A simple extrapolation of simulated reports."
    return {
        "team_name": f"Simulated {team}",
        "team_abbr": team,
        "model_name": f"Simulated {model}",
        "model_abbr": model,
        "model_contributors": [{"name": "Simulated hub", "affiliation": "None", "email": "hub@example.org"}],
        "website_url": "https://example.org",
        "license": "CC-BY-4.0",
        "designated_model": False,
        "data_inputs": "Simulated admissions and ED shares",
        "methods": methods,
        "methods_long": methods,
        "ensemble_of_models": False,
        "ensemble_of_hub_models": False,
    }


def _metadata_schema() -> Json:
    """Requires the keys that the hub's own models state."""
    types = {str: "string", bool: "boolean", list: "array"}
    required = {key: {"type": types[type(value)]} for key, value in _metadata("", "").items()}
    optional = {key: {"type": "string"} for key in ("model_version", "repo_url", "citation", "team_funding")}
    abbreviation = {"type": "string", "pattern": r"^\w{1,16}$"}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "properties": required | optional | {"team_abbr": abbreviation, "model_abbr": abbreviation},
        "required": list(required),
        "additionalProperties": False,
    }


def _locations_csv(locations: Sequence[str]) -> str:
    rows = [
        f"{ABBREVIATIONS.get(code, US)},{code},{US if code == US else NAMES[code]},{POPULATION_OF[code]}\n"
        for code in locations
    ]
    return "".join(["abbreviation,location,location_name,population\n", *rows])
