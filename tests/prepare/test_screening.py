import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tapestry_ops.core.locations import LOCATIONS, US
from tapestry_ops.core.panel import Panel
from tapestry_ops.core.signals import DISEASES
from tapestry_ops.core.weeks import WEEK
from tapestry_ops.prepare.screening import drop_false_zeros, fill_absent, screen
from tapestry_ops.prepare.screening.flags import EVERYWHERE
from tests.prepare.views import (
    ADMISSIONS,
    AL,
    ED,
    NATION,
    PA,
    RISE,
    TRUTH,
    WY,
    correction,
    found,
    misreport,
    only,
    view,
    within,
)


@pytest.mark.parametrize("disease", DISEASES)
def test_clean_reports_pass_untouched_all_year(disease):
    for last in TRUTH[disease].weeks[-52::4]:
        screened = screen(view(disease, last))
        assert screened.flags == ()
        assert np.array_equal(screened.panel.values, view(disease, last).values)
        assert (screened.widening == 1).all()


@pytest.mark.parametrize("disease", DISEASES)
@pytest.mark.parametrize("columns", [list(range(53)), [AL, PA, NATION]])
@pytest.mark.parametrize(("factor", "kind"), [(0, "false zero"), (0.1, "partial"), (6, "spike")])
def test_a_misreport_is_repaired_and_the_total_follows(disease, columns, factor, kind):
    screened = screen(only(misreport(view(disease), PA, factor), columns))
    assert found(screened) == {("42", kind), (US, "total")}
    truth, state = only(view(disease), columns).values, columns.index(PA)
    assert within(2, screened.panel.values[-1, state], truth[-1, state])
    assert within(1.03, screened.panel.values[-1, -1], truth[-1, -1])
    assert screened.widening[state, ADMISSIONS] > 1.2 > screened.widening[-1, ADMISSIONS] > 1
    assert (screened.widening[:, ED] == 1).all()


def test_two_partial_weeks_in_a_row_widen_more_than_one():
    once, twice = (screen(misreport(view(), PA, 0.02, slice(-n, None))) for n in (1, 2))
    assert within(1.5, twice.panel.values[-2:, PA], view().values[-2:, PA])
    assert twice.widening[PA, ADMISSIONS] > once.widening[PA, ADMISSIONS]


@pytest.mark.parametrize("age", [2, 3, 4, 5])
@pytest.mark.parametrize("factor", [0.02, 8])
def test_the_sound_weeks_after_an_unmended_fault_stand(age, factor):
    screened = screen(misreport(view(), PA, factor, slice(-age, 1 - age)))
    assert np.array_equal(screened.panel.values[1 - age :], view().values[1 - age :])


@pytest.mark.parametrize("signal", [ADMISSIONS, ED])
@pytest.mark.parametrize(("factor", "weeks"), [(0, 1), (0, 2), (0.1, 1), (0.1, 2), (10, 1)])
def test_a_fault_in_every_state_at_once_is_not_taken_for_the_trend(signal, factor, weeks):
    panel = view()
    panel.values[-weeks:, :, signal] *= factor
    used = screen(panel).panel.values[-1, [PA, NATION], signal]
    assert within(1.6, used, view().values[-1, [PA, NATION], signal])


def test_a_surge_in_both_signals_or_two_weeks_is_used_and_doubted():
    both_signals, sustained = misreport(view(), PA, 5), misreport(view(), PA, 5, slice(-2, None))
    both_signals.values[-1, PA, ED] *= 5
    both_signals.values[-1, NATION, ED] *= 1.15
    for panel in (both_signals, sustained):
        screened = screen(panel)
        assert np.array_equal(screened.panel.values, panel.values)
        assert found(screened) == {("42", "doubted")} and screened.needs_look
        assert screened.rival_ratio[PA, ADMISSIONS] == pytest.approx(1 / 5, rel=0.35)


def test_low_coverage_reveals_a_modest_shortfall():
    panel = misreport(view(), PA, 0.6)
    coverage = panel.with_values(np.full(panel.values.shape, 0.9))
    coverage.values[-1, PA] = 0.54
    assert screen(panel).flags == ()
    assert within(1.2, screen(panel, coverage).panel.values[-1, PA], view().values[-1, PA])
    assert screen(view(), coverage).panel.values[-1, PA, 0] < 1.2 * view().values[-1, PA, 0]


@pytest.mark.parametrize("run", [screen, fill_absent])
@pytest.mark.parametrize("in_total", [False, True])
def test_a_missing_state_is_estimated_and_counted_once_in_the_total(run, in_total):
    panel = view() if in_total else misreport(view(), PA, 0)
    panel.values[-1, PA] = np.nan
    screened = run(panel)
    assert within(1.5, screened.panel.values[-1, PA], view().values[-1, PA])
    assert within(1.015, screened.panel.values[-1, NATION], view().values[-1, NATION])
    assert ("42", "missing") in found(screened)
    assert (screened.widening[PA] > 1).all()


@pytest.mark.parametrize("disease", DISEASES)
@pytest.mark.parametrize("published", [0, np.nan])
def test_a_state_with_no_ed_history_gets_one(disease, published):
    panel = view(disease)
    panel.values[:, AL, ED] = published
    screened = fill_absent(panel)
    assert [(flag.location, flag.kind) for flag in screened.flags] == [("01", "absent")]
    assert within(2, screened.panel.values[-4:, AL], view(disease).values[-4:, AL])


def test_admissions_that_were_never_reported_are_not_invented():
    panel = view()
    panel.values[:, AL, ADMISSIONS] = np.nan
    (flag,) = screen(panel).flags
    assert (flag.kind, np.isnan(flag.used)) == ("absent", True)


