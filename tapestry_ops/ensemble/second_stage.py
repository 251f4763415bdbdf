"""The second stage: moving an ensemble's forecast by what its `covariates` have said of its recent errors.

Nothing is stored. The last rounds are replayed from the archive, so a replay and a live run agree.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tapestry_ops.core.arrays import Floats, empty_newest_weeks
from tapestry_ops.core.forecast import Note, left_out
from tapestry_ops.core.quantiles import LEVELS, MEDIAN, as_stated, units_of
from tapestry_ops.core.weeks import HORIZONS, WEEK
from tapestry_ops.ensemble.errors_fit import fit_errors
from tapestry_ops.ensemble.implied import LEADS, WEEKS, imply
from tapestry_ops.prepare.doubt import with_width
from tapestry_ops.prepare.log_scale import cushions, from_logs
from tapestry_ops.snapshot.snapshot import Snapshot

ROUNDS = 12
_FADING = 0.9
_FRESH_WEEKS = 2
"""A covariate must speak of one of this many newest weeks, or of a later one."""
_QUARTILES = np.searchsorted(LEVELS, [0.24, 0.74])
_LEAST_SPREAD = 0.05
_LARGEST_GAP = 2.0


@dataclass(frozen=True, eq=False)
class _Round:
    """A round's first-stage `quantiles[location, signal, horizon, level]`, and what it knew."""

    snapshot: Snapshot
    quantiles: Floats

    @cached_property
    def cushion(self) -> Floats:
        return cushions(self.snapshot.signals, self.snapshot.geography)

    @cached_property
    def logs(self) -> Floats:
        return np.log(self.quantiles + self.cushion[..., None, None])

    @cached_property
    def spread(self) -> Floats:
        """`[location, signal, horizon]`: roughly the standard deviation of `logs`."""
        return np.asarray(np.hypot(np.diff(self.logs[..., _QUARTILES])[..., 0] / 1.35, _LEAST_SPREAD))

    @cached_property
    def reports(self) -> Floats:
        """`[week, location, signal]`, corrected, but with no estimate for a gap."""
        return self.snapshot.observed[-WEEKS:]

    def covariate(self, name: str, source: Snapshot) -> Floats:
        """`[week, location]` of the weeks of `reports`, as `source` knows them."""
        first = self.snapshot.reference_date - WEEKS * WEEK
        return source.known([name], first, self.snapshot.last_week)[name]

    def clues(self, covariate: Floats) -> tuple[Floats, Floats]:
        """How far the covariate lies above the medians, and how far it can be trusted, from 0 to 1.

        Both are `[lead, location, signal, horizon]`. A horizon takes the latest week up to its own.
        """
        implied = imply(covariate, self.reports, self.cushion)
        recent = np.log(self.snapshot.panel.values[-_FRESH_WEEKS:] + self.cushion)
        course = np.concatenate([recent, np.moveaxis(self.logs[..., MEDIAN], -1, 0)])
        gaps = implied.logs[-len(course) :] - course[:, None]
        for week in range(1, len(gaps)):
            gaps[week] = np.where(np.isnan(gaps[week]), gaps[week - 1], gaps[week])
        gaps = np.moveaxis(gaps[_FRESH_WEEKS:], 0, -1)
        trust = self.spread**2 / (self.spread**2 + implied.scatter[..., None])
        trust = np.where(np.isnan(gaps), 0, np.nan_to_num(trust * implied.credit[:, None, :, None]))
        return np.clip(np.nan_to_num(gaps), -_LARGEST_GAP, _LARGEST_GAP) * trust, trust


