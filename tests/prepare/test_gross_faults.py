import numpy as np
import pytest

from tapestry_ops.core.geography import Geography, Place
from tapestry_ops.core.locations import LOCATIONS, UNITED_STATES, US
from tapestry_ops.core.panel import Panel
from tapestry_ops.core.series import Series
from tapestry_ops.core.weeks import WEEK
from tapestry_ops.prepare.chain_ladder import revise
from tapestry_ops.prepare.corrections import Corrections
from tapestry_ops.prepare.late_weeks import extend, released_part
from tapestry_ops.prepare.screening import screen
from tests.prepare.views import ADMISSIONS, AL, ED, NATION, PA, RISE, WY, correction, misreport, view, within


@pytest.mark.parametrize("signal", [ADMISSIONS, ED])
@pytest.mark.parametrize(
    ("factor", "weeks"), [(0, 4), (0, 9), (0, 25), (0, 50), (0.02, 4), (0.02, 9), (0.1, 4)]
)
def test_an_outage_is_an_outage_however_long(signal, factor, weeks):
    panel = view()
    panel.values[-weeks:, PA, signal] *= factor
    screened = screen(panel)
    assert within(2, screened.panel.values[-4:, PA], view().values[-4:, PA])
    assert within(1.06, screened.panel.values[-1, NATION], view().values[-1, NATION])
    assert "42" in {flag.location for flag in screened.flags}


def test_admissions_that_were_zero_all_year_are_sized_by_population():
    sizes = dict(zip(LOCATIONS, view().values[..., ADMISSIONS].mean(0), strict=True))
    screened = screen(misreport(view(), PA, 0, slice(None)), geography=UNITED_STATES.with_populations(sizes))
    assert within(2, screened.panel.values[-1, PA], view().values[-1, PA])
    assert [(flag.location, flag.kind) for flag in screened.needs_look] == [("42", "absent")]


@pytest.mark.parametrize("signals", [[ADMISSIONS], [ED], [ADMISSIONS, ED]])
@pytest.mark.parametrize("factor", [0, 0.01, 0.25, 4, 10])
@pytest.mark.parametrize("weeks", [slice(-1, None), slice(-4, None), slice(-4, -3)])
def test_a_nationwide_break_is_repaired_and_needs_a_look(signals, factor, weeks):
    panel = view()
    panel.values[weeks, :, signals] *= factor
    screened = screen(panel)
    # With neither signal for four weeks, only the first can be known.
    known = slice(-4, -3 if len(signals) == 2 and weeks == slice(-4, None) else None)
    assert within(2, screened.panel.values[known, NATION], view().values[known, NATION])
    assert {flag.series for flag in screened.needs_look if flag.kind == "break"} == {
        panel.series[signal] for signal in signals
    }
    if weeks == slice(-1, None) and factor in (0.25, 4):
        assert screened.rival_chance[NATION, signals[0]] > 0, "it may be real"


def test_keeping_the_total_vouches_for_a_nationwide_break():
    panel = view()
    panel.values[-1, :, ADMISSIONS] *= 4
    screened = screen(panel, None, correction("keep", US))
    assert np.array_equal(screened.panel.values, panel.values) and not screened.needs_look


def test_a_nationwide_shift_that_has_lasted_for_months_is_used_and_doubted():
    panel = view(last=RISE + 9 * WEEK)
    panel.values[-10:, :, ADMISSIONS] *= 4
    screened = screen(panel)
    assert np.array_equal(screened.panel.values, panel.values)
    assert [flag.kind for flag in screened.needs_look] == ["all doubted"]


@pytest.mark.parametrize("age", [1, 2, 4, 9, 20])
@pytest.mark.parametrize("in_total", [False, True])
def test_a_typo_in_any_week_is_repaired_whether_or_not_the_total_holds_it(age, in_total):
    panel, truth = view(), view().values[-age]
    panel.values[-age, [AL, NATION] if in_total else AL, ADMISSIONS] += 49_800
    screened = screen(panel)
    assert screened.panel.values[-age, AL, ADMISSIONS] == pytest.approx(
        truth[AL, ADMISSIONS], rel=0.6, abs=15
    )
    assert within(1.03, screened.panel.values[-age, NATION], truth[NATION])
    assert [(flag.location, flag.kind) for flag in screened.needs_look] == [("01", "spike")]


