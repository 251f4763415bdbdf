"""Small charts as SVG paths, which `templates/parts.html` draws.

A page holds hundreds, and a plotting library would take a tenth of a second for each. Marks are in
thousandths of the plot and labels in percent, so a chart stretches while its text keeps its size.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.quantiles import LEVELS, MEDIAN
from tapestry_ops.core.weeks import WEEK
from tapestry_ops.report.words import month_and_day

_SIDE = 1000


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    labels: dict[float, str]
    is_rooted: bool = False
    """Whether values are drawn by their square roots, which `low` and `high` then are."""

    @classmethod
    def up_to(cls, highest: float, spell: Callable[[float], str], unit: float = 0.01) -> Self:
        """Zero to `highest`, with room for a dot at either end, in round steps of at least `unit`."""
        high = max(highest, 2 * unit) * 1.06
        power = 10.0 ** math.floor(math.log10(high / 5))
        step = max(next(power * m for m in (1, 2, 5, 10) if high < 5.5 * power * m), unit)
        return cls(-0.03 * high, high, {i * step: spell(i * step) for i in range(int(high / step) + 1)})

    @classmethod
    def of_roots(cls, highest: float, spell: Callable[[float], str], unit: float) -> Self:
        """Zero to `highest` on a square-root scale, so that a wide band leaves room for the rest."""
        top = max(highest, 2 * unit) * 1.1
        rounded = [m * unit * 10**e for e in range(12) for m in (1, 2, 5)]
        values = [max([0, *(v for v in rounded if v <= share * top)]) for share in (0, 0.07, 0.3, 1)]
        return cls(-0.03 * top**0.5, top**0.5, {value: spell(value) for value in values}, is_rooted=True)

    @classmethod
    def of_weeks(cls, origin: date, first: int, last: int) -> Self:
        """Positions count weeks from `origin`. A few are labelled, in step with it."""
        step = max(math.ceil((last - first) / 4.5), 1)
        labelled = [i for i in range(first, last + 1) if i % step == 0]
        return cls(first - 0.5, last + 0.5, {i: month_and_day(origin + i * WEEK) for i in labelled})

    def share(self, values: ArrayLike) -> Floats:
        scaled = np.sqrt(np.maximum(values, 0)) if self.is_rooted else np.asarray(values)
        return np.asarray((scaled - self.low) / (self.high - self.low))

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """Each label, with its place in percent."""
        return [(round(100 * float(self.share(at)), 1), text) for at, text in self.labels.items()]


@dataclass
class Chart:
    """Each row of a mark's values is drawn apart from the others, and NaN leaves a gap."""

    description: str
    x: Axis
    y: Axis
    marks: list[tuple[str, str]] = field(default_factory=list)
    """Each mark's CSS classes and path, from the bottom up."""

    def line(self, style: str, x: ArrayLike, y: ArrayLike) -> None:
        self._add(style, ["M" + " ".join(run) for run in _runs(self._points(x, y))])

    def dots(self, style: str, x: ArrayLike, y: ArrayLike) -> None:
        """A dot is a line of next to no length with a cap, which stretching does not distort."""
        self._add(f"dots {style}", [f"M{point}h.01" for point in self._points(x, y) if point])

    def band(self, style: str, x: ArrayLike, low: ArrayLike, high: ArrayLike) -> None:
        edges = zip(_runs(self._points(x, low)), _runs(self._points(x, high)), strict=True)
        self._add(style, ["M" + " ".join(lower + upper[::-1]) + "z" for lower, upper in edges])

    def fan(self, style: str, x: ArrayLike, quantiles: Floats, widths: Sequence[int] = (95, 80, 50)) -> None:
        for width in widths:
            self.band(f"{style}-{width}", x, *interval(quantiles, width))
        self.line(style, x, quantiles[..., MEDIAN])

    def _add(self, style: str, pieces: list[str]) -> None:
        if pieces:
            self.marks.append((style, "".join(pieces)))

    def _points(self, x: ArrayLike, y: ArrayLike) -> list[str]:
        """The rows end to end, with an empty string for each gap."""
        across, down = np.broadcast_arrays(self.x.share(x), 1 - self.y.share(y))
        rows = (np.atleast_2d(np.rint(_SIDE * side)).tolist() for side in (across, down))
        return [
            "" if math.isnan(b) else f"{a:.0f},{b:.0f}"
            for xs, ys in zip(*rows, strict=True)
            for a, b in (*zip(xs, ys, strict=True), (0, math.nan))
        ]


@dataclass(frozen=True)
class Figure:
    title: str
    chart: Chart
    caption: str = ""
    weeks: Sequence[tuple[str, str, str]] = ()
    """Each forecast week's end, median and 95% interval."""


def interval(quantiles: Floats, width: int) -> tuple[Floats, Floats]:
    """The ends of the central interval of `width` percent."""
    index = int(np.abs(LEVELS - (100 - width) / 200).argmin())
    return quantiles[..., index], quantiles[..., -1 - index]


def at_usual_levels(quantiles: Floats, levels: Sequence[float]) -> Floats:
    """A hub's own levels on the axis of `LEVELS`, each from the nearest that it has."""
    return quantiles[..., np.abs(np.subtract.outer(LEVELS, levels)).argmin(axis=1)]


def highest(*values: ArrayLike) -> float:
    """The largest value that is not NaN, and at least zero."""
    return max(float(np.nanmax(np.asarray(part, dtype=float), initial=0)) for part in values)


def _runs(points: list[str]) -> list[list[str]]:
    return [run.split() for run in " ".join(point or "|" for point in points).split("|") if run.strip()]
