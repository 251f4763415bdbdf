"""Names, folders, windows, formats, declared checks and metadata."""

import json
from datetime import datetime

import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tapestry_ops.core.errors import TapestryError, UsageError
from tapestry_ops.hub.validation import reading
from tests.hub.small_hub import (
    ED,
    HOSP,
    METADATA,
    NAME,
    as_text,
    faults,
    forecast,
    make_hub,
    put,
    results,
    submit,
    tasks,
)

CSV = as_text(forecast()).to_csv(index=False, lineterminator="\n")


@pytest.fixture
def hub(tmp_path):
    return make_hub(tmp_path / "hub")


@pytest.mark.parametrize(
    ("checks", "place", "cause"),
    [
        ("file_exists file_location", {"folder": "drafts"}, "not under the hub's model-output"),
        ("file_name", {"name": "2026-01-10-team-my-model.csv"}, "<round>-<team>-<model>"),
        ("file_name", {"name": "2026-01-10-team-model (1).csv"}, "<round>-<team>-<model>"),
        ("file_location", {"folder": "model-output/other-model"}, "Move it to model-output/team-model"),
        ("file_location", {"folder": "model-output/old/team-model"}, "Move it to model-output/team-model"),
        ("round_id_valid match_round_id", {"name": "2026-01-07-team-model.csv"}, "nearest is 2026-01-10"),
        ("match_round_id", {"name": "2026-01-17-team-model.csv"}, "The name says round 2026-01-17"),
        ("file_format", {"name": "2026-01-10-team-model.CSV"}, "'.CSV'"),
        ("metadata_exists", {"name": "2026-01-10-a-b.csv", "folder": "model-output/a-b"}, "a-b.yml"),
    ],
)
def test_a_misplaced_or_misnamed_file(hub, checks, place, cause):
    found = faults(submit(hub, CSV, **place))
    assert set(found) == set(checks.split())
    assert cause in found[checks.split()[0]]


def test_a_missing_file_skips_the_rest_and_says_why(hub):
    file = submit(hub, CSV)
    everything = list(results(file))
    file.unlink()
    checks = results(file)
    assert list(checks) == everything
    assert list(faults(file)) == ["file_exists"]
    assert checks["valid_vals"].message == "Not run: there is no file."


def test_a_file_outside_the_hub(hub, tmp_path):
    file = submit(tmp_path / "out", CSV)
    with pytest.raises(UsageError, match="--hub"):
        results(file)
    submit(hub, "an earlier submission")
    assert faults(file, hub) == {}
    (hub / "model-metadata/team-model.yml").unlink()
    assert list(faults(file, hub)) == ["metadata_exists"]
    put(tmp_path / "out/model-metadata/team-model.yaml", METADATA)
    assert faults(file, hub) == {}
    submit(hub, "", name="2026-01-10-team-model.parquet")
    assert list(faults(file, hub)) == ["file_n"]
    assert results(put(tmp_path / NAME, CSV), hub)["file_location"].status == "skipped"


def test_a_renamed_output_folder_and_a_named_round_with_its_own_formats(tmp_path):
    config = tasks()
    config["rounds"][0] |= {"round_id_from_variable": False, "round_id": "r1", "file_format": ["csv"]}
    hub = make_hub(tmp_path, config, model_output_dir="forecasts", file_format=["parquet"])
    file = submit(hub, CSV, "r1-team-model.csv", "forecasts/team-model")
    assert faults(file) == {}
    assert results(file)["match_round_id"].status == "skipped"
    assert "file_exists" in faults(submit(hub, CSV, "r1-team-model.csv"))


@pytest.mark.parametrize(
    ("now", "status"),
    [
        ("2026-01-04T04:59:59Z", "fail"),
        ("2026-01-04T05:00:00Z", "pass"),
        ("2026-01-08T04:59:59Z", "pass"),
        ("2026-01-08T05:00:00Z", "fail"),
    ],
)
def test_the_window_is_in_the_hubs_time_zone(hub, now, status):
    checks = results(submit(hub, CSV), ignore_window=False, now=datetime.fromisoformat(now))
    assert checks["submission_time"].status == status


