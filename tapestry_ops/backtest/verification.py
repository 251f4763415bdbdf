"""Whether a backtest reproduces the scores that were published for its ensemble."""

from collections.abc import Sequence

from tapestry_ops.backtest.results import Reproduced, Verdict, Verification
from tapestry_ops.backtest.scores import FIGURES, Headline, Score
from tapestry_ops.core.signals import SIGNALS, Kind
from tapestry_ops.ensemble.spec import Ensemble

_PUBLISHED_SEASONS: dict[Kind, tuple[str, ...]] = {"admissions": ("2024-25", "2025-26"), "ed": ("2025-26",)}


def verify(
    ensemble: Ensemble, seeds: Sequence[int], scores: Sequence[Score], absent_covariates: Sequence[str]
) -> Verification | None:
    """`scores` are by season, under the `published` protocol. None if nothing was published."""
    if (published := ensemble.published) is None:
        return None
    counted = [s for s in scores if s.season in _PUBLISHED_SEASONS[SIGNALS[s.target].kind]]
    headline = Headline.of(counted)
    checks = [
        Reproduced(figure=figure, published=getattr(published, figure), measured=getattr(headline, figure))
        for figure in FIGURES
    ]
    outside = [
        f"{check.figure} differs by more than {published.tolerance}"
        for check in checks
        if check.measured is None or abs(check.measured - check.published) > published.tolerance
    ]
    lacking = [f"the recipes call for {name}, which the archive lacks" for name in absent_covariates]
    verdict: Verdict = "not verified" if outside else "partly verified" if lacking else "verified"
    reasons = [*outside, *lacking]
    if unlike := _unlike_published(ensemble, seeds, counted):
        verdict, reasons = "cannot verify", [*unlike, *lacking]
    return Verification(verdict=verdict, reasons=tuple(reasons), tolerance=published.tolerance, checks=checks)


def _unlike_published(ensemble: Ensemble, seeds: Sequence[int], scores: Sequence[Score]) -> list[str]:
    complete = {(SIGNALS[s.target].kind, s.season) for s in scores if s.tasks == s.offered}
    reasons = [
        f"it takes every {kind} task of {season}"
        for kind, seasons in _PUBLISHED_SEASONS.items()
        for season in seasons
        if (kind, season) not in complete
    ]
    if tuple(seeds) != ensemble.backtest_seeds:
        reasons.append(f"it takes all {len(ensemble.backtest_seeds)} seeds")
    return reasons