@pytest.mark.parametrize("weeks", [1, 3])
def test_swapped_states_are_put_back(weeks):
    panel = view()
    panel.values[-weeks:, [PA, WY]] = panel.values[-weeks:, [WY, PA]]
    used = screen(panel).panel.values[-1, :, ADMISSIONS]
    assert within(2, used[[PA, WY, NATION]] + 10, view().values[-1, [PA, WY, NATION], ADMISSIONS] + 10)


@pytest.mark.parametrize(("signal", "factor"), [(ADMISSIONS, 0.8), (ADMISSIONS, 1.3), (ED, 0.5), (ED, 2)])
@pytest.mark.parametrize("weeks", [1, 12])
def test_a_total_that_disagrees_with_its_states_gives_way(signal, factor, weeks):
    panel = view()
    panel.values[-weeks:, NATION, signal] *= factor
    screened = screen(panel)
    assert within(1.1, screened.panel.values[-1, NATION], view().values[-1, NATION])
    assert [(flag.location, flag.kind) for flag in screened.needs_look] == [(US, "mismatch")]


def test_admissions_that_drift_from_ed_are_doubted():
    screened = screen(misreport(view(), PA, 1.5 ** np.arange(1, 7), slice(-6, None)))
    assert [(flag.location, flag.kind) for flag in screened.needs_look] == [("42", "doubted")]
    assert screened.rival_ratio[PA, ADMISSIONS] < 1 / 5


@pytest.mark.parametrize("late", [[ADMISSIONS], [ADMISSIONS, ED]])
@pytest.mark.parametrize("factor", [0.1, 1])
def test_a_few_early_reporters_speak_only_for_themselves(late, factor):
    def prepared(panel):
        screened = extend(screen(released_part(panel)), panel, Corrections())
        return revise(screened.panel, panel, np.full((3, 53, 2), 0.1) * [[[1]], [[2]], [[3]]]).values

    nobody, few, early = view(), view(), [AL, PA, WY]
    nobody.values[-1, :, late] = few.values[-1, :, late] = np.nan
    few.values[-1, early, ADMISSIONS] = factor * view().values[-1, early, ADMISSIONS]
    assert np.array_equal(
        np.delete(prepared(few), [*early, NATION], 1), np.delete(prepared(nobody), [*early, NATION], 1)
    )
    assert within(1.03, prepared(few)[-1, NATION], prepared(nobody)[-1, NATION])
    assert within(2.2, prepared(few)[-1, PA], view().values[-1, PA])


def test_a_correction_far_from_the_week_before_is_used_and_needs_a_look():
    summer = RISE - 24 * WEEK
    screened = screen(view(last=summer), None, correction("set", value=0.2, week=summer, signal=ED))
    assert screened.panel.values[-1, AL, ED] == 0.2
    assert [flag.kind for flag in screened.needs_look] == ["set"]


@pytest.mark.parametrize("total_at", [None, 0])
def test_any_places_and_one_signal_of_percentages_with_small_noisy_places(total_at):
    rng, shares = np.random.default_rng(0), view().values[..., ED]
    visits = np.geomspace(300, 30_000, 53).round()
    percents = (100 * rng.poisson(shares * visits) / visits).round(2)
    codes = tuple(f"place-{i}" for i in range(53))
    geography = Geography(
        tuple(Place(code, code.title()) for code in codes), None if total_at is None else codes[0]
    )

    def screened(values):
        panel = Panel(RISE - (len(values) - 1) * WEEK, codes, ("visits",), values[..., None])
        return screen(panel, geography=geography, signals=[Series("visits", "percent")])

    newest = [flag for end in range(20, 61) for flag in screened(percents[:end]).flags if flag.week == RISE]
    assert len(newest) < 0.02 * 41 * 53
    damaged = percents.copy()
    damaged[-1, -1] *= 10
    (flag,) = (flag for flag in screened(damaged).needs_look if flag.location == "place-52")
    assert flag.message.startswith("Place-52 visits") and within(2, flag.used, percents[-1, -1])


def test_a_signal_that_one_place_alone_reports_is_not_missed_in_the_others():
    panel = view()
    panel.values[:, 1:, ED] = np.nan
    assert screen(panel).flags == ()
    panel.values[-1, :, ED] = np.nan
    assert [flag.kind for flag in screen(panel).flags] == ["late"]
