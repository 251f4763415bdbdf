"""What a fit and a forecast may see under each protocol. Nothing else reads the archive for a model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from typing import Literal

import numpy as np

from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.locations import US
from tapestry_ops.core.panel import Panel
from tapestry_ops.core.signals import ILI, POSITIVITY, SIGNALS, Covariate, signals_of
from tapestry_ops.core.weeks import (
    EASTERN,
    WEEK,
    deadline_on,
    season_of,
    season_start,
    usual_deadline,
)
from tapestry_ops.data.archive import Archive
from tapestry_ops.data.release import ReleaseInfo
from tapestry_ops.ensemble.spec import Ensemble
from tapestry_ops.members.neural.data import TrainingData
from tapestry_ops.members.neural.reporting.vintages import REPORTED_WEEKS, Vintages
from tapestry_ops.members.neural.settings import Recipe
from tapestry_ops.prepare.chain_ladder import AGES, ROUNDS, expected_revisions
from tapestry_ops.prepare.precedents import Precedents
from tapestry_ops.prepare.screening import drop_false_zeros

Protocol = Literal["prospective", "published"]

CONTEXT_WEEKS = 60
_SETTLES_AFTER = timedelta(days=88)
_FIRST_ILI_WEEK = date(2010, 10, 9)


@dataclass(frozen=True)
class Fit:
    """Which data a bundle is fitted on. Rounds with equal fits share a bundle."""

    protocol: Protocol
    cutoff: datetime
    last_week: date
    held_out: int | None = None


@dataclass(frozen=True, eq=False)
class RoundData:
    """The `CONTEXT_WEEKS` up to the Saturday before the reference date: signals, then covariates."""

    panel: Panel
    coverage: Panel
    stand_in_cells: int
    """Of the newest 12 weeks: ED stand-ins under `prospective`, and final-value fills under `published`."""
    releases: tuple[ReleaseInfo, ...]
    """The newest release of each series and source."""
    precedents: Precedents
    revisions: Floats | None
    """Those that the chain ladder expects, if the ensemble uses it."""

    @property
    def newest_weeks(self) -> dict[str, date | None]:
        """For each signal, the newest week that at least half of the locations report."""
        weeks, names = np.array(self.panel.weeks), [name for name in self.panel.series if name in SIGNALS]
        return {
            name: max(weeks[np.isnan(self.panel[name]).mean(axis=1) <= 0.5], default=None) for name in names
        }


class Evidence:
    def __init__(self, archive: Archive, ensemble: Ensemble, deadlines: Mapping[date, datetime]):
        """`deadlines` holds those of the hub's rounds, by reference date. Other weeks get the usual one."""
        self.ensemble, self._deadlines = ensemble, deadlines
        self._admissions, self._ed = (signal.name for signal in signals_of(ensemble.disease))
        self.history = archive.history([self._admissions, self._ed, *ensemble.covariates])
        self._archive = archive
        self._first_week = season_start(ensemble.first_season)
        self._vintages: dict[Fit, Vintages] = {}

    def deadline(self, reference_date: date) -> datetime:
        return self._deadlines.get(reference_date) or usual_deadline(reference_date)

    def fit_for(self, reference_date: date, protocol: Protocol) -> Fit:
        deadline = self.deadline(reference_date)
        if protocol == "published":
            releases = self.history.releases(self._admissions)
            if releases:
                newest = max(release.last_week for release in releases)
                return Fit(protocol, releases[-1].published, newest, season_of(reference_date))
        year = deadline.year - (deadline < deadline_on(date(deadline.year, 9, 30)))
        last_week = season_start(year) - WEEK
        releases = self.history.releases(self._admissions, until=deadline)
        first = next((release for release in releases if release.first_week < last_week - 26 * WEEK), None)
        if first is None:
            raise TapestryError(
                f"By {deadline:%Y-%m-%d} the archive holds no completed season of {self._admissions} to "
                "train on. Run `tapestry-ops fetch`, add earlier weeks with `tapestry-ops import`, or take "
                "a later date."
            )
        return Fit(protocol, max(deadline_on(date(year, 9, 30)), first.published), last_week)

    def training_data(self, fit: Fit, recipe: Recipe, populations: Mapping[str, float]) -> TrainingData:
        """With those of the recipe's covariates that the training weeks hold."""
        everything = self._everything(fit)
        seasons = np.array([season_of(week) for week in everything.final.weeks])
        training = everything.keep(seasons != fit.held_out)
        covariates = [name for name in recipe.inputs.covariates if not np.isnan(training.final[name]).all()]
        completed = [s for s in training.seasons if season_start(s) + 39 * WEEK <= fit.last_week]
        if not completed:
            raise TapestryError(
                "The archive holds no other season to train on. Add one with `tapestry-ops import`."
            )
        lends = seasons == completed[-1]
        if fit.protocol == "published" and recipe.errors.published_donor_season:
            lends = seasons == recipe.errors.published_donor_season
        return TrainingData(
            training.with_covariates(covariates),
            everything.keep(lends).with_covariates(covariates),
            np.array([populations[code] for code in self.ensemble.locations], dtype=np.float32),
            self._fluview(recipe) if recipe.needs_fluview else None,
        )

    def training_releases(self, fit: Fit) -> tuple[ReleaseInfo, ...]:
        return _newest([r for name in (self._admissions, self._ed) for r in self._known(name, fit.cutoff)])

    def round_data(self, reference_date: date, protocol: Protocol, now: datetime | None = None) -> RoundData:
        """As known at the deadline, or at `now` if that is earlier."""
        instant = min(
            self.deadline(reference_date), self._in_hand(now) if now else self.deadline(reference_date)
        )
        span = reference_date - CONTEXT_WEEKS * WEEK, reference_date - WEEK, self.ensemble.locations
        known = self.history.as_of(instant, *span)
        values = known.values.copy()
        if protocol == "published":
            values = np.where(np.isnan(values), self.history.as_of(None, *span).values, values)
        elif (first := self._first_ed()) and first.published > self.deadline(reference_date):
            values[:-1, :, 1] = self.history.as_of(first.published, *span)[self._ed][:-1]
        filled = int((np.isnan(known.values) & ~np.isnan(values))[-12:, :, :2].sum())
        panel = self._with_kinsa(known.with_values(values))
        releases = _newest(self.history.releases(until=instant))
        precedents = Precedents(self._archive, self.history, panel.locations, reference_date, instant)
        revisions = self._expected_revisions(reference_date, instant) if self.ensemble.chain_ladder else None
        return RoundData(
            panel, self.history.coverage_as_of(instant, *span), filled, releases, precedents, revisions
        )

    def _expected_revisions(self, reference_date: date, instant: datetime) -> Floats:
        def newest_weeks(day: date) -> Panel:
            span = day - (AGES + 1) * WEEK, day - WEEK, self.ensemble.locations
            return self.history.as_of(min(self.deadline(day), instant), *span).select(
                [self._admissions, self._ed]
            )

        return expected_revisions(
            [newest_weeks(reference_date - ago * WEEK) for ago in range(ROUNDS, -1, -1)]
        )

    def _in_hand(self, now: datetime) -> datetime:
        """A release dated only by its day is stamped 23:00. On that day, it is usable once we have it."""
        tonight = deadline_on(now.astimezone(EASTERN).date())
        return max(now, tonight) if any(r.published == tonight for r in self.history.releases()) else now

    def _everything(self, fit: Fit) -> Vintages:
        if fit not in self._vintages:
            self._vintages[fit] = self._read_vintages(fit)
        return self._vintages[fit]

    def _read_vintages(self, fit: Fit) -> Vintages:
        locations, signals = self.ensemble.locations, (self._admissions, self._ed)
        clean: Callable[[Panel], Panel] = drop_false_zeros if fit.protocol == "prospective" else lambda p: p

        def known(instant: datetime, first: date, last: date) -> Panel:
            return self.history.as_of(min(instant, fit.cutoff), first, last, locations).select(signals)

        # Covariates have no release dates to go by, so they come from the newest release.
        final = self._with_kinsa(self.history.as_of(None, self._first_week, fit.last_week, locations))
        if fit.protocol == "prospective":
            for name in signals:
                instant = max([fit.cutoff, *(release.published for release in self._known(name, fit.cutoff))])
                final[name][:] = self.history.as_of(instant, final.first_week, fit.last_week, locations)[name]
        weeks = final.weeks
        reports = [
            known(self.deadline(week + WEEK), week - (REPORTED_WEEKS - 1) * WEEK, week) for week in weeks
        ]
        settled = np.full_like(final.select(signals).values, np.nan)
        for row, week in enumerate(weeks):
            if week + _SETTLES_AFTER <= fit.last_week:
                settled[row] = known(deadline_on(week + _SETTLES_AFTER), week, week).values[0]
        stacked = np.array([np.moveaxis(clean(report).values, 0, -1) for report in reports], dtype=np.float32)
        return Vintages(clean(final), stacked, clean(replace(final, series=signals, values=settled)))

    def _first_ed(self) -> ReleaseInfo | None:
        return self.history.first_complete(self._ed)

    def _known(self, series: str, cutoff: datetime) -> list[ReleaseInfo]:
        """The releases that a fit may use. ED's first complete one counts whenever it came: the stand-in."""
        first = self._first_ed() if series == self._ed else None
        return self.history.releases(series, until=max(cutoff, first.published) if first else cutoff)

    def _with_kinsa(self, panel: Panel) -> Panel:
        """Kinsa is national, never revised and known a day later, so any release serves every location."""
        name: Covariate = "kinsa"
        if name in panel.series:
            panel[name][:] = self.history.as_of(None, panel.first_week, panel.last_week, [US])[name]
        return panel

    def _fluview(self, recipe: Recipe) -> Panel:
        span = _FIRST_ILI_WEEK, self._first_week - 2 * WEEK, self.ensemble.locations
        series = [ILI, POSITIVITY] if recipe.training.old_seasons else [ILI]
        panel = self._archive.history(series).as_of(None, *span)
        if np.isnan(panel.values).all():
            raise TapestryError(
                f"{self.ensemble.name} trains on FluView from before {self._first_week}, and the archive "
                "has none. Run `tapestry-ops fetch`; offline, set TAPESTRY_FLUVIEW to a folder of its files."
            )
        return panel


def _newest(releases: list[ReleaseInfo]) -> tuple[ReleaseInfo, ...]:
    return tuple({(release.series, release.source): release for release in releases}.values())
