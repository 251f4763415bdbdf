from datetime import UTC, date, datetime

import pytest

from tapestry_ops.core.errors import UsageError
from tapestry_ops.core.weeks import parse_season, saturday_of, season_of, season_position, usual_deadline


@pytest.mark.parametrize("day", range(4, 11))
def test_sunday_to_saturday_share_a_reference_date(day):
    assert saturday_of(date(2026, 1, day)) == date(2026, 1, 10)


def test_2025_26_has_53_weeks():
    assert (season_of(date(2025, 8, 2)), season_position(date(2025, 8, 2))) == (2025, 0)
    assert (season_of(date(2026, 8, 1)), season_position(date(2026, 8, 1))) == (2025, 52)
    assert season_of(date(2026, 8, 8)) == 2026


def test_the_deadline_follows_daylight_saving():
    assert usual_deadline(date(2026, 3, 7)) == datetime(2026, 3, 5, 4, tzinfo=UTC)
    assert usual_deadline(date(2026, 3, 14)) == datetime(2026, 3, 12, 3, tzinfo=UTC)


def test_season_names():
    assert {parse_season(name) for name in ("2025-26", "2025/2026", " 2025-26 ")} == {2025}
    with pytest.raises(UsageError, match="like 2025-26"):
        parse_season("2025-27")
