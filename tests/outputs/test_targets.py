import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tapestry_ops.core.quantiles import LEVELS, quantiles_of
from tapestry_ops.outputs import peaks, rate_change
from tapestry_ops.outputs.continuation import Curves
from tapestry_ops.outputs.paths import choose_paths, match_quantiles
from tapestry_ops.outputs.probabilities import frequencies
from tapestry_ops.outputs.reported import draw_reported, past_revisions

seeds = st.integers(0, 2**32)


@given(members=st.integers(1, 250), count=st.sampled_from([100, 200]))
def test_members_share_the_paths_evenly_and_no_draw_is_used_twice(members, count):
    paths = [1000 * member + np.arange(512.0)[None] for member in range(members)]
    member, draw = np.divmod(choose_paths(paths, count)[0].astype(int), 1000)
    assert np.ptp(np.bincount(member, minlength=members)) <= 1
    assert abs(member.mean() - (members - 1) / 2) < 2
    assert len(set(draw)) == count


@given(seeds)
def test_matched_paths_keep_their_order_and_take_the_quantiles(seed):
    rng = np.random.default_rng(seed)
    paths, quantiles = rng.normal(size=(3, 4, 200)), np.sort(rng.gamma(2, 100, (3, 4, 23)))
    matched = match_quantiles(paths, quantiles)
    assert (np.diff(np.take_along_axis(matched, paths.argsort(), -1)) >= 0).all()
    below = (matched[..., None, :] <= quantiles[..., None]).mean(-1)
    assert np.abs(below - LEVELS).max() <= 0.0101


