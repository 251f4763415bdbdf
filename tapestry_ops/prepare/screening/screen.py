"""The steps of screening, in order: false zeros, the user's corrections, suspects, gaps and the US total."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tapestry_ops.core.arrays import Bools, Floats
from tapestry_ops.core.locations import US
from tapestry_ops.core.panel import Panel
from tapestry_ops.core.signals import SIGNALS, Signal, signals_of
from tapestry_ops.prepare.corrections import Corrections
from tapestry_ops.prepare.screening.estimates import ADMISSIONS, ED, NEWEST, estimate, typical_levels
from tapestry_ops.prepare.screening.flags import Flag, FlagKind, make_flag
from tapestry_ops.prepare.screening.nation import national_shift
from tapestry_ops.prepare.screening.screened import Screened
from tapestry_ops.prepare.screening.suspects import find_suspects, reporting_share
from tapestry_ops.prepare.screening.zeros import false_zeros

_VARIANCE_PER_WEEK = 0.7
"""What each estimated week adds to a forecast's variance, as a share of the usual."""
_BY_USER = ("set", "set aside", "kept")
_CEILINGS = (np.inf, 10_000)
"""In units: a share of visits cannot pass 1."""


def screen(panel: Panel, coverage: Panel | None = None, corrections: Corrections | None = None) -> Screened:
    """Replace the newest weeks' suspect values and gaps with estimates. Covariates pass through.

    `panel` is one disease's as-of view of about 60 weeks, and `coverage` the share of hospitals reporting.
    """
    cells = _Cells.of(panel, corrections)
    is_nation = np.array([code == US for code in panel.locations])
    cells.set_aside_suspects(~is_nation)
    if coverage is not None:
        cells.top_up(reporting_share(_aligned(coverage, panel, cells.signals[ADMISSIONS].name)))
    cells.fill_gaps()
    cells.adjust_nation()
    # The nation is judged last: once its states are repaired, it is usually right.
    if cells.set_aside_suspects(is_nation):
        cells.fill_gaps()
    return cells.result()


def fill_absent(panel: Panel, corrections: Corrections | None = None) -> Screened:
    """What a forecast needs even without screening: corrections, and estimates for false zeros and gaps."""
    cells = _Cells.of(panel, corrections)
    cells.fill_gaps()
    cells.adjust_nation()
    return cells.result()


