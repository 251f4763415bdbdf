"""A valid file with one defect fails that check, and no other unless the defect is two faults."""

from itertools import product

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.hub.small_hub import (
    ED,
    HOSP,
    PEAK,
    TREND,
    as_text,
    faults,
    forecast,
    make_hub,
    output,
    results,
    submit,
    tasks,
    values,
)

VALID = as_text(forecast())
MEDIAN = {"target": HOSP, "output_type": "median", "location": "01", "horizon": "1"}
TOP = {"target": HOSP, "output_type_id": "0.9", "location": "02", "horizon": "0"}
UP = {"output_type_id": "up", "location": "US", "horizon": "0"}


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    return make_hub(tmp_path_factory.mktemp("hub"))


def where(**cells):
    rows = (VALID[list(cells)] == pd.Series(cells)).all(axis=1)
    assert rows.any()
    return rows


def changed(rows, **cells):
    table = VALID.copy()
    for name, cell in cells.items():
        table.loc[where(**rows), name] = cell
    return table


def without(**rows):
    return VALID[~where(**rows)]


def added(rows, **cells):
    return pd.concat([VALID, VALID[where(**rows)].assign(**cells)])


def sample_ids(ids):
    return changed({"output_type": "sample"}, output_type_id=ids(VALID))


DEFECTS = [
    (
        "unique_round_id match_round_id horizon_timediff strict_target_end_date",
        changed(MEDIAN, reference_date="2026-01-17"),
        "2 round ids",
    ),
    ("colnames", VALID.assign(model="m"), "Unexpected columns: 'model'"),
    ("colnames", VALID.drop(columns="location"), "Missing columns: 'location'"),
    ("colnames", pd.concat([VALID, VALID[["value"]]], axis=1), "Repeated columns: 'value'"),
    ("valid_round_id_col colnames", VALID.drop(columns="reference_date"), "reference_date column"),
    ("valid_vals", changed(MEDIAN, location="1"), "(location '1') must be written '01'"),
    ("valid_vals", changed(MEDIAN, location="Alabama"), "must be written '01'"),
    ("valid_vals", changed(MEDIAN, location="99"), "must be one of 'US', '01', '02'"),
    ("valid_vals", changed(MEDIAN, output_type="Median"), "must be written 'median'"),
    ("valid_vals", changed(MEDIAN, output_type_id="0.5"), "must be empty"),
    ("valid_vals", changed(MEDIAN, target=ED), "(output_type 'median') must be one of 'quantile', 'sample'"),
    ("valid_vals", changed({"target": PEAK}, horizon="0"), "(horizon '0') must be empty"),
    ("valid_vals req_vals", changed(TOP, output_type_id="0.90"), "'0.90') must be written '0.9'"),
    ("file_read valid_vals", changed(MEDIAN, horizon="1.0"), "whole numbers with no decimal point: line 60"),
    ("file_read valid_vals", changed({"target": PEAK}, horizon="nan"), "(horizon 'nan')"),
    ("file_read value_col_valid", changed(MEDIAN, value="1,200"), "(value '1,200')"),
    (
        "file_read derived_task_id_vals strict_target_end_date",
        changed(MEDIAN, target_end_date="1/17/2026"),
        "YYYY-MM-DD",
    ),
    (
        "derived_task_id_vals strict_target_end_date",
        changed({"target": PEAK}, target_end_date="2030-01-05"),
        "2030-01-05",
    ),
    ("rows_unique", added(MEDIAN), "line 119"),
    ("req_vals", without(**TOP), "lacks output 'quantile 0.9'"),
    ("req_vals", without(output_type_id="EW1"), "lacks output 'cdf EW1'"),
    ("value_col_valid", changed(MEDIAN, value="NA"), "missing"),
    ("value_col_valid", changed(MEDIAN, value="NaN"), "missing"),
    ("value_col_valid", changed({"output_type_id": "0.1"}, value="-1"), "below 0"),
    ("value_col_valid", changed({"output_type_id": "EW10"}, value="1.01"), "above 1"),
    (
        "value_col_valid strict_admissions_integer",
        changed({"output_type_id": "p01_0"}, value="5.5"),
        "not whole",
    ),
    ("value_col_non_desc", changed(TOP, value="29"), "value '29'"),
    ("value_col_non_desc", changed({"output_type_id": "EW10"}, value="0.499999999999"), "'EW10'"),
    ("value_col_sum1", changed(UP, value="0.6999"), "sums to 0.9999"),
    ("value_col_sum1", changed(UP, value="0.70000002"), "sums to 1.00000002"),
    ("spl_mt_unique", sample_ids(lambda t: t.output_type_id.str[1:]), "'US_0'"),
    (
        "spl_compound_taskid_set spl_non_compound_tid spl_n",
        sample_ids(lambda t: t.output_type_id + t.horizon),
        "also fix horizon",
    ),
    (
        "spl_compound_taskid_set spl_compound_tid spl_n",
        changed({"output_type_id": "p01_0"}, output_type_id="p02_0"),
        "'p02_0'",
    ),
    (
        "spl_non_compound_tid",
        added({"output_type_id": "p01_0", "horizon": "1"}, horizon="2", target_end_date="2026-01-24"),
        "'p01_0'",
    ),
    ("spl_n", without(output_type_id="p01_0"), "location '01') has 2"),
    ("spl_n", added({"output_type_id": "p01_0"}, output_type_id="extra"), "varies"),
    (
        "horizon_timediff strict_target_end_date",
        changed(MEDIAN, target_end_date="2026-01-24"),
        "7 days x horizon",
    ),
    ("counts_lt_popn", changed(TOP, value="1000"), "location '02'"),
    ("strict_keys_unique", added(MEDIAN, value="21"), "line 119"),
    ("strict_values_finite counts_lt_popn", changed(TOP, value="Inf"), "'Inf'"),
    ("strict_admissions_integer", changed(TOP, value="40.5"), "'40.5'"),
    ("strict_proportion_max", changed(TOP | {"target": ED}, value="1.5"), "divide by 100"),
    ("strict_target_end_date", changed(MEDIAN, target_end_date="NA"), "target_end_date empty"),
    ("strict_sample_ids", changed({"output_type_id": "p01_0"}, output_type_id="x" * 16), "over 15"),
]


