"""Draws of what the weeks already reported will finally be. Values are in the signal's units.

The work is done on a fourth-root scale, on which a revision is about as large in Vermont as in the nation.
"""

import numpy as np

from tapestry_ops.core.arrays import Floats, observed_mean, observed_median

_OFFSET = 5
_FEWEST_REVISIONS = 100
_PRIOR_ROUNDS = 10
"""How many rounds of the average location's revisions are added to a location's own."""
_MISSING_SHARE = 0.7
_UNKNOWN_SHARE = 0.25
"""The variance of a week with no report, and of one with no revisions to go by, as shares of horizon 0's."""


def past_revisions(then: Floats, now: Floats, reported: Floats, nowcast: Floats) -> Floats | None:
    """`[round, location, week]`, less what the nowcast has already added. None if too few are on record.

    `reported` and `nowcast` are this round's `[location, week]`. A nowcaster that was fitted on few
    revisions adds little or nothing, and then the rest of the median revision stays in.
    """
    revisions = _root(now) - _root(then)
    whole = ~np.isnan(revisions.sum(axis=-1))
    if whole.sum() < _FEWEST_REVISIONS:
        return None
    added = np.fmin(np.median(revisions[whole], axis=0), observed_median(_root(nowcast) - _root(reported), 0))
    return np.where(whole[..., None], revisions - added, np.nan)


def draw_reported(
    nowcast: Floats, revisions: Floats | None, widening: Floats, following: Floats, rng: np.random.Generator
) -> Floats:
    """`[location, week, draw]` about `nowcast[location, week]`.

    `following[location, draw]` is the forecast of the next week. It bridges weeks that have no report, and
    sizes the doubt about them and about the estimates that made screening set `widening[location]`.
    """
    ahead = _root(following)
    centre = _bridged(np.column_stack([_root(nowcast), np.median(ahead, axis=-1)]))[:, :-1]
    shares = np.where(np.isnan(nowcast), _MISSING_SHARE, 0)
    shares[:, -1] = np.maximum(shares[:, -1], 1 - widening**-2.0)
    if revisions is None:
        shares[:, -1] = np.maximum(shares[:, -1], _UNKNOWN_SHARE)
    weeks, draws = nowcast.shape[1], ahead.shape[-1]
    noise = rng.standard_normal((weeks, draws))
    errors = (np.sqrt(shares) * ahead.std(axis=-1, keepdims=True))[..., None] * noise
    if revisions is not None:
        errors += _resampled(revisions, weeks, draws, rng)
    return _from_root(centre[..., None] + _paired(errors, ahead, rng))


def _root(values: Floats) -> Floats:
    return np.asarray((values + _OFFSET) ** 0.25)


def _from_root(roots: Floats) -> Floats:
    return np.asarray(np.maximum(np.square(np.square(np.maximum(roots, 0))) - _OFFSET, 0))


def _bridged(values: Floats) -> Floats:
    weeks = np.arange(values.shape[1])
    return np.array([np.interp(weeks, weeks[~np.isnan(row)], row[~np.isnan(row)]) for row in values])


def _resampled(revisions: Floats, weeks: int, draws: int, rng: np.random.Generator) -> Floats:
    """Each draw is one real report's revisions of all its weeks, resized to the location's own record.

    Weeks older than the record are revised like its oldest.
    """
    sizes = np.abs(revisions[..., -1])
    sizes = np.minimum(sizes, np.nanquantile(sizes, 0.98))
    seen = ~np.isnan(sizes)
    usual = max(float(np.nanmean(sizes)), 1e-9)
    rounds = seen.sum(axis=0)
    scales = (observed_mean(sizes, 0, empty=0) * rounds + usual * _PRIOR_ROUNDS) / (rounds + _PRIOR_ROUNDS)
    shapes = (revisions / scales[:, None])[seen]
    ages = np.maximum(np.arange(-weeks, 0), -shapes.shape[1])
    return np.asarray(scales[:, None, None] * shapes[rng.integers(len(shapes), size=draws)][:, ages].T)


def _paired(errors: Floats, ahead: Floats, rng: np.random.Generator) -> Floats:
    """Reorder the draws so that upward revisions go with high paths.

    The next week's error is this week's plus one in growth, so their correlation is their spreads' ratio.
    """
    spread = np.maximum(ahead.std(axis=-1, keepdims=True), 1e-9)
    correlation = np.minimum(errors[:, -1].std(axis=-1, keepdims=True) / spread, 1)
    scores = correlation * ahead / spread + np.sqrt(1 - correlation**2) * rng.standard_normal(ahead.shape[-1])
    order = np.empty(ahead.shape, int)
    ascending = np.argsort(errors[:, -1], axis=-1, kind="stable")
    np.put_along_axis(order, np.argsort(scores, axis=-1, kind="stable"), ascending, axis=-1)
    return np.take_along_axis(errors, order[:, None], axis=-1)