@pytest.mark.parametrize(("clock", "status"), [("23:00", "pass"), ("23:01", "warn")])
def test_the_cdcs_hubs_close_an_hour_before_their_validator_says(hub, clock, status):
    now = datetime.fromisoformat(f"2026-01-07 {clock}-05:00")
    checks = results(submit(hub, CSV), ignore_window=False, now=now)
    assert (checks["submission_time"].status, checks["strict_deadline"].status) == ("pass", status)


def test_the_configuration_may_have_comments(hub):
    for path in (hub / "hub-config").glob("*.json"):
        noted = '{ // a "note\n"about": "a \\" and https://example.org//x", /* more\n*/'
        path.write_text(path.read_text().replace("{", noted, 1))
    assert faults(submit(hub, CSV)) == faults(hub / "model-metadata/team-model.yml") == {}


def test_a_list_of_one_item_is_that_item_as_it_is_for_r(hub):
    schema = {"properties": {"one": {"type": "string"}, "many": {"type": "array"}}}
    put(hub / "hub-config/model-metadata-schema.json", json.dumps(schema))

    def found(fields):
        return faults(put(hub / "model-metadata/team-model.yml", METADATA + fields))

    assert found("one: [a]\nmany: [a, b]") == found("many: [{name: a}]") == {}
    assert "not of type 'string'" in found("one: [a, b]")["metadata_matches_schema"]
    assert "may refuse many" in found("many: [a]")["metadata_matches_schema"]


@pytest.mark.parametrize(
    ("check", "content", "cause"),
    [
        ("file_read", CSV.replace(",", ";").replace(".", ","), "semicolons"),
        ("file_read", CSV.replace(",", "\t"), "tabs"),
        ("file_read", "Our forecast\n\n" + CSV, "header is on line 3"),
        ("file_read", CSV.encode("utf-16"), "not UTF-8"),
        ("file_read", CSV + "\n\nthe end\n", "Line 121 has 1 fields"),
        ("file_read", CSV.replace("2026-01-10", "01/10/2026"), "dates written YYYY-MM-DD"),
        ("file_read", "", "empty"),
        ("file_read", CSV.splitlines()[0] + "\n", "no rows"),
        ("colnames", as_text(forecast()).to_csv(), "row-number column"),
        ("valid_vals", CSV.replace("\n", "\r\n\r\n").replace(",US,mean", ",USA,mean", 1), "line 3 "),
    ],
    ids=lambda value: value[:12],
)
def test_what_the_hub_refuses_is_refused_by_name(hub, check, content, cause):
    assert cause in faults(submit(hub, content))[check]


@pytest.mark.parametrize(
    "content",
    ["\ufeff" + CSV, CSV.replace("\n", "\r\n"), CSV.strip(), "\n" + CSV + "\n", CSV.replace("US", '"US"')],
    ids=["BOM", "CRLF", "no last newline", "blank lines", "quotes"],
)
def test_what_the_hub_reads_is_read(hub, content):
    assert faults(submit(hub, content)) == {}


@pytest.fixture(scope="module")
def lasting_hub(tmp_path_factory):
    return make_hub(tmp_path_factory.mktemp("hub"))


@given(st.integers(0, 400), st.integers(0, 20), st.binary(max_size=3) | st.sampled_from([b'"', b",", b"\n"]))
def test_damage_is_a_result_and_never_an_exception(lasting_hub, start, length, junk):
    content = CSV.encode()
    checks = results(submit(lasting_hub, content[:start] + junk + content[start + length :]))
    assert checks["file_read"].status in ("pass", "fail")


def typed_file(hub, extension="parquet", **types):
    table = forecast().assign(output_type_id=as_text(forecast()).output_type_id.replace("NA", None))
    table = pa.Table.from_pandas(table)
    for name, type_ in types.items():
        table = table.set_column(table.column_names.index(name), name, table[name].cast(type_))
    file = submit(hub, "", NAME.replace("csv", extension))
    (pyarrow.feather.write_feather if extension == "arrow" else pyarrow.parquet.write_table)(table, file)
    return file


