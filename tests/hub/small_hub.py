"""A small invented hub with every output type, and a valid forecast for it."""

import json
from datetime import date, timedelta
from itertools import product

import pandas as pd

from tapestry_ops.hub.validation import validate

ROUND = date(2026, 1, 10)
NAME = f"{ROUND}-team-model.csv"
HOSP, ED, TREND, PEAK = "wk inc flu hosp", "wk inc flu prop ed visits", "trend", "peak week"
LEVELS = [0.1, 0.15, 0.5, 0.9]
LOCATIONS = ["US", "01", "02"]
COLUMNS = ["reference_date", "target", "horizon", "target_end_date", "location"]
COLUMNS += ["output_type", "output_type_id", "value"]
METADATA = "team_abbr: team\nmodel_abbr: model\nversion: '1.0'\n"
VALIDATIONS = """
default:
  validate_model_data:
    horizon_timediff:
      fn: opt_check_tbl_horizon_timediff
      args: {t0_colname: reference_date, t1_colname: target_end_date}
    counts_lt_popn:
      fn: opt_check_tbl_counts_lt_popn
      args:
        targets: !expr list(target = 'wk inc flu hosp')
"""


def values(optional=None, required=None):
    return {"required": required, "optional": optional}


def output(ids=None, required=False, kind="double", **bounds):
    return {"output_type_id": {"required": ids}, "is_required": required, "value": {"type": kind, **bounds}}


def samples(kind):
    limits = {"min_samples_per_task": 3, "max_samples_per_task": 4, "max_length": 15}
    structure = {"type": "character", "compound_taskid_set": ["reference_date", "target", "location"]}
    return {"output_type_id_params": limits | structure, "is_required": False, "value": {"type": kind}}


def model_task(target, units, outputs, weekly=True):
    weeks = [str(ROUND + timedelta(weeks=week)) for week in range(4)]
    return {
        "task_ids": {
            "reference_date": values(weeks[:2]),
            "target": values([target]),
            "horizon": values([0, 1, 2] if weekly else None),
            "target_end_date": values(weeks if weekly else None),
            "location": values(LOCATIONS),
        },
        "output_type": outputs,
        "target_metadata": [
            {"target_id": target, "target_keys": {"target": target}, "target_units": units}
            | ({"time_unit": "week"} if weekly else {})
        ],
    }


def tasks():
    quantiles, share = output(LEVELS, minimum=0), {"minimum": 0, "maximum": 1}
    admissions = {"quantile": quantiles, "mean": output(), "median": output(), "sample": samples("integer")}
    round_ = {
        "round_id_from_variable": True,
        "round_id": "reference_date",
        "submissions_due": {"relative_to": "reference_date", "start": -6, "end": -3},
        "model_tasks": [
            model_task(HOSP, "count", admissions),
            model_task(ED, "proportion", {"quantile": quantiles, "sample": samples("double")}),
            model_task(TREND, "class", {"pmf": output(["down", "flat", "up"], **share)}),
            model_task(PEAK, "week", {"cdf": output(["EW52", "EW1", "EW10"], **share)}, weekly=False),
        ],
    }
    return json.loads(json.dumps({"rounds": [round_], "derived_task_ids": ["target_end_date"]}))


def make_hub(folder, config=None, validations=VALIDATIONS, **admin):
    text = {"type": "string"}
    schema = {
        "properties": {"team_abbr": text, "model_abbr": text, "model_id": text, "version": text}
        | {"email": {"format": "email"}, "url": {"format": "uri"}},
        "required": ["version"],
        "additionalProperties": False,
    }
    files = {
        "hub-config/tasks.json": json.dumps(config or tasks()),
        "hub-config/admin.json": json.dumps(
            {"file_format": ["csv", "parquet", "arrow"], "timezone": "US/Eastern"} | admin
        ),
        "hub-config/model-metadata-schema.json": json.dumps(schema),
        "hub-config/validations.yml": validations,
        "auxiliary-data/locations.csv": "location,population\nUS,90000\n01,5000\n02,1000\n",
        "model-metadata/team-model.yml": METADATA,
    }
    for name, content in files.items():
        put(folder / name, content)
    return folder


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def forecast():
    """A valid table, typed as the product writes it."""
    rows = []
    for location, horizon in product(LOCATIONS, (0, 1)):
        outputs = [(HOSP, "mean", None, 20.5), (HOSP, "median", None, 20)]
        outputs += [(TREND, "pmf", *pair) for pair in (("down", 0.1), ("flat", 0.2), ("up", 0.7))]
        for target, scale in ((HOSP, 10), (ED, 1 / 64)):
            outputs += [(target, "quantile", level, (i + 1) * scale) for i, level in enumerate(LEVELS)]
            outputs += [(target, "sample", f"{target[-1]}{location}_{i}", i * scale) for i in range(3)]
        end = ROUND + timedelta(weeks=horizon)
        rows += [(ROUND, target, horizon, end, location, *rest) for target, *rest in outputs]
    rows += [
        (ROUND, PEAK, None, None, "US", "cdf", *pair) for pair in (("EW52", 0), ("EW1", 0.5), ("EW10", 1))
    ]
    return pd.DataFrame(rows, columns=COLUMNS).astype({"horizon": "Int64"})


def as_text(table):
    return table.astype(object).map(lambda cell: "NA" if pd.isna(cell) else str(cell)).astype(object)


def submit(hub, content=None, name=NAME, folder="model-output/team-model"):
    """Put a table, text or bytes in the hub, by default the valid forecast."""
    content = as_text(forecast()) if content is None else content
    if isinstance(content, pd.DataFrame):
        content = content.to_csv(index=False, lineterminator="\n")
    return put(hub / folder / name, content)


def results(file, hub=None, **options):
    return {check.check: check for check in validate(file, hub, **{"ignore_window": True} | options)}


def faults(file, hub=None, **options):
    """The message of each check that fails or warns."""
    checks = results(file, hub, **options).values()
    return {check.check: check.message for check in checks if check.status in ("fail", "warn")}
