"""The verdict on published scores, as scores.json holds it and as rows to show."""

from typing import Literal

from pydantic import BaseModel

Verdict = Literal["verified", "partly verified", "not verified", "cannot verify"]
Rows = list[list[str]]


class Reproduced(BaseModel, frozen=True):
    figure: str
    """A headline figure, or a season for the score over all diseases."""
    published: float
    measured: float | None
    seed_spread: float | None = None
    """About how far either way another set of as many seeds may land."""

    @property
    def gap(self) -> float | None:
        return None if self.measured is None else self.measured - self.published


class Explained(BaseModel, frozen=True):
    """By figure, how much of the gap a cause accounts for. An untested one has no amounts."""

    cause: str
    method: str
    removed: bool
    amounts: dict[str, float]
    shares: dict[str, float]

    def of(self, figure: str) -> str:
        if figure not in self.amounts:
            return "-" if self.amounts else "untested"
        return f"{self.amounts[figure]:+z.3f}" + (
            f" ({self.shares[figure]:z.0%})" if figure in self.shares else ""
        )


class Verification(BaseModel, frozen=True):
    verdict: Verdict
    reasons: tuple[str, ...]
    tolerance: float
    checks: list[Reproduced]
    causes: list[Explained] = []

    def score_rows(self) -> Rows:
        """A header, and a row for each figure."""
        forms = "{:.3f}", "{:.3f}", "{:+.3f}", "{:g}", "+/-{:.3f}"
        rows = [["Score", "Published", "Measured", "Difference", "Tolerance", "Other seeds"]]
        for check in self.checks:
            values = check.published, check.measured, check.gap, self.tolerance, check.seed_spread
            cells = ("-" if v is None else form.format(v) for form, v in zip(forms, values, strict=True))
            rows.append([check.figure, *cells])
        return rows

    def cause_rows(self) -> Rows:
        """A header, and a row for each cause."""
        figures = [check.figure for check in self.checks]
        rows = [
            [row.cause + " (removed)" * row.removed, *map(row.of, figures), row.method] for row in self.causes
        ]
        return [["Share of the gap, as recorded", *figures, "Method"], *rows]