@pytest.mark.parametrize("extension", ["parquet", "gz.parquet", "arrow"])
def test_typed_formats(hub, extension):
    assert faults(typed_file(hub, extension)) == {}
    assert list(faults(submit(hub, CSV))) == ["file_n"]


@pytest.mark.parametrize(
    ("name", "type_"),
    [
        ("horizon", pa.float64()),
        ("reference_date", pa.string()),
        ("value", pa.string()),
        ("location", pa.dictionary(pa.int32(), pa.large_string())),
    ],
)
def test_parquet_is_not_coerced(hub, name, type_):
    found = faults(typed_file(hub, **{name: type_}))
    assert list(found) == ["col_types"]
    assert f"{name} is stored as" in found["col_types"]


@pytest.mark.parametrize("cells", [None, [[1]] * 117, b"\xff", pd.Timestamp("2026-01-10"), True], ids=type)
@pytest.mark.parametrize("name", ["horizon", "value"])
def test_odd_parquet_columns_fail(hub, name, cells):
    file = typed_file(hub)
    pd.read_parquet(file).assign(**{name: cells}).to_parquet(file)
    assert faults(file).keys() & {"file_read", "col_types"}


def test_size_limits(hub, monkeypatch):
    file = submit(hub, CSV)
    with file.open("r+b") as sparse:
        sparse.truncate(reading.MAX_BYTES + 1)
    assert "past the limit of 250,000,000" in faults(file)["file_read"]
    monkeypatch.setattr(reading, "MAX_ROWS", 100)
    assert "117 rows, past the limit" in faults(typed_file(hub))["file_read"]


def declared(tmp_path, entry, name="extra"):
    hub = make_hub(tmp_path, validations=f"default:\n  validate_model_data:\n    {name}: {entry}\n")
    return results(submit(hub, CSV))[name]


DATES = "t0_colname: reference_date, t1_colname: target_end_date"
POPULATION = "{fn: opt_check_tbl_counts_lt_popn, args: {%s}}"


@pytest.mark.parametrize(
    ("entry", "status", "cause"),
    [
        ("{fn: cstm_check, source: check.R}", "skipped", "its own R function"),
        (f"{{fn: opt_check_tbl_col_timediff, args: {{{DATES}}}}}", "fail", "+ 7 days"),
        (f"{{fn: opt_check_tbl_horizon_timediff, args: {{{DATES}, timediff: !expr days(7)}}}}", "pass", "7"),
        (
            f"{{fn: opt_check_tbl_horizon_timediff, args: {{{DATES}, timediff: !expr weeks(2)}}}}",
            "fail",
            "14",
        ),
        (
            f"{{fn: opt_check_tbl_horizon_timediff, args: {{{DATES}, timediff: !expr f()}}}}",
            "skipped",
            "R code",
        ),
        (POPULATION % "targets: !expr get_targets()", "skipped", "R code"),
        (POPULATION % "targets: !expr \"list(target = 'other')\"", "skipped", "no valid rows"),
        (
            POPULATION % f"targets: !expr \"list(list(target = 'a'), list(target = c('b', '{ED}')))\"",
            "pass",
            "",
        ),
        (POPULATION % f"targets: {{target: {HOSP}}}", "pass", "population"),
        (POPULATION % "popn_file_path: gone.csv", "skipped", "gone.csv is missing"),
    ],
)
def test_declared_checks(tmp_path, entry, status, cause):
    check = declared(tmp_path, entry)
    assert (check.status, cause in check.message) == (status, True)


