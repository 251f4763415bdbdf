"""The checks of forecast data that run only where a hub's validations.yml asks for them."""

import numpy as np

from tapestry_ops.core.arrays import Bools, Floats
from tapestry_ops.core.choices import FLUSIGHT_ONLY
from tapestry_ops.core.signals import Signal
from tapestry_ops.hub.config import spell
from tapestry_ops.hub.validation.declarations import CannotRunError, Declaration
from tapestry_ops.hub.validation.forecast import ForecastFile
from tapestry_ops.hub.validation.reading import UnreadableError, read_table
from tapestry_ops.hub.validation.results import Outcome, failed, passed
from tapestry_ops.hub.validation.table import Column, Table

FLU_ADMISSIONS = (Signal("flu", "admissions").name, FLUSIGHT_ONLY["peak-size"])
ASSUMED_ED_CAP = 0.25
ASSUMED_POPULATION_SHARE = 0.3


def _horizon_timediff(forecast: ForecastFile, check: Declaration) -> Outcome:
    horizon = check.text("horizon_colname", "horizon")
    gaps = _column(forecast.table, horizon).numbers * check.days()
    return _dates_apart(forecast, check, gaps, f"{check.days()} days x {horizon}")


def _col_timediff(forecast: ForecastFile, check: Declaration) -> Outcome:
    return _dates_apart(forecast, check, np.array(float(check.days())), f"{check.days()} days")


def _dates_apart(forecast: ForecastFile, check: Declaration, gaps: Floats, gap: str) -> Outcome:
    start, end = check.text("t0_colname"), check.text("t1_colname")
    errors = _column(forecast.table, end).days - _column(forecast.table, start).days - gaps
    if np.isnan(errors).all():
        raise CannotRunError(f"no row has a valid {start} and {end}")
    rows, rule = np.flatnonzero(np.abs(errors) > 0), f"{start} + {gap}"
    if rows.size:
        return failed(f"{end} is not {rule}: {forecast.examples(rows, end)}. Compute it that way.")
    return passed(f"{end} is always {rule}.")


def _counts_lt_popn(forecast: ForecastFile, check: Declaration) -> Outcome:
    rows = _targeted(forecast, check)
    over = forecast.values >= _populations(forecast, check, rows)
    return _within(forecast, rows, over, "below the location's population")


def _max_prop_ed_visits(forecast: ForecastFile, check: Declaration) -> Outcome:
    rows = _targeted(forecast, check) & forecast.amounts_of([Signal("flu", "ed").name])
    cap, assumed = _bound(check, ASSUMED_ED_CAP)
    return _within(forecast, rows, forecast.values > cap, f"at most {spell(cap)}{assumed}")


def _max_hosp_popn_frac(forecast: ForecastFile, check: Declaration) -> Outcome:
    rows = _targeted(forecast, check) & forecast.amounts_of(FLU_ADMISSIONS)
    share, assumed = _bound(check, ASSUMED_POPULATION_SHARE)
    over = forecast.values > share * _populations(forecast, check, rows)
    return _within(forecast, rows, over, f"at most {spell(share)} of the location's population{assumed}")


def _bound(check: Declaration, assumed: float) -> tuple[float, str]:
    """A cap is the hub's own R function, so its bound is known only if it is the one numeric argument."""
    numbers = [value for value in check.args.values() if type(value) in (int, float)]
    return (float(numbers[0]), "") if len(numbers) == 1 else (assumed, " (an assumed bound)")


def _within(forecast: ForecastFile, rows: Bools, over: Bools, rule: str) -> Outcome:
    if not rows.any():
        raise CannotRunError("the file has no valid rows for its targets")
    if (rows & over).any():
        examples = forecast.examples(np.flatnonzero(rows & over), "value")
        return failed(f"Values must be {rule}: {examples}. Check their unit, or cap them.")
    return passed(f"Values are {rule}.")


def _targeted(forecast: ForecastFile, check: Declaration) -> Bools:
    rows = np.logical_or.reduce([forecast.rows_of(keys) for keys in check.targets()])
    if isinstance(output_types := check.args.get("output_types"), list):
        rows &= forecast.table["output_type"].isin(output_types)
    return np.asarray(rows)


def _populations(forecast: ForecastFile, check: Declaration, rows: Bools) -> Floats:
    """Each row's population. Codes match with or without their leading zeros, which hubs have lost before."""
    source = check.text("popn_file_path", "auxiliary-data/locations.csv")
    path, key = forecast.config.directory / source, check.text("location_col", "location")
    try:
        table = read_table(path, path.suffix[1:])
    except UnreadableError:
        raise CannotRunError(f"the hub's {source} is missing or unreadable") from None
    codes = _column(table, key).map(lambda code: code.lstrip("0"), object)
    sizes = dict(zip(codes, _column(table, check.text("popn_col", "population")).numbers, strict=True))
    populations = _column(forecast.table, key).map(lambda code: sizes.get(code.lstrip("0"), np.nan), float)
    unknown = np.flatnonzero(rows & np.isnan(populations))
    if unknown.size:
        place = forecast.table.describe(int(unknown[0]), [key])
        raise CannotRunError(f"the hub's {source} has no population for {place}")
    return populations


def _column(table: Table, name: str) -> Column:
    if name not in table.columns:
        raise CannotRunError(f"it needs a column {name!r}")
    return table[name]


OPTIONAL_CHECKS = {
    "opt_check_tbl_horizon_timediff": _horizon_timediff,
    "opt_check_tbl_col_timediff": _col_timediff,
    "opt_check_tbl_counts_lt_popn": _counts_lt_popn,
    "max_prop_ed_visits": _max_prop_ed_visits,
    "max_hosp_popn_frac": _max_hosp_popn_frac,
}
