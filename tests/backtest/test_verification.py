import pytest

from tapestry_ops.backtest.results import Variant
from tapestry_ops.backtest.scores import Headline, Score
from tapestry_ops.backtest.verification import verify
from tapestry_ops.core.signals import SIGNALS
from tapestry_ops.ensemble.published import Published
from tapestry_ops.ensemble.spec import load_ensemble

ADMISSIONS, ED, COVID, *_ = SIGNALS
SYSTEM1 = load_ensemble("system1")


def score(target, season, value, tasks=10):
    stated = {"target": target, "season": season, "offered": 10, "tasks": tasks, "near_zero": ()}
    return Score(**dict.fromkeys(Score.model_fields) | stated | {"native": value, "log": value})


def flu(value, tasks=10):
    """The published ED score leaves 2024-25 out."""
    admissions = [score(ADMISSIONS, "2024-25", value - 0.1), score(ADMISSIONS, "2025-26", value + 0.1, tasks)]
    return [*admissions, score(ED, "2024-25", 5), score(ED, "2025-26", value)]


@pytest.mark.parametrize(
    ("scores", "seeds", "absent", "verdict"),
    [
        (flu(0.8), 5, (), "verified"),
        (flu(0.8), 5, ("kinsa",), "partly verified"),
        (flu(0.86), 5, ("kinsa",), "not verified"),
        (flu(0.7), 5, (), "not verified"),
        (flu(0.8), 4, (), "cannot verify"),
        (flu(0.8, tasks=9), 5, (), "cannot verify"),
        (flu(0.8)[1:], 5, (), "cannot verify"),
    ],
)
def test_the_verdict(scores, seeds, absent, verdict):
    assert verify(SYSTEM1, SYSTEM1.backtest_seeds[:seeds], scores, absent).verdict == verdict


def test_the_seeds_spread_is_shown_and_widens_no_tolerance():
    singles = [flu(value) for value in (0.7, 0.8, 0.9, 1.0, 1.1)]
    by_seed = [Variant(name=str(i), headline=Headline.of(s), seasons=s) for i, s in enumerate(singles)]
    verification = verify(SYSTEM1, SYSTEM1.backtest_seeds, flu(0.9), (), by_seed)
    assert verification.score_rows()[1] == ["native", "0.793", "0.900", "+0.107", "0.06", "+/-0.141"]
    assert verification.verdict == "not verified"


def test_the_causes_and_what_is_left_add_up_to_the_gap_before_any_was_removed():
    causes = [
        {"name": "gone", "method": "m", "native": -0.02, "removed": True},
        {"name": "stays", "method": "m", "native": -0.03},
        {"name": "helps us", "method": "m", "native": 0.01},
        {"name": "unknown", "method": "no data"},
    ]
    ensemble = SYSTEM1.model_copy(update={"published": Published(native=0.8, causes=causes)})
    rows = verify(ensemble, ensemble.backtest_seeds, flu(0.88), ()).cause_rows()
    assert [row[:2] for row in rows[1:]] == [
        ["gone (removed)", "+0.020 (20%)"],
        ["stays", "+0.030 (30%)"],
        ["helps us", "-0.010 (-10%)"],
        ["unknown", "untested"],
        ["Unexplained", "+0.060 (60%)"],
    ]
    assert not verify(ensemble, [44], flu(0.88), ()).causes


def test_the_score_over_all_diseases_needs_each_target_and_weighs_admissions_twice():
    c1 = load_ensemble("c1")
    scores = [score(name, "2025-26", 1.0 if signal.is_count else 0.7) for name, signal in SIGNALS.items()]
    scores += [score(ADMISSIONS, "2024-25", 0.8), score(ED, "2024-25", 5)]
    lacking = verify(c1, c1.backtest_seeds, scores, ())
    assert lacking.reasons == (f"it takes every task of {COVID} in 2024-25",)
    whole = verify(c1, c1.backtest_seeds, [*scores, score(COVID, "2024-25", 0.96)], ())
    assert [check.measured for check in whole.checks] == pytest.approx([0.88, 0.9])
    assert (lacking.verdict, whole.verdict) == ("cannot verify", "verified")
