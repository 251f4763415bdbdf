from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
import time_machine
from numpy.testing import assert_array_equal

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.localities import reading
from tapestry_ops.localities.reading import read_reports

SATURDAY = date(2025, 11, 1)
NAN = np.nan


def lines(values, place="Ely", first=SATURDAY, days=7):
    """One for each value that is not None."""
    return "".join(
        f"{first + timedelta(days * i)},{place},{value}\n"
        for i, value in enumerate(values)
        if value is not None
    )


@pytest.fixture
def read(tmp_path):
    def call(text, day=None, header="date,location,value", encoding="utf-8"):
        (tmp_path / "ours.csv").write_text(f"{header}\n{text}", encoding)
        return read_reports(tmp_path / "ours.csv", day)

    return call


@pytest.mark.parametrize(
    ("cells", "values", "measure"),
    [
        (
            [7, "<5", 0, "*", "1-4", "≤5", None, "Suppressed", 9],
            [7, 2.5, 0, NAN, 2.5, 3, NAN, NAN, 9],
            "count",
        ),
        ([700, "< 5", "less than 11", '"1,420"'], [700, 2, 5, 1420], "count"),
        (["1.5%", "0", "2 %", "<1%"], [1.5, 0, 2, 0.5], "percent"),
        ([0.25, "<0.1", "NA", 3], [0.25, 0.05, NAN, 3], "rate"),
        ([1, None, 2, 1, None, 3], [1, 0, 2, 1, 0, 3], "count"),
    ],
)
def test_cells(read, cells, values, measure):
    reports = read(lines(cells))
    assert_array_equal(reports.values[-len(values) :, 0], values)
    assert (reports.measure, reports.reference_date) == (measure, SATURDAY + timedelta(7 * len(values)))


@pytest.mark.parametrize("weekday", range(7))
def test_weeks_end_on_any_day_and_a_date_sees_only_the_weeks_before_its_own(read, weekday):
    first = SATURDAY + timedelta(weekday)
    text = lines([10, 20, 30, 40], first=first)
    for before in (0, 6):
        reports = read(text, first + timedelta(14 - before))
        assert (reports.reference_date, *reports.values[-2:, 0]) == (first + timedelta(14), 10, 20)


def test_days_are_summed_into_whole_weeks_only(read):
    days = [5] * 3 + [2] * 7 + [3, 3, "", 3, 3, 3, 3] + [4] * 7 + [9] * 2
    office = [None if (i + 5) % 7 in (0, 1) else 10 for i in range(1, len(days) + 1)]
    first = SATURDAY - timedelta(2)
    reports = read(lines(days, "All week", first, 1) + lines(office, "Weekdays", first, 1))
    assert reports.reference_date == SATURDAY + timedelta(28)
    assert_array_equal(reports.values[-4:].T, [[NAN, 14, NAN, 28], [NAN, 50, 50, 50]])


def test_a_week_that_is_not_over_is_not_read(read):
    with time_machine.travel(SATURDAY + timedelta(11)):
        reports = read(lines([50, 60, 20]))
    assert (reports.reference_date, reports.values[-1, 0]) == (SATURDAY + timedelta(14), 60)


def test_places_are_told_apart_by_state_and_not_by_capitals(read):
    rows = [
        ("Portland", "ME"),
        ("Portland", "Oregon"),
        ("St Paul", "27"),
        ("St Paul", ""),
        ("ST.  PAUL", "mn."),
    ]
    rows += [("007", ""), ("NA", "Bavaria")]
    text = "".join(
        f"{SATURDAY + timedelta(7 * i)},{name},5,{state}\n" for i, (name, state) in enumerate(rows)
    )
    places = read(text + f"{SATURDAY},St Paul,5,MN\n", header="date,location,value,state").geography
    assert places.codes == ("007", "NA", "Portland, Maine", "Portland, Oregon", "St Paul")
    assert list(places.parents.values()) == ["23", "41", "27"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        (lines(["*", ""]), "blank or suppressed"),
        (lines([4, -999]), "line 3: value '-999' is no count"),
        (lines([4, "many"]), "line 3: value 'many' is not a number"),
        (lines(["4%", 0.05]), "line 3: value '0.05' has no % sign"),
        (lines([4, "1,420"]), "line 3: there are more cells"),
        (lines([4, 5]) + lines([6]), "Lines 2 and 4 of ours.csv give one place two values"),
        (lines([4, 5]) + lines([6], ""), "line 4: location is blank"),
        (lines([4, 5, 6], days=30), "30 days apart"),
        (lines([4] * 9) + lines([4] * 9, "Other", days=1), "daily values for the place on line 11"),
        (lines([4, 5]) + lines([6], first=date(2125, 11, 17)), "Line 4 of ours.csv is dated 2125"),
    ],
)
def test_a_doubtful_file_is_refused(read, text, message):
    with pytest.raises(TapestryError, match=message):
        read(text)


def test_names_are_never_garbled(read):
    with pytest.raises(TapestryError, match="save as UTF-8"):
        read(lines([4], "Zürich"), encoding="cp1252")


@pytest.mark.parametrize("limit", ["MAX_PLACES", "MAX_MEGABYTES"])
def test_limits(read, monkeypatch, limit):
    monkeypatch.setattr(reading, limit, 0)
    with pytest.raises(TapestryError, match="over the limit"):
        read(lines([4]))


def test_a_data_frame_reads_like_its_file(read):
    frame = pd.DataFrame({"Date": pd.date_range(SATURDAY, periods=3, freq="7D"), "location": 7})
    reports = read_reports(frame.assign(value=[1.5, NAN, 2e-7], state=None))
    assert_array_equal(reports.values, read(lines([1.5, "", "0.0000002"])).values)
    assert reports.geography.codes == ("7",)


def test_rows_that_agree_or_are_too_old_to_be_read_do_not_clash(read):
    old = lines([1], first=SATURDAY - timedelta(700)) + lines([2], first=SATURDAY - timedelta(700))
    assert_array_equal(read(old + lines([4, 5]) + lines([4, ""])).values[-2:, 0], [4, 5])


def test_another_countrys_states_are_no_parents_and_still_tell_places_apart(read):
    rows = [("Perth", "WA"), ("Perth", "TAS"), ("Darwin", "NT")]
    text = "".join(f"{SATURDAY},{name},5,{state}\n" for name, state in rows)
    places = read(text, header="date,location,value,state").geography
    assert (places.codes, places.parents) == (("Darwin", "Perth, TAS", "Perth, WA"), {})


def test_a_rare_near_repeat_counts_as_the_mean(read):
    text = lines([7.0] * 60) + lines([7.5] * 60, "Other")
    reports = read(text + lines([6.9]))
    assert reports.values[-60, 0] == 6.95 and "nearly repeat" in reports.notes[0]
    for more in (lines([5.5]), lines([6.9] * 60)):
        with pytest.raises(TapestryError, match="two values"):
            read(text + more)
