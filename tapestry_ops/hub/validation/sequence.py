"""The order of a forecast file's checks. The hub stops at its first error; we run all that still can."""

from datetime import datetime
from pathlib import Path

from tapestry_ops.hub.config import HubConfig
from tapestry_ops.hub.validation import columns, ids, placement, required, values
from tapestry_ops.hub.validation.declarations import declared, run_declared
from tapestry_ops.hub.validation.forecast import ForecastFile
from tapestry_ops.hub.validation.optional import OPTIONAL_CHECKS
from tapestry_ops.hub.validation.placement import FileName
from tapestry_ops.hub.validation.reading import UnreadableError, read_table
from tapestry_ops.hub.validation.results import Outcomes, failed, passed, skipped
from tapestry_ops.hub.validation.samples import SAMPLE_CHECKS, sample_checks
from tapestry_ops.hub.validation.strict import STRICT_CHECKS
from tapestry_ops.hub.validation.table import Table

_ID_CHECKS = {
    "valid_vals": ids.valid_vals,
    "derived_task_id_vals": ids.derived_task_id_vals,
    "rows_unique": ids.rows_unique,
}
_VALID_ROW_CHECKS = {
    "req_vals": required.req_vals,
    "value_col_valid": values.value_col_valid,
    "value_col_non_desc": values.value_col_non_desc,
    "value_col_sum1": values.value_col_sum1,
}
_CONTENT_CHECKS = (
    "file_read",
    *columns.ROUND_ID_CHECKS,
    "colnames",
    "col_types",
    *_ID_CHECKS,
    *_VALID_ROW_CHECKS,
    *SAMPLE_CHECKS,
)


def check_forecast(
    path: Path, config: HubConfig, now: datetime | None, draft: Path | None = None
) -> Outcomes:
    """Check `path`, or the `draft` that is to take its place. Without `now`, the window is ignored."""
    content, name = draft or path, FileName.parse(path.name)
    round_id = name.round_id if name else "default"
    outcomes = _check_placement(path, content, name, config, now)
    outcomes |= run_declared(declared(config, "validate_model_file", round_id), {}, path)
    done, obstacle = _check_content(content, path.suffix[1:].lower(), name, config)
    extra = [check.name for check in declared(config, "validate_model_data", round_id)]
    return outcomes | dict.fromkeys([*_CONTENT_CHECKS, *extra, *STRICT_CHECKS], skipped(obstacle)) | done


def _check_placement(
    path: Path, content: Path, name: FileName | None, config: HubConfig, now: datetime | None
) -> Outcomes:
    unnamed = skipped("the file's name gives no round and model")
    return {
        "file_exists": placement.file_exists(path, content, config),
        "file_name": placement.file_name(path, name),
        "file_location": placement.file_location(path, name, config) if name else unnamed,
        "round_id_valid": placement.round_id_valid(name, config) if name else unnamed,
        "file_format": placement.file_format(path, config.round(name.round_id) if name else None, config),
        "file_n": placement.file_n(path, name, config) if name else unnamed,
        "metadata_exists": placement.metadata_exists(path, name, config) if name else unnamed,
        "submission_time": placement.submission_time(name, config, now) if name else unnamed,
        "strict_deadline": placement.strict_deadline(name, config, now) if name else unnamed,
    }


def _check_content(
    content: Path, file_format: str, name: FileName | None, config: HubConfig
) -> tuple[Outcomes, str]:
    """The outcomes of the checks that could run, and what stopped the rest."""
    if not content.is_file():
        return {}, "there is no file"
    try:
        table = read_table(content, file_format)
    except UnreadableError as error:
        return {"file_read": failed(str(error))}, "the file could not be read"
    types = columns.hub_types(config)
    outcomes = {"file_read": columns.file_read(table, types), "col_types": columns.col_types(table, types)}
    round_id = _round_id(table, name, config)
    if (round_ := config.round(round_id)) is None:
        return outcomes, "neither the name nor the contents give a round of the hub"
    outcomes |= columns.round_id_checks(table, round_, name.round_id if name else None)
    outcomes["colnames"] = columns.colnames(table, round_)
    if not table.columns.keys() >= set(round_.columns):
        return outcomes, "columns are missing"
    return outcomes | _check_rows(ForecastFile(table, config, round_, round_id)), "no row fits a model task"


def _round_id(table: Table, name: FileName | None, config: HubConfig) -> str:
    """The round in the name or, so that a misnamed file is still checked, in the first row."""
    columns_ = [round_.round_id for round_ in config.rounds if round_.round_id in table.columns]
    candidates = [*([name.round_id] if name else []), *(table[column].text(0) for column in columns_)]
    return next(filter(config.round, candidates), "")


def _check_rows(forecast: ForecastFile) -> Outcomes:
    outcomes = {name: check(forecast) for name, check in _ID_CHECKS.items()}
    later = {name: check(forecast) for name, check in _VALID_ROW_CHECKS.items()} | sample_checks(forecast)
    later |= run_declared(
        declared(forecast.config, "validate_model_data", forecast.round_id), OPTIONAL_CHECKS, forecast
    )
    later |= {name: check(forecast) for name, check in STRICT_CHECKS.items()}
    if forecast.matched.all():
        return outcomes | later
    # A check sees only the valid rows, so with none its silence shows nothing.
    caveat = "Rows that failed valid_vals may hide more."
    return outcomes | {
        name: passed(f"{outcome.message} {caveat}") if outcome.status == "pass" else outcome
        for name, outcome in later.items()
        if outcome.status != "pass" or forecast.matched.any()
    }
