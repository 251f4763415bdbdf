import pickle
from datetime import date

import pytest

from tapestry_ops.core.geography import Geography, Place
from tapestry_ops.core.locations import UNITED_STATES
from tapestry_ops.core.series import Series
from tapestry_ops.core.signals import BUILT_IN, Signal
from tapestry_ops.core.weeks import deadline_on


def test_a_signal_is_a_series():
    ed = Signal("rsv", "ed")
    assert ed == BUILT_IN["wk inc rsv prop ed visits"] == pickle.loads(pickle.dumps(ed))
    assert (ed.kind, ed.is_count, ed.unit, ed.ceiling) == ("ed", False, 0.0001, 1)


@pytest.mark.parametrize(
    ("series", "day"),
    [
        (BUILT_IN["kinsa"], date(2026, 1, 4)),
        (BUILT_IN["flusurv"], date(2026, 8, 8)),
        (Series("wastewater"), date(2026, 8, 8)),
        (Series("wastewater", lag_days=10, revised=False), date(2026, 1, 13)),
    ],
)
def test_an_undated_value_waits_for_its_seasons_end_unless_it_is_never_revised(series, day):
    assert series.presumed_known(date(2026, 1, 3)) == deadline_on(day)


@pytest.mark.parametrize("text", ["01", "1", "1.0", "al", " ALABAMA "])
def test_a_state_is_found_however_it_is_written(text):
    assert UNITED_STATES.find(text) == "01"


def test_a_name_that_two_places_share_finds_neither():
    towns = Geography((Place("me", "Portland", parent="23"), Place("or", "Portland", parent="41")))
    assert (towns.find("Portland"), towns.find("OR")) == (None, "or")
    assert towns.parents == {"me": "23", "or": "41"}


def test_a_selection_keeps_the_total_only_if_it_is_chosen():
    assert UNITED_STATES.select(["US", "39"]).parts == ("39",)
    assert UNITED_STATES.select(["39", "01"]).total is None
