"""A backtest's results as text."""

from collections.abc import Iterable, Iterator, Sequence
from io import StringIO
from statistics import stdev

from rich.console import Console
from rich.table import Table

from tapestry_ops.backtest.results import Difference, Results
from tapestry_ops.backtest.scores import FIGURES, Headline, HeadlineName, Score
from tapestry_ops.backtest.verdict import Verification
from tapestry_ops.core.signals import SIGNALS

_AGES_SHOWN = 3
_NOTES_SHOWN = 12


def describe(results: Results) -> str:
    sections = [
        f"{results.label}\nRelative WIS against {results.reference}, which has 1. Lower is better.",
        text_table(
            ["Target", "Season", "Tasks", "Native", "Log", "Pairwise", "Cover 50/80/95", "Rank, native/log"],
            (_season_row(score, results) for score in results.by_season),
        ),
        text_table(
            ["Mean of seasons", "Score", "95% interval", "SD of single seeds"], _headline_rows(results)
        ),
        text_table(
            ["Target", "Season", "Tasks", "Score", "Against the hub ensemble", "Against earlier seasons"],
            (
                [
                    s.target,
                    s.season,
                    _share(s.tasks, s.offered),
                    s.metric,
                    s.relative,
                    s.relative_to_frequencies,
                ]
                for s in results.other_targets
            ),
        ),
        text_table(["Recipe", *FIGURES, *(f"without it: {f}" for f in FIGURES)], _recipe_rows(results)),
        text_table(
            ["Nowcast", "Season", "Weeks old", "Error of report", "Error of nowcast"],
            (
                [short_name(row.target), row.season, row.age, f"{row.reported:.4g}", f"{row.nowcast:.4g}"]
                for row in results.nowcast
                if row.age < _AGES_SHOWN
            ),
        ),
        text_table(["Stress", *FIGURES, "Tasks lost"], _stress_rows(results)),
        "\n".join(_remarks(results)),
        _verification(results.verification) if results.verification else "",
    ]
    return "\n\n".join(filter(None, sections))


def describe_differences(differences: Sequence[Difference], first: str, second: str) -> str:
    rows = (
        [d.figure, d.tasks, d.first, d.second, f"{d.difference:+.3f}", f"{d.low:+.3f} to {d.high:+.3f}"]
        for d in differences
    )
    return text_table(["Mean of seasons", "Shared tasks", first, second, "Difference", "95% interval"], rows)


def text_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Nothing, if there are no rows."""
    table = Table(*header, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(_cell, row))
    Console(file=(text := StringIO()), width=10_000, markup=False, emoji=False, color_system=None).print(
        table
    )
    return "\n".join(map(str.rstrip, text.getvalue().splitlines())) if table.rows else ""


def short_name(target: str) -> str:
    return SIGNALS[target].kind if target in SIGNALS else target


def coverage(score: Score) -> str:
    shares = score.cover50, score.cover80, score.cover95
    return "/".join(f"{100 * share:.0f}" for share in shares if share is not None) or "-"


def seed_spread(results: Results, figure: HeadlineName) -> float | None:
    scores: list[float] = [getattr(variant.headline, figure) for variant in results.by_seed]
    return stdev(scores) if len(scores) > 1 and None not in scores else None


def _share(tasks: int, offered: int) -> str:
    return str(tasks) if tasks == offered else f"{tasks} of {offered}"


def _cell(value: object) -> str:
    return "-" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)


def _season_row(score: Score, results: Results) -> list[object]:
    ranks = (r for r in results.rankings if (r.target, r.season) == (score.target, score.season))
    return [
        short_name(score.target),
        score.season,
        _share(score.tasks, score.offered),
        score.native,
        score.log,
        score.pairwise,
        coverage(score),
        next((f"{r.native_rank}/{r.log_rank} of {r.of}" for r in ranks), None),
    ]


def _headline_rows(results: Results) -> Iterator[list[object]]:
    for row in results.against_hub:
        spread = seed_spread(results, row.figure)
        yield [row.figure, row.first, f"{1 + row.low:.3f} to {1 + row.high:.3f}", spread]


def _figures(headline: Headline | None) -> list[float | None]:
    return [getattr(headline, figure, None) for figure in FIGURES]


def _recipe_rows(results: Results) -> Iterator[list[object]]:
    without = {variant.name: variant.headline for variant in results.without_recipe}
    for alone in results.by_recipe:
        yield [alone.name, *_figures(alone.headline), *_figures(without.get(alone.name))]


def _stress_rows(results: Results) -> Iterator[list[object]]:
    for row in results.stress:
        pairs = zip(_figures(row.stressed), _figures(row.unstressed), strict=True)
        changes = [f"{new:.3f} ({new / old - 1:+.0%})" if new and old else None for new, old in pairs]
        yield [row.description, *changes, row.missing_tasks]


def _remarks(results: Results) -> Iterator[str]:
    if artificial := results.artificial:
        signals = " and ".join(artificial.signals_with_errors) or "no signal (too few donors)"
        figures = ", ".join(f"{name} {_cell(value)}" for name, value in artificial.headline)
        yield (
            f"On final histories with artificial errors in {signals} "
            f"({artificial.draws} draws; not real-time scores): {figures}, "
            f"mean state WIS on log admissions {_cell(artificial.state_log_wis)}"
        )
    yield from (f"Not forecast, {day}: {reason}" for day, reason in results.missing_rounds.items())
    for score in results.by_season:
        if score.near_zero:
            places = ", ".join(score.near_zero)
            yield f"{score.target}, {score.season}: the hub ensemble's WIS is near zero in {places}"
    if results.screening is False and results.protocol == "prospective":
        yield "Screening was off"
    if results.corrections:
        yield f"Corrections in force: {len(results.corrections)}, which scores.json lists"
    if results.tasks_without_truth:
        yield f"{results.tasks_without_truth} of the hub ensemble's tasks have no true value to score against"
    if filled := [f"{cells} in {season}" for season, cells in results.stand_in_cells.items() if cells]:
        kind = "ED stand-ins" if results.protocol == "prospective" else "filled with final values"
        yield f"Input cells that are {kind}: {', '.join(filled)}"
    yield from results.notes[:_NOTES_SHOWN]
    if len(results.notes) > _NOTES_SHOWN:
        yield f"scores.json has {len(results.notes) - _NOTES_SHOWN} more notes"


def _verification(verification: Verification) -> str:
    tables = (
        text_table(rows[0], rows[1:]) for rows in (verification.score_rows(), verification.cause_rows())
    )
    reasons = f" ({'; '.join(verification.reasons)})" if verification.reasons else ""
    return "\n\n".join([*filter(None, tables), f"Verdict: {verification.verdict}{reasons}"])