@pytest.mark.parametrize(("checks", "table", "cause"), DEFECTS, ids=[defect[0] for defect in DEFECTS])
def test_one_defect(hub, checks, table, cause):
    found = faults(submit(hub, table))
    assert set(found) == set(checks.split())
    assert cause in found[checks.split()[0]]


def test_every_check_runs_and_passes_on_the_valid_file(hub):
    statuses = {name: check.status for name, check in results(submit(hub)).items()}
    assert statuses.pop("submission_time") == statuses.pop("strict_deadline") == "skipped"
    assert set(statuses.values()) == {"pass"}


@pytest.mark.parametrize(
    "table",
    [
        changed(TOP, value="30"),
        changed(TOP, value=" 999"),
        changed(UP, value="0.70000001"),
        changed({"output_type_id": "p01_0"}, value="5.0"),
        changed({"output_type_id": "p01_0"}, output_type_id="x" * 15),
        sample_ids(lambda table: table.output_type_id.str[0] + table.output_type_id.str[-1]),
        VALID[where(target=TREND, location="02", horizon="1")],
        VALID.replace("NA", ""),
    ],
    ids=["tie", "padded", "sum", "5.0", "15 characters", "coarser samples", "one task", "empty cells"],
)
def test_what_the_hub_accepts(hub, table):
    assert faults(submit(hub, table)) == {}


@given(st.permutations(list(VALID.columns)), st.integers(0, 1000), st.sampled_from(DEFECTS[5:]))
def test_the_order_of_rows_and_columns_does_not_matter(hub, columns, seed, defect):
    checks, table, _ = defect
    assert set(faults(submit(hub, table[columns].sample(frac=1, random_state=seed)))) == set(checks.split())