def test_ed_one_week_late_stays_missing():
    panel = view()
    panel.values[-1, :, ED] = np.nan
    screened = screen(panel)
    assert [flag.kind for flag in screened.flags] == ["late"]
    assert np.array_equal(screened.panel.values, panel.values, equal_nan=True)
    assert (screened.widening == 1).all()


@pytest.mark.parametrize(("signal", "weeks"), [(ADMISSIONS, 1), (ED, 2), (ADMISSIONS, 8), (ED, 30)])
def test_a_signal_that_is_out_everywhere_follows_the_other(signal, weeks):
    panel = view()
    panel.values[-weeks:, :, signal] = np.nan
    screened = screen(panel)
    assert [flag.kind for flag in screened.flags] == ["late"]
    assert within(2, screened.panel.values[-1, [AL, PA, NATION]], view().values[-1, [AL, PA, NATION]])
    assert (screened.widening[:, signal] > 1).all()


def test_a_week_with_no_release_at_all_stays_missing():
    panel = view()
    panel.values[-1] = np.nan
    assert np.array_equal(screen(panel).panel.values, panel.values, equal_nan=True)


def test_false_zeros_go_and_quiet_summers_stay():
    panel = view()
    panel.values[-30:, WY, ED] = 0
    panel.values[-5:-3, AL, ED] = 0
    dropped = np.isnan(drop_false_zeros(panel).values)
    assert dropped[-30:, WY, ED].all() and dropped[-5:-3, AL, ED].all()
    assert dropped.sum() == 32
    quiet = view("rsv")
    assert (quiet.values[..., ED] == 0).sum() > 50
    assert np.array_equal(drop_false_zeros(quiet).values, quiet.values)


def test_covariates_pass_through():
    panel = misreport(view(), PA, 0)
    covariate = np.zeros((60, 53, 1))
    covariate[-1] = np.nan
    values = np.concatenate([panel.values, covariate], axis=-1)
    screened = screen(Panel(panel.first_week, LOCATIONS, (*panel.series, "kinsa"), values))
    assert np.array_equal(screened.panel.values[..., 2:], covariate, equal_nan=True)
    assert screened.widening.shape == (53, 2)


def test_corrections_overrule_screening():
    panel = misreport(view(), AL, 0.02)
    panel.values[-1, WY, ED] = 0
    kept = screen(panel, None, correction("keep"))
    assert kept.panel.values[-1, AL, ADMISSIONS] == panel.values[-1, AL, ADMISSIONS]
    assert ("01", "kept") in found(kept)
    assert screen(panel, None, correction("keep", "56", signal=ED)).panel.values[-1, WY, ED] == 0

    changed = screen(panel, None, correction("set", value=9000))
    gains = (changed.panel.values - panel.values)[-1, :, ADMISSIONS]
    assert changed.panel.values[-1, AL, ADMISSIONS] == 9000
    assert gains[NATION] == gains[AL]
    assert changed.widening[AL, ADMISSIONS] == 1


def test_corrections_apply_with_screening_off():
    panel = misreport(view(), AL, 0.02)
    assert fill_absent(panel).flags == ()
    assert fill_absent(panel, correction("set aside", week=RISE + WEEK)).flags == ()
    screened = fill_absent(panel, correction("set aside"))
    assert ("01", "set aside") in found(screened)
    assert within(1.5, screened.panel.values[-1, AL], view().values[-1, AL])
    older = fill_absent(panel, correction("set aside", week=RISE - 5 * WEEK))
    assert within(1.6, older.panel.values[-6, AL], view().values[-6, AL])


@pytest.mark.filterwarnings("error")
@given(st.integers(0, 2**32), st.sampled_from([1, 2, 5, 60]), st.sampled_from([1, 3, 53]), st.floats(0, 1))
def test_any_damage_gives_usable_values_and_no_silent_change(seed, weeks, locations, share):
    rng = np.random.default_rng(seed)
    panel = only(view(DISEASES[seed % 3]), sorted(rng.choice(53, locations, replace=False)))
    panel = panel.between(RISE - (weeks - 1) * WEEK, RISE)
    damage = rng.choice([np.nan, 0, 0.1, 10], panel.values.shape)
    panel.values[...] *= np.where(rng.random(damage.shape) < share, damage, 1)
    panel.values[..., ED] = np.minimum(panel.values[..., ED], 1)
    before = panel.values.copy()
    screened = screen(panel)
    after = screened.panel.values
    assert np.array_equal(panel.values, before, equal_nan=True)
    assert not (after < 0).any() and not np.isinf(after).any() and not (after[..., ED] > 1).any()
    assert ((screened.widening >= 1) & (screened.widening < 2)).all()
    assert np.isfinite(screened.doubt).all()
    flagged = {
        (location, flag.series)
        for flag in screened.flags
        for location in (panel.locations if flag.kind in EVERYWHERE else [flag.location])
    }
    for location, signal in np.argwhere(~np.isnan(before[-1]) & (after[-1] != before[-1])):
        assert (panel.locations[location], panel.series[signal]) in flagged


@pytest.mark.parametrize("signal", [ADMISSIONS, ED])
def test_a_long_outage_does_not_hang_on_the_last_report_before_it(signal):
    panel = view()
    panel.values[-17, :, signal] /= 4
    panel.values[-16:, :, signal] = np.nan
    ratios = screen(panel).panel.values[-1, :, signal] / view().values[-1, :, signal]
    assert within(1.25, np.median(ratios), 1)