@given(seeds, st.integers(2, 34))
def test_probabilities_sum_to_one_as_written_and_only_the_impossible_is_zero(seed, size):
    rng = np.random.default_rng(seed)
    chances = frequencies(rng.integers(size // 2, size=(5, 2000)), np.arange(size + 1) < size)
    assert [sum(round(p * 10**6) for p in row) for row in chances.tolist()] == [10**6] * 5
    assert np.abs(chances.sum(-1) - 1).max() < 1e-12
    assert (chances[:, :-1] > 0).all()
    assert (chances[:, -1] == 0).all()


@pytest.mark.parametrize(
    ("population", "horizon", "change", "category"),
    [
        (10_000_000, 0, 29, "stable"),
        (10_000_000, 0, 30, "increase"),
        (10_000_000, 0, -169, "decrease"),
        (10_000_000, 0, -170, "large_decrease"),
        (10_000_000, 1, 49, "stable"),
        (10_000_000, 1, 300, "large_increase"),
        (10_000_000, 2, -70, "decrease"),
        (10_000_000, 2, 399, "increase"),
        (10_000_000, 3, -99, "stable"),
        (10_000_000, 3, 500, "large_increase"),
        (500_000, 0, 9, "stable"),
        (500_000, 0, 10, "large_increase"),
        (500_000, 3, -10, "decrease"),
    ],
)
def test_rate_change_categories_at_their_edges(population, horizon, change, category):
    found = rate_change.categories(np.full((1, 4, 1), float(change)), np.array([population]))
    assert rate_change.CATEGORIES[found[0, horizon, 0]] == category


def test_a_moderate_change_gets_nothing_only_where_no_count_is_one():
    chances = rate_change.probabilities(np.zeros((2, 50)), np.zeros((2, 4, 50)), np.array([5e5, 5e6]))
    assert np.argwhere(chances == 0).tolist() == [[0, 0, 1], [0, 0, 3]]


def record(rng, spreads, rounds=52, nowcast=440):
    """Reports of 400 admissions, of which only the newest week is revised, by about a tenth."""
    then = np.full((rounds, len(spreads), 8), 400.0)
    now = then.copy()
    now[..., -1] *= 1.1 * np.exp(rng.normal(0, spreads, now.shape[:2]))
    return past_revisions(then, now, then[0], np.where(np.arange(8) == 7, nowcast, then[0]))


def draws(rng, nowcast, revisions, widening=1.0):
    following = 500 * np.exp(rng.normal(0, 0.3, (len(nowcast), 4000)))
    return draw_reported(nowcast, revisions, np.full(len(nowcast), widening), following, rng), following


@pytest.mark.parametrize(("nowcast", "median"), [(400, 440), (440, 440), (470, 470)])
def test_the_newest_week_gets_at_least_the_usual_revision_and_its_spread(nowcast, median):
    rng = np.random.default_rng(0)
    weeks = np.full((20, 12), 440.0)
    weeks[:, -1] = nowcast
    final, following = draws(rng, weeks, record(rng, [0.1] * 20, nowcast=nowcast))
    assert np.median(final[:, -1]) == pytest.approx(median, rel=0.015)
    assert np.log(final[:, -1]).std(-1).mean() == pytest.approx(0.1, rel=0.1)
    assert np.allclose(final[:, :-1], 440)
    assert np.corrcoef(final[0, -1], following[0])[0, 1] == pytest.approx(1 / 3, abs=0.1)


def test_a_location_that_revises_more_gets_a_wider_spread():
    rng = np.random.default_rng(0)
    final, _ = draws(rng, np.full((20, 8), 440.0), record(rng, [0.03, 0.15] * 10))
    assert final[1::2, -1].std(-1).min() > 2 * final[::2, -1].std(-1).max()


@pytest.mark.parametrize("doubt", ["estimated", "missing", "no record"])
def test_a_week_in_doubt_is_wider_than_revisions_alone_make_it(doubt):
    rng = np.random.default_rng(0)
    nowcast = np.full((20, 8), 440.0)
    nowcast[:, -1] = np.nan if doubt == "missing" else 440
    revisions = record(rng, [0.03] * 20, rounds=2 if doubt == "no record" else 52)
    final, _ = draws(rng, nowcast, revisions, widening=1.3 if doubt == "estimated" else 1)
    assert 0.12 < np.log(final[:, -1]).std(-1).mean() < 0.3
    assert 430 < np.median(final[:, -1]) < 500


def wave(peak_week, height):
    return height * np.exp(-0.5 * ((np.arange(52) - peak_week) / 4) ** 2)


def continued(season, position):
    earlier = np.array([[wave(week, 1000)] for week in range(20, 31)])
    curves = Curves.of(earlier[4:6], earlier / 77, np.array([5e6]))
    so_far = np.repeat(season[None, : position + 1, None], 1000, axis=-1)
    later = curves.extend(so_far, position, 43 - position, np.random.default_rng(0))
    return np.concatenate([so_far, later], axis=1)


def test_a_rising_season_goes_on_to_a_peak_like_earlier_ones():
    season = continued(wave(26, 1000), 20)
    assert np.median(season.max(axis=1)) == pytest.approx(1000, rel=0.2)
    assert np.median(season.argmax(axis=1)) == pytest.approx(26, abs=1)
    assert np.median(season[0, -1]) < 50


def test_a_season_well_past_its_peak_keeps_it():
    season = continued(wave(22, 1000), 30)
    assert peaks.size_quantiles(season)[0].tolist() == [1000] * 23
    assert peaks.week_probabilities(season, np.random.default_rng(0))[0, 22] > 0.97


def test_a_location_with_no_past_borrows_the_others_rate():
    earlier = np.array([[wave(25, 1000), np.full(52, np.nan)]])
    curves = Curves.of(earlier, earlier * np.nan, np.array([5e6, 1e6]))
    assert curves.usual_peaks == pytest.approx([1000, 200])
    assert Curves.of(earlier * np.nan, earlier, np.array([5e6, 1e6])) is None


def test_tied_weeks_share_the_peak():
    season = np.repeat(np.array([[[3.0], [9], [9], [2]]]), 2000, axis=-1)
    chances = peaks.week_probabilities(season, np.random.default_rng(0))
    assert chances[0] == pytest.approx([0, 0.5, 0.5, 0], abs=0.04)
    assert (peaks.size_quantiles(season) == quantiles_of(season[:, 1])).all()
