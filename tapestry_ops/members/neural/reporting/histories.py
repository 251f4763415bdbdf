"""The inputs that a member trains on: final histories made to look as they would on a Wednesday."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tapestry_ops.core.arrays import Bools, Floats
from tapestry_ops.members.neural.reporting.episodes import Episodes, windows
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
        reported = self.vintages.as_reported(self.final).values
        return np.where(np.isnan(reported) | np.isnan(self.final.values), self.final.values, reported)

    def nowcasters(self, rng: np.random.Generator) -> "Nowcasters":
        if self.nowcaster_settings.pairs == "real":
            return self._real_nowcasters
        truth = np.where(self.errors.active[:, None], self.final.values, np.nan)
        pairs = Pairs(self.errors.draw(rng), truth)
        return Nowcasters(pairs, self.nowcaster_settings, self.final, int(rng.integers(2**31)))

    @cached_property
    def _real_nowcasters(self) -> "Nowcasters":
        reported = self.donors.as_reported(self.donors.episodes(self.final.lookback))
        truth = windows(self.donors.settled, reported.origins, range(1 - reported.lookback, 1))
        return Nowcasters(Pairs(reported, truth), self.nowcaster_settings, self.final, seed=0)


@dataclass(frozen=True, eq=False)
class Nowcasters:
    """The nowcasters that one set of pairs gives, each fitted when first needed."""

    pairs: Pairs
    settings: NowcasterSettings
    training: Episodes
    seed: int

    @cached_property
    def whole(self) -> Nowcaster:
        return Nowcaster.fit(self.pairs, self.settings, self.seed)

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
        return [(g, Nowcaster.fit(p, self.settings, self.seed)) for g, p in zip(groups, pairs, strict=True)]


class Histories:
    """One member's training inputs. `draw` gives an epoch's."""

    def __init__(self, reporting: Reporting, settings: HistorySettings, rng: np.random.Generator):
        self._reporting, self._settings = reporting, settings
        self.nowcasters = reporting.nowcasters(rng)
        self.typical = reporting.final
        """The histories that the input scales are taken from."""
        if self.is_corrected:
            draws = [self._report(rng) for _ in range(settings.realisations)]
            self._frozen = np.array([(self.nowcasters.cross_correct(draw), draw.values) for draw in draws])
            self.typical = reporting.final.with_values(self._frozen[0, 0])

    @property
    def is_corrected(self) -> bool:
        return self._settings.kind == "frozen-corrected"

    def draw(self, rng: np.random.Generator) -> Episodes:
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
