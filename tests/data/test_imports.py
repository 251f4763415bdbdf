from datetime import date

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.weeks import deadline_on
from tapestry_ops.data import tables
from tapestry_ops.data.archive import Archive
from tapestry_ops.data.imports import read_releases

HEADER = "as_of,target,target_end_date,location,observation\n"
FLU, ED = "wk inc flu hosp", "wk inc flu prop ed visits"
CLEAN = f"{HEADER}2026-01-21,{FLU},2026-01-17,01,1234\n2026-01-21,{ED},2026-01-17,US,0.0125\n"


def read(folder, text):
    (folder / "releases.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_releases(folder / "releases.csv")


def assert_clean(releases):
    assert [(each.series, each.published, *each.table.to_numpy().tolist()) for each in releases] == [
        (FLU, deadline_on(date(2026, 1, 21)), [pd.Timestamp("2026-01-17"), "01", 1234]),
        (ED, deadline_on(date(2026, 1, 21)), [pd.Timestamp("2026-01-17"), "US", 0.0125]),
    ]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "sep=;\n" + CLEAN.replace(",", ";").replace("0.0125", "0,0125").replace("1234", "1.234"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , ").replace("\n", ",\n"),
        'Releases, "as saved\n,,,,\n' + CLEAN.replace("\n", "\n\n,,,,\n") + "# checked\n" + HEADER,
        CLEAN.replace(HEADER, "As of,TARGET,Target End Date,Location ,Observation,Note\n"),
        CLEAN.replace(",01,", ",1,").replace(",US,", ",United States,"),
        CLEAN.replace(",01,", ",alabama,").replace(FLU, FLU.upper()),
        CLEAN.replace(",01,", ',="01",'),
        CLEAN.replace("1234", '"1,234"').replace("0.0125", "1.25%"),
        CLEAN.replace("2026-01-21", "1/21/26").replace("2026-01-17", "17.01.2026"),
        CLEAN.replace("2026-01-21", '"Wed, Jan 21st, 2026"').replace("2026-01-17", "17-Jan-26"),
        CLEAN.replace("2026-01-21", "2026-01-21 00:00:00").replace("2026-01-17", "46039"),
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_result(tmp_path, text):
    assert_clean(read(tmp_path, text))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            CLEAN.replace("2026-01-21", "2/4/2026"),
            "line 2: as_of '2/4/2026' could mean 2026-02-04 or 2026-04-02",
        ),
        ("Title\n\n" + CLEAN.replace(",US,", ",Alabma,"), "line 5: location 'Alabma' is not a location"),
        (CLEAN.replace("2026-01-17", "2026-02-30"), "line 2: target_end_date '2026-02-30' is not a date"),
        (CLEAN.replace("2026-01-17", ""), "line 2: target_end_date is blank"),
        (CLEAN.replace("1234", "<5"), "line 2: observation '<5' is not a number"),
        (CLEAN.replace("1234", "1,234"), "line 2: there are more cells than headings"),
        (CLEAN.replace("0.0125", "1,2,3,4,5"), "line 3: the cells do not fit"),
        (CLEAN.replace("0.0125", '"0.0125'), "line 3: the cells do not fit"),
        (CLEAN.replace("1234", "1.234"), "line 2: observation '1.234' is not a whole number"),
        (CLEAN.replace("1234", "12%"), "line 2: observation '12%' is a percentage"),
        (CLEAN.replace("1234", '"1,234"').replace("0.0125", "0"), "could mean 1234.0 or 1.234"),
        (CLEAN.replace("1234", '"12,0"'), "not written like the rest"),
        (CLEAN.replace(ED, "flu ed"), "line 3: target 'flu ed' is not a known series"),
        (CLEAN.replace("observation", "value"), "no column named observation"),
        (CLEAN.replace("observation", "observation,Location"), "two columns named location"),
        (CLEAN.encode("utf-16"), "can't decode byte 0xff"),
        (HEADER, "no rows"),
        ("", "no header row"),
    ],
)
def test_a_doubtful_file_is_refused_with_the_line_and_the_value(tmp_path, text, message):
    with pytest.raises(TapestryError) as caught:
        read(tmp_path, text)
    assert message in str(caught.value)


def test_a_missing_damaged_or_oversized_file_is_refused(tmp_path):
    (tmp_path / "cut.parquet").write_bytes(b"PAR1")
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(tables.MAX_BYTES + 1)
    for name, message in {
        "no.csv": "No such file",
        "cut.parquet": "not a readable",
        "huge.csv": "limit",
    }.items():
        with pytest.raises(TapestryError, match=message):
            read_releases(tmp_path / name)


@pytest.mark.parametrize(
    "dates", [["2026-01-21"] * 2, [date(2026, 1, 21)] * 2, pd.to_datetime(["2026-01-21"] * 2)]
)
def test_parquet_may_have_any_sensible_types(tmp_path, dates):
    columns = {"target": pd.Categorical([FLU, ED]), "location": ["1", "US"], "observation": [1234, 0.0125]}
    pd.DataFrame({"as_of": dates, "target_end_date": date(2026, 1, 17), **columns}).to_parquet(
        tmp_path / "releases.parquet", row_group_size=1
    )
    assert_clean(read_releases(tmp_path / "releases.parquet"))


def test_regions_and_territories_are_dropped_and_counted(tmp_path):
    extra = "".join(f"2026-01-21,{FLU},2026-01-17,{place},3\n" for place in ("Region 1", "GU", ""))
    report = Archive(tmp_path / "archive").add(read(tmp_path, CLEAN + extra))
    assert (report.added, report.rows_dropped) == (2, 3)


@given(
    st.lists(st.dates(date(2000, 1, 1), date(2040, 1, 1)), min_size=1, max_size=4),
    st.sampled_from(["%Y-%m-%d", "%Y%m%d", "%m/%d/%Y", "%d/%m/%y", "%d.%m.%Y", "%y-%m-%d", "%d %B %Y"]),
)
def test_dates_are_read_rightly_or_called_ambiguous(days, pattern):
    try:
        parsed = tables.parse_dates(pd.Series([day.strftime(pattern) for day in days]))
    except TapestryError as error:
        assert "could mean" in str(error) and pattern not in ("%Y-%m-%d", "%Y%m%d", "%d %B %Y")
    else:
        assert parsed.dt.date.tolist() == days


@given(st.lists(st.integers(0, 10**8), min_size=1, max_size=4), st.sampled_from([",.", ".,", " ,", "'."]))
def test_numbers_are_read_in_any_convention(cents, marks):
    texts = [f"{number / 100:,.2f}".translate(str.maketrans(",.", marks)) for number in cents]
    assert tables.parse_numbers(pd.Series(texts)).tolist() == [number / 100 for number in cents]


def test_the_real_ed_releases_are_imported_whole(real_data, tmp_path):
    path, archive = real_data / "releases" / "nssp.parquet", Archive(tmp_path)
    assert str(archive.add(read_releases(path))) == "96 added, 0 already held, 0 quarantined"

    rows = pd.read_parquet(path, filters=[("target", "=", ED), ("as_of", "=", date(2026, 1, 7))])
    expected = rows.pivot(index="target_end_date", columns="location", values="observation")
    weeks = expected.index[0], expected.index[-1]
    panel = archive.history([ED]).as_of(deadline_on(date(2026, 1, 7)), *weeks, list(expected))
    assert (panel[ED] == expected.to_numpy()).all()