@dataclass
class _Cells:
    """Both signals in units, as `[week, location, signal]`, with the reason for each change so far."""

    panel: Panel
    signals: tuple[Signal, ...]
    reported: Floats
    used: Floats
    kinds: NDArray[np.str_]
    typical: Floats = field(init=False)

    @classmethod
    def of(cls, panel: Panel, corrections: Corrections | None) -> Self:
        signals = signals_of(SIGNALS[panel.series[0]].disease)
        reported = np.stack([_aligned(panel, panel, s.name) / s.unit for s in signals], axis=-1)
        cells = cls(panel, signals, reported, reported.copy(), np.full(reported.shape, "", "U10"))
        zeros = np.zeros(reported.shape, bool)
        zeros[..., ED] = false_zeros(reported[..., ED])
        cells.set_aside(zeros, "false zero")
        cells.correct(corrections or Corrections())
        cells.typical = typical_levels(cells.used, panel.locations)
        return cells

    @property
    def trusted(self) -> Bools:
        return np.asarray((self.kinds == "set") | (self.kinds == "kept"))

    @property
    def unreleased(self) -> Bools:
        """`[week, 1, signal]`: no location has a report."""
        return np.asarray(np.isnan(self.reported).all(1, keepdims=True))

    def set_aside(self, cells: Bools, kind: FlagKind) -> None:
        self.used[cells], self.kinds[cells] = np.nan, kind

    def correct(self, corrections: Corrections) -> None:
        for column, signal in enumerate(self.signals):
            for entry in corrections.to_cells(self.panel, signal.name):
                cell = self.panel.index(entry.week), self.panel.locations.index(entry.location), column
                self.kinds[cell] = "kept" if entry.action == "keep" else entry.action
                self.used[cell] = self.reported[cell] if entry.action == "keep" else entry.value / signal.unit

    def set_aside_suspects(self, locations: Bools) -> bool:
        partial, spike = find_suspects(self.used, self.typical, self.trusted | ~locations[:, None])
        self.set_aside(partial, "partial")
        self.set_aside(spike, "spike")
        return bool((partial | spike).any())

    def top_up(self, share: Floats) -> None:
        """Scale up admissions for the hospitals that did not report, but no higher than was expected."""
        admissions, kinds = self.used[..., ADMISSIONS], self.kinds[..., ADMISSIONS]
        low = ~np.isnan(share) & (kinds == "") & (np.array(self.panel.locations) != US)
        others = self.used.copy()
        others[low, ADMISSIONS] = np.nan
        self.typical = typical_levels(others, self.panel.locations)
        expected = estimate(others, self.typical)[..., ADMISSIONS]
        scaled = np.divide(admissions, share, out=expected.copy(), where=share > 0)
        raised = np.minimum(scaled, expected).round()
        low &= raised > admissions
        admissions[low], kinds[low] = raised[low], "partial"

    def fill_gaps(self) -> None:
        """Complete each series that lacks one of its newest weeks, and each cell that the user set aside."""
        left_missing = self.unreleased.all(2, keepdims=True).repeat(2, axis=2)
        # Until 2025 ED always came a week after admissions, and the models are used to that.
        left_missing[-1, :, ED] |= self.unreleased[-1, :, ED] & ~self.unreleased[-2:, :, ED].all(0)
        gaps = np.isnan(self.used) & ~left_missing & ~self.trusted
        gaps &= gaps[-NEWEST:].any(0) | (self.kinds == "set aside")
        absent = np.isnan(self.used).all(0)
        estimates = estimate(self.used, self.typical)
        self.used[gaps] = np.minimum(estimates, _CEILINGS)[gaps]
        self.kinds[gaps & (self.kinds == "")] = "missing"
        self.kinds[gaps & absent] = "absent"
        self.kinds[self.unreleased & ~self.trusted] = "late"

    def adjust_nation(self) -> None:
        if US not in self.panel.locations:
            return
        nation = self.panel.locations.index(US)
        shift = national_shift(self.reported, self.used, nation)
        moved = (np.abs(shift) > 0) & (self.kinds[:, nation] == "")
        self.used[:, nation][moved] = np.clip(self.used[:, nation] + shift, 0, _CEILINGS)[moved]
        self.kinds[:, nation][moved] = "total"

    def result(self) -> Screened:
        values = self.panel.values.copy()
        held = [i for i, signal in enumerate(self.signals) if signal.name in self.panel.series]
        changed = (self.kinds != "") & (self.used != self.reported)
        for i in held:
            signal, cells = self.signals[i], changed[..., i]
            column = self.panel.series.index(signal.name)
            values[cells, column] = (self.used[cells, i] * signal.unit).round(8)
        panel = self.panel.with_values(values)
        flags = tuple(flag for i in held for flag in self._flags(i, panel))
        return Screened(panel, flags, self._widening()[:, held])

    def _flags(self, column: int, screened: Panel) -> list[Flag]:
        """A flag for each correction, and for each finding in the newest weeks. A gap is flagged once."""
        name, kinds = self.signals[column].name, self.kinds[..., column]
        shown = np.isin(kinds, _BY_USER)
        shown[-NEWEST:] |= kinds[-NEWEST:] != ""
        weeks, flags = self.panel.weeks, {}
        for row, place in zip(*np.nonzero(shown), strict=True):
            kind, week = kinds[row, place].item(), weeks[row]
            location = US if kind == "late" else self.panel.locations[place]
            standing = kind in ("late", "absent", "missing", "false zero")
            flags[location, kind, None if standing else week] = row, place
        return [
            make_flag(
                location,
                name,
                weeks[cell[0]],
                kind,
                self.panel[name][cell].item(),
                screened[name][cell].item(),
            )
            for (location, kind, _), cell in flags.items()
        ]

    def _widening(self) -> Floats:
        """Grows with the number of weeks, back from the newest, whose values are our estimates."""
        newest_first = slice(-1, -NEWEST - 1, -1)
        used, reported, kinds = self.used[newest_first], self.reported[newest_first], self.kinds[newest_first]
        estimated = ((kinds != "") & ~self.trusted[newest_first]).astype(float)
        total = kinds == "total"
        estimated[total] = np.minimum(np.abs(used - reported)[total] / np.maximum(used[total], 1), 1)
        # A week that is left missing adds nothing, and does not end the count either.
        counted = np.cumprod((estimated > 0) | np.isnan(used), axis=0) * ~np.isnan(used)
        return np.asarray(np.sqrt(1 + _VARIANCE_PER_WEEK * (estimated * counted).sum(0)))


def _aligned(source: Panel, panel: Panel, series: str) -> Floats:
    """One series of `source` on `panel`'s weeks and locations, missing where it has none."""
    if series not in source.series:
        return np.full(panel.values.shape[:2], np.nan)
    values = source.between(panel.first_week, panel.last_week)[series]
    columns = np.array([source.locations.index(c) if c in source.locations else -1 for c in panel.locations])
    return np.where(columns >= 0, values[:, columns], np.nan)
