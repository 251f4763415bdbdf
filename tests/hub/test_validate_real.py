"""Agreement with the official validator's own cases, and with files that the hubs took."""

import csv

import pandas as pd
import pytest

from tests.hub.small_hub import faults, put, results


def test_the_official_verdicts(real_data):
    cases = real_data / "validator-cases"
    expected = list(csv.DictReader((cases / "verdicts.csv").read_text().splitlines()))
    found = []
    for case in expected:
        statuses = {name: check.status for name, check in results(cases / case["hub"] / case["file"]).items()}
        statuses["all"] = "fail" if "fail" in statuses.values() else "pass"
        found.append(case | {"verdict": statuses[case["check"]]})
    assert expected
    assert found == expected


@pytest.mark.parametrize(
    ("name", "file", "removed"),
    [
        ("simple", "team1-goodmodel/2022-10-08-team1-goodmodel.csv", "location == 'US'"),
        (
            "simple",
            "team1-goodmodel/2022-10-08-team1-goodmodel.csv",
            "location != 'US' and output_type_id == '0.5'",
        ),
        ("samples", "flu-base/2022-10-22-flu-base.csv", "location == 'US' and output_type == 'mean'"),
        ("samples", "flu-base/2022-10-22-flu-base.csv", "location == '01' and output_type == 'sample'"),
    ],
)
def test_required_rows_in_older_hubs(real_data, tmp_path, name, file, removed):
    hub = real_data / "validator-cases" / name
    table = pd.read_csv(hub / "model-output" / file, dtype=str)
    text = table.query(f"not ({removed})").to_csv(index=False)
    assert list(faults(put(tmp_path / "model-output" / file, text), hub)) == ["req_vals"]


def test_the_2025_26_files_of_the_three_hubs(real_hubs):
    files = [
        file
        for hub in real_hubs.values()
        for file in [*hub.glob("model-metadata/*"), *hub.glob("model-output/*/*")]
        if file.name >= "2025-08"
    ]
    failures = {
        (file.name, name) for file in files for name, check in results(file).items() if check.status == "fail"
    }
    assert len(files) > 400
    assert failures == {
        ("2025-10-18-CMU-TimeSeries.parquet", "round_id_valid"),  # The hub later withdrew this round.
        ("2025-09-27-RSVHub-ensemble.parquet", "value_col_non_desc"),  # Two sets of quantiles per task.
    }
