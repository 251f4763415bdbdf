"""The inputs that a member trains on: final histories made to look as they would on a Wednesday."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tapestry_ops.core.arrays import Bools, Floats
from tapestry_ops.members.neural.reporting.episodes import UNSETTLED_WEEKS, Episodes, windows
from tapestry_ops.members.neural.reporting.errors import ErrorSource
from tapestry_ops.members.neural.reporting.nowcaster import Nowcaster, Pairs
from tapestry_ops.members.neural.reporting.settings import ErrorSettings, HistorySettings, NowcasterSettings
from tapestry_ops.members.neural.reporting.vintages import Vintages

_GROUPS, _GROUP_WEEKS = 4, 8


@dataclass(frozen=True, eq=False)
class Reporting:
    """How a set of training weeks gets reported and corrected. All the seeds of a recipe share one."""

    final: Episodes
    vintages: Vintages
    donors: Vintages
    error_settings: ErrorSettings
    nowcaster_settings: NowcasterSettings

    @cached_property
    def errors(self) -> ErrorSource:
        return ErrorSource(self.final, self.vintages, self.donors, self.error_settings)

    @cached_property
    def archived(self) -> Floats:
        """The real reports, with final values wherever none was archived."""
        return _filled(self.vintages.as_reported(self.final), self.final).values

    def undrawn(self, kind: str) -> Episodes | None:
        """The histories of a kind that has no artificial errors."""
        if kind != "first-reports":
            return self.final if kind == "final" else None
        is_report = ~np.isnan(self.vintages.as_reported(self.final).values)
        is_report[..., :-UNSETTLED_WEEKS] = False
        values = np.where(is_report, self.archived, self.final.values)
        return replace(self.final, values=values, is_preliminary=is_report)

    def nowcasters(self, rng: np.random.Generator) -> "Nowcasters":
        if self.nowcaster_settings.pairs == "real":
            return self._real_nowcasters
        truth = np.where(self.errors.active[:, None], self.final.values, np.nan)
        pairs = Pairs(self.errors.draw(rng), truth)
        rng.integers(2**31)  # Unused, but without it every later draw, and so the fit, would change.
        return Nowcasters(pairs, self.nowcaster_settings, self.final)

    @cached_property
    def _real_nowcasters(self) -> "Nowcasters":
        """A final value stands in for a missing report as a feature, and is never itself a pair."""
        final = self.donors.episodes(self.final.lookback)
        reported = self.donors.as_reported(final)
        settled = windows(self.donors.settled, final.origins, range(1 - final.lookback, 1))
        pairs = Pairs(_filled(reported, final), np.where(np.isnan(reported.values), np.nan, settled))
        return Nowcasters(pairs, self.nowcaster_settings, self.final)


def _filled(reported: Episodes, final: Episodes) -> Episodes:
    return final.with_values(
        np.where(np.isnan(reported.values + final.values), final.values, reported.values)
    )


@dataclass(frozen=True, eq=False)
class Nowcasters:
    """The nowcasters that one set of pairs gives, each fitted when first needed."""

    pairs: Pairs
    settings: NowcasterSettings
    training: Episodes

    @cached_property
    def whole(self) -> Nowcaster:
        return Nowcaster.fit(self.pairs, self.settings)

    def cross_correct(self, reported: Episodes) -> Floats:
        """Correct each training episode with a nowcaster that had no label on any of its weeks."""
        values = reported.values.copy()
        for group, nowcaster in self._by_group:
            values[group] = nowcaster.correct(reported.where(group)).values
        return values

    @cached_property
    def _by_group(self) -> list[tuple[Bools, Nowcaster]]:
        number = np.arange(len(self.training.origins)) // _GROUP_WEEKS % _GROUPS
        groups = [number == n for n in np.unique(number)]
        pairs = [self.pairs.without_days(self.training.days[group].ravel()) for group in groups]
        return [(g, Nowcaster.fit(p, self.settings)) for g, p in zip(groups, pairs, strict=True)]


class Histories:
    """One member's training inputs. `draw` gives an epoch's."""

    def __init__(self, reporting: Reporting, settings: HistorySettings, rng: np.random.Generator):
        self._reporting, self._settings = reporting, settings
        self.nowcasters = reporting.nowcasters(rng)
        self._undrawn = reporting.undrawn(settings.kind)
        self.typical = self._undrawn or reporting.final
        """The histories that the input scales are taken from."""
        if self.is_corrected:
            draws = [self._report(rng) for _ in range(settings.realisations)]
            self._frozen = np.array([(self.nowcasters.cross_correct(draw), draw.values) for draw in draws])
            self.typical = reporting.final.with_values(self._frozen[0, 0])

    @property
    def is_corrected(self) -> bool:
        return self._settings.kind == "frozen-corrected"

    def draw(self, rng: np.random.Generator) -> Episodes:
        if self._undrawn:
            return self._undrawn
        count = len(self.typical.origins)
        if self.is_corrected:
            uncorrected = (rng.random(count) < self._settings.uncorrected_chance).astype(int)
            values = self._frozen[rng.integers(len(self._frozen), size=count), uncorrected, np.arange(count)]
        else:
            values = self._report(rng).values
        return self.typical.with_values(values)

    def _report(self, rng: np.random.Generator) -> Episodes:
        drawn = self._reporting.errors.draw(rng)
        if not self._settings.real_report_chance:
            return drawn
        real = rng.random((len(drawn.origins), 1, 1, 1)) < self._settings.real_report_chance
        return drawn.with_values(np.where(real, self._reporting.archived, drawn.values))
