import gzip
from datetime import UTC, date, datetime

import pytest

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.weeks import EASTERN, deadline_on
from tapestry_ops.prepare.corrections_file import read_corrections

HEADER = "entered,location,signal,week,action,value,reason\n"
ADMISSIONS, ED = "wk inc flu hosp", "wk inc flu prop ed visits"


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "corrections.csv").write_text(text, encoding="utf-8")
        return read_corrections(tmp_path / "corrections.csv")

    return read


def test_an_absent_or_empty_file_has_no_corrections(read, tmp_path):
    assert read_corrections(tmp_path / "none.csv").entries == ()
    assert read("").entries == read(HEADER).entries == ()


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "2026-02-18,01,wk inc flu prop ed visits,2026-02-14,set,0.025,phoned\n",
        "\ufeffEntered;Location;Signal;Week;Action;Value;Reason\r\n"
        "18.02.2026;1;Flu ED;14.02.2026;SET;0,025;phoned",
        "Our notes\n\n" + HEADER + "2/18/2026, Alabama ,flu_ed,2/14/2026,Set,2.5%,phoned\n,,,,,,\n",
    ],
)
def test_files_as_people_save_them(read, text):
    (entry,) = read(text).entries
    assert (entry.entered, entry.location) == (datetime(2026, 2, 18, tzinfo=EASTERN), "01")
    assert (entry.series, entry.week, entry.action) == ((ED,), date(2026, 2, 14), "set")
    assert (entry.value, entry.reason) == (pytest.approx(0.025), "phoned")


def test_a_replay_knows_only_what_was_entered_by_its_deadline(read):
    times = ["2026-02-18", "2026-02-18 22:30", "2026-02-18 11:30 PM", "2026-02-19T03:30:00Z", "2026-02-19"]
    corrections = read(HEADER + "".join(f"{t},AL,flu ed,2026-02-14,keep,,{i}\n" for i, t in enumerate(times)))
    known = corrections.before(deadline_on(date(2026, 2, 18))).entries
    assert [entry.reason for entry in known] == ["0", "1", "3"]
    assert known[-1].entered == datetime(2026, 2, 19, 3, 30, tzinfo=UTC)


def test_withholding_is_for_one_round_and_the_named_signals(read):
    rows = ["AL,,2026-02-21", "WY,flu ed,2026-02-18", "TX,covid,2026-02-21", "OH,flu,2026-02-28"]
    corrections = read(HEADER + "".join(f"2026-02-18,{row},withhold,,\n" for row in rows))
    assert corrections.withheld(date(2026, 2, 21), ADMISSIONS) == {"01"}
    assert corrections.withheld(date(2026, 2, 21), ED) == {"01", "56"}
    assert corrections.withheld(date(2026, 2, 28), ED) == {"39"}


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("AL,flu ed,2026-02-14,delete,", "is not an action"),
        ("Albama,flu ed,2026-02-14,keep,", "is not a location"),
        ("AL,flu,2026-02-14,set,400", "is not one signal"),
        ("AL,flu ed,2026-02-13,keep,", "Write the week's Saturday"),
        ("AL,flu ed,2026-02-21,keep,", "Write the week's Saturday"),
        ("AL,flu,2026-02-14,withhold,", "Did you mean 2026-02-21"),
        ("AL,flu admissions,2026-02-14,set,", "whole number"),
        ("AL,flu admissions,2026-02-14,set,1.234", "whole number"),
        ("AL,flu admissions,2026-02-14,set,1.000", "whole number"),
        ("AL,flu admissions,2026-02-14,set,1,420", "a comma had split one number"),
        ("AL,flu admissions,2026-02-14,set,1,420 by phone", "a comma had split one number"),
        ("AL,flu admissions,2026-02-14,set,1,420,by phone", "numbers with no ','"),
        ("AL,flu ed,2026-02-14,set,0,025", "a comma had split one number"),
        ("AL,flu ed,2026-02-14,set,0,5%", "a comma had split one number"),
        ("AL,flu ed,2024-02-17,keep,", "Check both years"),
        ("AL,flu,2027-02-21,withhold,", "Check both years"),
        ("AL,flu admissions,2026-02-14,set,-4", "whole number"),
        ("AL,flu ed,2026-02-14,set,0.8", "0.025 or 2.5%"),
        ("AL,flu ed,2026-02-14,set aside,0.02", "Leave it blank"),
    ],
)
def test_a_mistake_is_refused_with_its_line(read, row, cause):
    with pytest.raises(TapestryError, match=f"corrections.csv, line 3: .*{cause}"):
        read(f"{HEADER}2026-02-18,TX,flu ed,2026-02-14,keep,,\n2026-02-18,{row},\n")


def test_a_reason_may_start_with_a_number(read):
    (entry,) = read(HEADER + "2026-02-18,AL,flu admissions,2026-02-14,set,420,2 hospitals were late").entries
    assert entry.value == 420


def test_a_split_number_is_found_whatever_column_follows(read):
    with pytest.raises(TapestryError, match=r"line 2: .*a comma had split"):
        read(HEADER.replace("reason", "who") + "2026-02-18,AL,flu admissions,2026-02-14,set,1,420")


@pytest.mark.parametrize("day", ["2026-02-19", "2027-02-18"])
def test_a_live_round_refuses_a_line_entered_in_the_future(read, day):
    now, line = datetime(2026, 2, 18, 15, tzinfo=EASTERN), ",AL,flu ed,2026-02-14,keep,,\n"
    assert len(read(f"{HEADER}2026-02-18 18:00{line}").in_force(now).entries) == 1
    with pytest.raises(TapestryError, match=f"corrections.csv, line 2: entered {day} is in the future"):
        read(f"{HEADER}{day}{line}").in_force(now)


def test_a_later_line_with_no_time_follows_that_days_earlier_one(read):
    line = "{},AL,flu admissions,2026-02-14,set,{},\n"
    first, second = read(HEADER + line.format("2026-02-18 14:30", 1) + line.format("2026-02-18", 2)).entries
    assert second.entered == first.entered


@pytest.mark.parametrize(
    "content", [HEADER.encode("utf-16"), gzip.compress(b"x", mtime=0), b"PK\x03\x04\x14\x00\xff"]
)
def test_a_file_that_is_not_utf8_text_gets_the_decoders_error(tmp_path, content):
    (path := tmp_path / "corrections.csv").write_bytes(content)
    with pytest.raises(TapestryError, match=r"corrections\.csv .*can't decode byte .* save as UTF-8 CSV"):
        read_corrections(path)
