from datetime import date

import hubdata
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.hub.submission import read_submission, write_submission
from tests.hub.small_hub import NAME, as_text, faults, forecast, make_hub, put


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    return make_hub(tmp_path_factory.mktemp("hub"))


def test_cells_are_spelled_as_the_hub_reads_them(hub, tmp_path):
    table = forecast()
    table["output_type_id"] = table.output_type_id.replace({0.15: 3 * 0.05})
    table["value"] = table.value.mask(table.value == 0, -0.0)
    path = tmp_path / "forecasts" / "2026-01-10-new-model.csv"
    checks = write_submission(table[table.columns[::-1]], path, hub)
    lines = path.read_bytes().decode().split("\n")
    assert (
        lines[0] == "reference_date,target,horizon,target_end_date,location,output_type,output_type_id,value"
    )
    assert "2026-01-10,wk inc flu hosp,1,2026-01-17,01,quantile,0.15,20" in lines
    assert "2026-01-10,wk inc flu hosp,0,2026-01-10,US,mean,NA,20.5" in lines
    assert "2026-01-10,peak week,NA,NA,US,cdf,EW52,0" in lines
    assert {check.status for check in checks} == {"pass", "skipped"}
    assert {check.file for check in checks} == {str(path)}
    assert list(path.parent.iterdir()) == [path]


@given(st.floats(0, 999))
def test_a_table_reads_back_exactly(hub, value):
    table = forecast()
    table.loc[table.output_type == "mean", "value"] = value
    path = hub / "model-output/team-model" / NAME
    write_submission(table, path, hub)
    pd.testing.assert_frame_equal(read_submission(path), table, check_exact=True)
    assert faults(path, strict=True) == {}


@pytest.mark.parametrize(
    ("check", "spoil"),
    [
        ("value_col_sum1", lambda table: table.replace({"value": {0.7: 0.6999}})),
        ("value_col_non_desc", lambda table: table.replace({"value": {40: 1}})),
        ("value_col_valid", lambda table: table.replace({"value": {40: float("nan")}})),
        ("req_vals", lambda table: table[:-1]),
        ("strict_admissions_integer", lambda table: table.replace({"value": {40: 40.5}})),
        ("colnames", lambda table: table.drop(columns="location")),
        ("match_round_id", lambda table: table.assign(reference_date=date(2026, 1, 17))),
        ("file_read", lambda table: table[:0]),
    ],
)
def test_a_bad_table_leaves_the_earlier_file_alone(hub, tmp_path, check, spoil):
    path = put(tmp_path / NAME, "earlier")
    with pytest.raises(TapestryError, match=f"(?s)was not written.*{check}"):
        write_submission(spoil(forecast()), path, hub)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "earlier"


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda table: table.assign(horizon="0.5"), "horizon must hold whole numbers: line 2"),
        (lambda table: table.assign(reference_date="1/10/26"), "YYYY-MM-DD"),
        (lambda table: table.assign(value="many"), "value must hold numbers"),
        (lambda table: table.drop(columns="value"), "no value column"),
    ],
)
def test_an_untypable_file_is_refused(tmp_path, spoil, cause):
    with pytest.raises(TapestryError, match=cause):
        read_submission(put(tmp_path / NAME, spoil(as_text(forecast())).to_csv(index=False)))


def test_the_hubverses_own_reader_opens_what_we_write(real_hubs, tmp_path):
    source = real_hubs["flusight"]
    table = read_submission(source / "model-output/FluSight-ensemble/2026-01-24-FluSight-ensemble.parquet")
    (tmp_path / "hub-config").symlink_to(source / "hub-config")
    write_submission(table, tmp_path / "model-output/a-b/2026-01-24-a-b.csv", source)
    theirs = hubdata.connect_hub(tmp_path).to_table()
    assert theirs["value"].to_pylist() == table.value.tolist()
    assert theirs["location"].to_pylist() == table.location.tolist()
    assert theirs["target_end_date"].to_pylist() == table.target_end_date.tolist()
    assert theirs["horizon"].null_count == table.horizon.isna().sum() > 0