def adjust(
    names: Sequence[str], quantiles: Floats, snapshot: Snapshot, replay: Callable[[Snapshot], Floats]
) -> tuple[Floats, list[Note]]:
    """Each covariate in turn is fitted to the errors that those before it leave.

    `replay` gives the first stage's quantiles for an earlier snapshot.
    """
    now, notes = _Round(snapshot, quantiles), []
    held = {name: now.covariate(name, snapshot) for name in names}
    for name in [name for name in held if not _is_fresh(held[name])]:
        del held[name]
        why = "no recent value was known by the deadline. Import some; replays need `as_of` or `lag_days`"
        notes.append(left_out(f"the covariate {name}", why))
    if not held or not (past := snapshot.replays(ROUNDS, lambda then: _Round(then, replay(then)))):
        return quantiles, notes + [_note(name, []) for name in held]

    errors, weights = _errors(now, past)
    shift, narrowing = np.zeros(now.spread.shape), np.ones(now.spread.shape)
    for name, covariate in held.items():
        clues, trust = now.clues(covariate)
        then = np.array([each.clues(_as_then(name, each, now))[0] for each in past.values()])
        helped = []
        for signal, horizon in np.ndindex(shift.shape[1:]):
            at = ..., signal, horizon
            fits = [fit_errors(then[:, lead][at], errors[at], weights[at], horizon) for lead in range(LEADS)]
            lead = max(range(LEADS), key=lambda lead: fits[lead].gain * trust[lead][at].any())
            if fits[lead].slope and (trusted := trust[lead][at]).any():
                errors[at] -= fits[lead].slope * then[:, lead][at]
                shift[at] += fits[lead].slope * clues[lead][at]
                share = np.minimum(trusted / trusted[trusted > 0].mean(), 1)
                narrowing[at] *= 1 - (1 - fits[lead].narrowing) * share
                helped.append(snapshot.signals[signal].name)
        notes.append(_note(name, helped))
    return _moved(now, shift, narrowing), notes


def _errors(now: _Round, past: dict[int, _Round]) -> tuple[Floats, Floats]:
    """`[round, location, signal, horizon]`: the medians' log errors by today's reports, and weights."""
    truth = np.log(
        np.pad(now.reports, ((0, len(HORIZONS)), (0, 0), (0, 0)), constant_values=np.nan) + now.cushion
    )
    outcomes = np.array([np.moveaxis(truth[WEEKS - ago :][: len(HORIZONS)], 0, -1) for ago in past])
    errors = outcomes - np.array([each.logs[..., MEDIAN] for each in past.values()])
    # A gross error of reporting must not decide the slope.
    variances = np.array([each.spread for each in past.values()]) ** 2 + errors**2 / 9
    weights = (_FADING ** np.array([*past]))[:, None, None, None] / variances
    return np.nan_to_num(errors), np.nan_to_num(weights)


def _as_then(name: str, earlier: _Round, now: _Round) -> Floats:
    """The covariate as that round knew it or, if it came later, as known now but as late as it is now."""
    if _is_fresh(known := earlier.covariate(name, earlier.snapshot)):
        return known
    known = earlier.covariate(name, now.snapshot)
    known[WEEKS - empty_newest_weeks(now.covariate(name, now.snapshot)) :] = np.nan
    return known


def _is_fresh(covariate: Floats) -> bool:
    return not np.isnan(covariate[-_FRESH_WEEKS - 1 :]).all()


def _moved(now: _Round, shift: Floats, narrowing: Floats) -> Floats:
    signals, units = now.snapshot.signals, units_of(now.snapshot.signals)
    median = now.logs[..., MEDIAN, None]
    moved = from_logs(median + shift[..., None] + (now.logs - median) * narrowing[..., None], now.cushion)
    moved = as_stated(with_width(as_stated(moved, signals) / units, LEVELS) * units, signals)
    return np.where(((shift == 0) & (narrowing == 1))[..., None], now.quantiles, moved)


def _note(name: str, helped: Sequence[str]) -> Note:
    if helped:
        return Note(
            "model", f"the covariate {name} moved the forecasts of {' and '.join(dict.fromkeys(helped))}"
        )
    return Note(
        "model", f"the covariate {name} moved nothing: it did not account for the last rounds' errors"
    )