@pytest.mark.parametrize(
    ("name", "args", "status"),
    [
        ("max_prop_ed_visits", "", "pass"),
        ("max_prop_ed_visits", "cap: 0.0625", "pass"),
        ("max_prop_ed_visits", "cap: 0.06", "fail"),
        ("max_hosp_popn_frac", "", "pass"),
        ("max_hosp_popn_frac", "share: 0.04", "pass"),
        ("max_hosp_popn_frac", "share: 0.005", "fail"),
    ],
)
def test_caps(tmp_path, name, args, status):
    check = declared(tmp_path, f"{{fn: cstm_cap, args: {{{args}}}}}", name)
    assert (check.status, "assumed" in check.message) == (status, not args)


def test_a_rounds_own_declarations_amend_the_default(hub):
    path = hub / "hub-config/validations.yml"
    own = "2026-01-10:\n  validate_model_data:\n    horizon_timediff: {args: {timediff: !expr days(1)}}\n"
    put(path, path.read_text() + own)
    assert list(faults(submit(hub, CSV))) == ["horizon_timediff"]
    put(path, "- a list")
    with pytest.raises(TapestryError, match=r"validations\.yml"):
        results(submit(hub, CSV))


def test_populations_that_lost_their_leading_zeros(hub):
    put(hub / "auxiliary-data/locations.csv", ",location,population\n1,US,90000\n2,1,5000\n3,2,40\n")
    assert "location '02'" in faults(submit(hub, CSV))["counts_lt_popn"]


@pytest.mark.parametrize(
    ("check", "place", "content", "cause"),
    [
        ("metadata_file_ext", "model-metadata/team-model.txt", METADATA, ".yml"),
        ("metadata_file_location", "team-model.yml", METADATA, "Move it"),
        ("metadata_file_name", "model-metadata/team-other.yml", METADATA, "describes 'team-model'"),
        ("metadata_file_name", None, METADATA + "model_id: a-b", "describes 'a-b'"),
        ("metadata_file_name", None, "version: '1'", "names no model"),
        ("metadata_matches_schema", None, METADATA + "colour: red", "'colour' was unexpected"),
        (
            "metadata_matches_schema",
            None,
            METADATA.replace("'", ""),
            "version: 1.0 is not of type 'string', so",
        ),
        ("metadata_matches_schema", None, METADATA + "email: nobody", "email"),
        ("metadata_matches_schema", None, METADATA + "url: example.org", "uri"),
        (
            "metadata_matches_schema",
            None,
            METADATA + "version: '2'",
            "Line 4 is not valid YAML: 'version' is",
        ),
        ("metadata_matches_schema", None, METADATA + "url: a: b", "Line 4"),
        ("metadata_matches_schema", None, "", "no fields"),
        ("metadata_matches_schema", None, "#" * 200_001, "past the limit"),
        (
            "strict_abbreviations",
            None,
            f"model_id: team-model\nversion: a\nteam_abbr: {'x' * 15}",
            "team_abbr",
        ),
    ],
    ids=lambda value: str(value)[:24],
)
def test_metadata_with_one_defect(hub, check, place, content, cause):
    found = faults(put(hub / (place or "model-metadata/team-model.yml"), content))
    assert list(found) == [check]
    assert cause in found[check]


def test_valid_and_missing_metadata(hub):
    file = put(hub / "model-metadata/team-model.yml", METADATA.replace("'1.0'", "2026-01-05"))
    assert {check.status for check in results(file).values()} == {"pass"}
    assert list(faults(file.with_stem("a-b"))) == ["metadata_file_exists"]
    (hub / "hub-config/model-metadata-schema.json").unlink()
    assert list(faults(file)) == ["metadata_schema_exists"]


def test_a_limit_on_a_teams_models(tmp_path):
    limit = "default: {validate_model_metadata: {team_n: {fn: opt_check_metadata_team_max_model_n}}}"
    folder = make_hub(tmp_path, validations=limit) / "model-metadata"
    for name in ("team-b.yml", "other-a.yml"):
        put(folder / name, "")
    assert faults(folder / "team-model.yml") == {}
    put(folder / "team-c.yaml", "")
    assert list(faults(folder / "team-model.yml")) == ["team_n"]