def test_all_failures_come_at_once(hub):
    table = changed(TOP, value="29").assign(note="")
    table.loc[where(**UP), "value"] = "0.6"
    table.loc[where(**MEDIAN), "location"] = "1"
    found = faults(submit(hub, table, name="forecast.csv"))
    assert set(found) == {"file_name", "colnames", "valid_vals", "value_col_non_desc", "value_col_sum1"}


def test_checks_that_saw_no_row_do_not_pass(hub):
    checks = results(submit(hub, VALID.assign(location="99")))
    assert checks["req_vals"].status == checks["value_col_valid"].status == "skipped"
    assert "no row fits" in checks["req_vals"].message


def test_stricter_checks_warn_unless_strict(hub):
    file = submit(hub, changed(TOP, value="40.5"))
    assert results(file)["strict_admissions_integer"].status == "warn"
    assert results(file, strict=True)["strict_admissions_integer"].status == "fail"


GRID = list(product(["US", "01", "02"], ["0", "1", "2"], ["0.1", "0.9"]))


@pytest.fixture(scope="module")
def demanding_hub(tmp_path_factory):
    config = tasks()
    task = config["rounds"][0]["model_tasks"][0]
    task["task_ids"] |= {
        "target": values(required=[HOSP]),
        "location": values(["02"], ["US", "01"]),
        "horizon": values([1, 2], [0]),
    }
    task["output_type"] = {"quantile": output([0.1, 0.9], required=True)}
    return make_hub(tmp_path_factory.mktemp("hub"), config, validations="")


@given(
    st.sets(st.sampled_from([cell[:2] for cell in GRID]), max_size=4),
    st.sets(st.sampled_from(GRID), max_size=1),
)
def test_required_values_agree_with_listing_the_combinations(demanding_hub, chosen, dropped):
    def obliged(cells):
        return {
            combination
            for location, horizon, *_ in [("US", "0"), *cells]
            for combination in product({location, "US", "01"}, {horizon, "0"}, ["0.1", "0.9"])
        }

    cells = obliged(chosen) - dropped
    table = pd.DataFrame(sorted(cells), columns=["location", "horizon", "output_type_id"])
    table = table.assign(**VALID[where(**TOP)].drop(columns=table.columns).iloc[0])
    assert ("req_vals" in faults(submit(demanding_hub, table))) == (obliged(cells) != cells)


def test_a_wholly_required_model_task_cannot_be_left_out(demanding_hub):
    found = faults(submit(demanding_hub, VALID[where(target=TREND)]))
    assert list(found) == ["req_vals"]
    assert f"The required quantile output of '{HOSP}' is missing" in found["req_vals"]


def test_before_schema_v4_a_required_output_type_calls_for_the_others(tmp_path):
    config = tasks()
    config["rounds"][0]["model_tasks"][0]["output_type"] = {
        "quantile": {"type_id": values([0.1, 0.15, 0.9], [0.5]), "value": {"type": "double"}},
        "median": {"output_type_id": values(required=["NA"]), "value": {"type": "double"}},
        "mean": {"output_type_id": values(["NA"]), "value": {"type": "double"}},
    }
    hub = make_hub(tmp_path, config)
    table = VALID[where(target=HOSP) & ~where(output_type="sample")]
    assert faults(submit(hub, table)) == {}
    assert faults(submit(hub, table[table.output_type_id != "0.1"])) == {}
    assert faults(submit(hub, table[table.output_type == "mean"])) == {}
    assert "lacks output 'median'" in faults(submit(hub, table[table.output_type != "median"]))["req_vals"]


def test_the_combinations_are_never_listed(tmp_path):
    config = tasks()
    extra = {f"id{number}": values(list(range(1000))) for number in range(8)}  # 10 ** 24 combinations
    for task in config["rounds"][0]["model_tasks"]:
        task["task_ids"] |= extra
    table = pd.concat([VALID[where(**MEDIAN)]] * 1000).assign(**dict.fromkeys(extra, range(1000)))
    hub = make_hub(tmp_path, config)
    assert faults(submit(hub, table)) == {}
    assert list(faults(submit(hub, pd.concat([table, table[-1:]])))) == ["rows_unique"]
