"""Whether a backtest reproduces the scores that were published for its ensemble, and why it may not."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from math import sqrt
from pathlib import Path
from statistics import fmean, stdev

from tapestry_ops.backtest.results import SCORES, Results, Variant, read_results
from tapestry_ops.backtest.scores import Score
from tapestry_ops.backtest.verdict import Explained, Reproduced, Verdict, Verification
from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.signals import SIGNALS, signals_of
from tapestry_ops.ensemble.published import Published
from tapestry_ops.ensemble.spec import Ensemble

TargetSeason = tuple[str, str]
"""A target and a season."""

_ALL_DISEASES = {
    "2023-24": ["wk inc flu hosp"],
    "2024-25": ["wk inc flu hosp", "wk inc covid hosp"],
    "2025-26": list(SIGNALS),
}
_SMALLEST_GAP = 0.01
"""Shares of a smaller one say nothing."""


def verify_stored(ensemble: Ensemble, results: Results, backtests: Path) -> Verification | None:
    """From `results`, with the like backtests of other hubs for the scores that span diseases."""
    runs = []
    for path in backtests.glob(f"*/{SCORES}") if ensemble.disease == "any" else ():
        with suppress(TapestryError):
            other = read_results(path.parent)
            is_alike = all(
                getattr(other, n) == getattr(results, n) for n in ("ensemble_hash", "protocol", "seeds")
            )
            runs += [other] if is_alike and other.hub != results.hub else []
    runs = [*sorted(runs, key=lambda run: run.made), results]
    scores, by_seed = [s for run in runs for s in run.by_season], [v for run in runs for v in run.by_seed]
    absent = sorted({name for run in runs for name in run.absent_covariates})
    return verify(ensemble, results.seeds, scores, absent, by_seed)


def verify(
    ensemble: Ensemble,
    seeds: Sequence[int],
    scores: Sequence[Score],
    absent_covariates: Sequence[str],
    by_seed: Sequence[Variant] = (),
) -> Verification | None:
    """`scores` are by season, under the `published` protocol. None if nothing was published."""
    if (published := ensemble.published) is None:
        return None
    parts = {figure: _parts(figure, ensemble) for figure in published.figures}
    unlike = _unlike_published(ensemble, seeds, scores, (part for own in parts.values() for part in own))
    single_seeds = defaultdict[str, list[Score]](list)
    for variant in by_seed:
        single_seeds[variant.name] += variant.seasons
    checks = [
        Reproduced(
            figure=figure,
            published=value,
            measured=_measure(figure, parts[figure], scores),
            seed_spread=_spread([_measure(figure, parts[figure], own) for own in single_seeds.values()]),
        )
        for figure, value in published.figures.items()
    ]
    outside = [
        f"{check.figure} differs by more than {published.tolerance}"
        for check in checks
        if check.gap is None or abs(check.gap) > published.tolerance
    ]
    lacking = [f"the recipes call for {name}, which the archive lacks" for name in absent_covariates]
    verdict: Verdict = "not verified" if outside else "partly verified" if lacking else "verified"
    return Verification(
        verdict="cannot verify" if unlike else verdict,
        reasons=(*(unlike or outside), *lacking),
        tolerance=published.tolerance,
        checks=checks,
        causes=[] if unlike else _account(published, checks),
    )


def _parts(figure: str, ensemble: Ensemble) -> list[TargetSeason]:
    if figure in _ALL_DISEASES:
        return [(target, figure) for target in _ALL_DISEASES[figure]]
    admissions, ed = signals_of("flu" if ensemble.disease == "any" else ensemble.disease)
    return (
        [(ed.name, "2025-26")] if figure == "ed" else [(admissions.name, s) for s in ("2024-25", "2025-26")]
    )


def _measure(figure: str, parts: Sequence[TargetSeason], scores: Sequence[Score]) -> float | None:
    """The mean over all of `parts`, in which admissions count twice as much as ED."""
    held = {(s.target, s.season): s.log if figure == "log" else s.native for s in scores}
    values = [value for part in parts if (value := held.get(part)) is not None]
    weights = [1 + SIGNALS[target].is_count for target, _ in parts]
    return fmean(values, weights) if len(values) == len(parts) else None


def _spread(single_seeds: Sequence[float | None]) -> float | None:
    """Two standard errors of a mean of so many seeds."""
    known = [score for score in single_seeds if score is not None]
    return 2 * stdev(known) / sqrt(len(known)) if len(known) > 1 else None


def _account(published: Published, checks: Sequence[Reproduced]) -> list[Explained]:
    """Each cause's part of the gap as it was before any was removed, and last what is left."""
    if not published.causes:
        return []
    causes = [
        (cause, {c.figure: -change for c in checks if (change := getattr(cause, c.figure, None)) is not None})
        for cause in published.causes
    ]
    whole = {
        check.figure: check.gap + sum(own.get(check.figure, 0) for cause, own in causes if cause.removed)
        for check in checks
        if check.gap is not None
    }

    def explained(name: str, method: str, amounts: dict[str, float], removed: bool = False) -> Explained:
        shares = {
            f: amount / whole[f] for f, amount in amounts.items() if abs(whole.get(f, 0)) >= _SMALLEST_GAP
        }
        return Explained(cause=name, method=method, removed=removed, amounts=amounts, shares=shares)

    left = {figure: gap - sum(own.get(figure, 0) for _, own in causes) for figure, gap in whole.items()}
    rows = [explained(cause.name, cause.method, own, cause.removed) for cause, own in causes]
    return [*rows, explained("Unexplained", "", left)]


def _unlike_published(
    ensemble: Ensemble, seeds: Sequence[int], scores: Sequence[Score], parts: Iterable[TargetSeason]
) -> list[str]:
    is_complete = {(s.target, s.season): s.tasks == s.offered for s in scores}
    reasons = [
        f"it takes every task of {target} in {season}"
        for target, season in dict.fromkeys(parts)
        if not is_complete.get((target, season))
    ]
    if tuple(seeds) != ensemble.backtest_seeds:
        reasons.append(f"it takes all {len(ensemble.backtest_seeds)} seeds")
    return reasons
