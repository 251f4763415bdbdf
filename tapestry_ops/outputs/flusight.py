"""The targets that FluSight derives from admissions: rate change, peak size and peak week."""

from collections.abc import Iterator, Sequence

import numpy as np

from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.choices import Output
from tapestry_ops.core.forecast import Note, left_out
from tapestry_ops.core.quantiles import LEVELS
from tapestry_ops.core.weeks import HORIZONS, WEEK, season_of
from tapestry_ops.hub.config import HubConfig
from tapestry_ops.outputs import peaks, rate_change
from tapestry_ops.outputs.outlook import Outlook
from tapestry_ops.outputs.rows import Layout, Part
from tapestry_ops.prepare.doubt import with_width


def rate_change_parts(outlook: Outlook, config: HubConfig, outputs: Sequence[Output]) -> Iterator[Part]:
    if "rate-change" not in outputs:
        return
    layout = Layout.of(outlook, config, rate_change.TARGET)
    if layout is None or season_of(outlook.snapshot.reference_date) < rate_change.FIRST_SEASON:
        yield left_out("rate-change", "the hub did not take it in this round, or defined it otherwise")
        return
    chances = rate_change.probabilities(outlook.reported[:, -1], outlook.paths, outlook.populations)
    yield from layout.weekly("pmf", chances, HORIZONS, rate_change.CATEGORIES)


def peak_parts(outlook: Outlook, config: HubConfig, outputs: Sequence[Output]) -> Iterator[Part]:
    if not (wanted := ", ".join(output for output in outputs if output in ("peak-size", "peak-week"))):
        return
    day = outlook.snapshot.reference_date
    weeks = peaks.configured_weeks(config, day)
    if not weeks:
        yield left_out(wanted, "the hub lists no peak weeks for this round's season")
        return
    if outlook.curves is None:
        yield left_out(wanted, "the archive has no earlier season of admissions")
        return
    if np.isnan(outlook.snapshot.precedents.flu_visits).all():
        yield Note("data", "peaks follow earlier admissions alone: the archive has no FluView history")
    season = outlook.draws_of(weeks, outlook.curves)
    for output, target in (("peak-size", peaks.SIZE_TARGET), ("peak-week", peaks.WEEK_TARGET)):
        if output not in outputs:
            continue
        if (layout := Layout.of(outlook, config, target)) is None:
            yield left_out(output, "the hub does not list this round for it")
        elif output == "peak-size":
            within = [day + horizon * WEEK in weeks for horizon in (-1, *HORIZONS)]
            sizes = np.maximum(peaks.size_quantiles(season), _highest_weekly(outlook, within))
            sizes = np.minimum(with_width(sizes, LEVELS), outlook.caps[:, None])
            yield layout.seasonal("quantile", sizes, LEVELS.tolist())
        else:
            chances = peaks.week_probabilities(season, np.random.default_rng(3))
            yield layout.seasonal("pmf", chances, [str(week) for week in weeks])


def _highest_weekly(outlook: Outlook, within: Sequence[bool]) -> Floats:
    """The peak's quantiles are read from draws, and could fall a hair below a week's by interpolation."""
    weekly = np.concatenate([outlook.newest_quantiles[:, None], outlook.quantiles], axis=1)
    return np.asarray(weekly[:, within].max(axis=1, initial=0))
