"""The steps of screening, in order, from the grossest faults to the finest."""

from collections.abc import Sequence

import numpy as np

from tapestry_ops.core.arrays import Bools, Floats
from tapestry_ops.core.geography import Geography
from tapestry_ops.core.locations import UNITED_STATES
from tapestry_ops.core.panel import Panel
from tapestry_ops.core.series import Series
from tapestry_ops.prepare.corrections import Corrections
from tapestry_ops.prepare.screening.cells import Cells
from tapestry_ops.prepare.screening.estimates import estimate, rough_levels, to_level
from tapestry_ops.prepare.screening.findings import findings
from tapestry_ops.prepare.screening.gaps import fill_gaps, set_aside_absent
from tapestry_ops.prepare.screening.nationwide import common_breaks
from tapestry_ops.prepare.screening.runs import find_runs
from tapestry_ops.prepare.screening.screened import Screened, signals_in
from tapestry_ops.prepare.screening.suspects import (
    find_suspects,
    parted,
    reporting_share,
    slack_for_noise,
    stranded,
)
from tapestry_ops.prepare.screening.totals import follow_parts


def screen(
    panel: Panel,
    coverage: Panel | None = None,
    corrections: Corrections | None = None,
    geography: Geography = UNITED_STATES,
    signals: Sequence[Series] = (),
    fill_late: bool = True,
) -> Screened:
    """Replace wrong values and gaps with estimates, and say which doubts remain.

    `panel` is an as-of view of about 60 weeks, and `coverage` the share of hospitals reporting. `signals`
    are the series to screen, all of one disease: by default the built-in ones. Others pass through.
    Without `fill_late`, a count that is one week behind the other signal is left missing, as a share is.
    """
    cells = Cells(panel, signals or signals_in(panel), geography, fill_late)
    set_aside_absent(cells, corrections)
    _judge_all_places(cells)
    typical = _judge_each_place(cells)
    if coverage is not None:
        typical = _top_up(cells, coverage, typical)
    fill_gaps(cells, typical)
    _adjust_total(cells)
    # The total is judged last: once its parts are repaired, it is usually right.
    if _set_aside_suspects(cells, typical, ~cells.is_part):
        fill_gaps(cells, typical)
    return findings(cells)


def fill_absent(
    panel: Panel,
    corrections: Corrections | None = None,
    geography: Geography = UNITED_STATES,
    signals: Sequence[Series] = (),
    fill_late: bool = True,
) -> Screened:
    """What a forecast needs even without screening: corrections, and estimates for false zeros and gaps."""
    cells = Cells(panel, signals or signals_in(panel), geography, fill_late)
    set_aside_absent(cells, corrections)
    fill_gaps(cells, cells.typical())
    _adjust_total(cells)
    return findings(cells)


def _judge_all_places(cells: Cells) -> None:
    kept = cells.trusted[:, ~cells.is_part].any(1) | (cells.trusted.mean(1) > 0.5)
    broken, cells.common_doubt = common_breaks(cells.used, cells.voters, kept)
    cells.set_aside(broken[:, None], "break")


def _judge_each_place(cells: Cells) -> Floats:
    """Returns the typical levels of what is left."""
    level, typical = to_level(cells.used), rough_levels(cells.used, cells.voters)
    cells.slack[..., ~cells.is_count] = slack_for_noise(
        level[..., ~cells.is_count], typical[..., ~cells.is_count]
    )
    exempt = cells.trusted | ~cells.is_part[:, None]
    wrong, doubted = find_runs(level, typical, cells.slack, exempt, cells.is_count)
    faded, drift = parted(np.where(wrong == 0, level, np.nan), typical, cells.slack[-1])
    cells.set_aside((wrong < 0) | (faded & ~exempt[-1]), "partial")
    cells.set_aside(wrong > 0, "spike")
    typical = cells.typical()
    _set_aside_suspects(cells, typical, cells.is_part)
    together = stranded(to_level(cells.used), typical, cells.slack[-1]) * ~exempt[-1]
    cells.doubted = np.select([doubted != 0, drift != 0], [doubted, drift], together)
    return typical


def _set_aside_suspects(cells: Cells, typical: Floats, places: Bools) -> bool:
    if not places.any():
        return False
    partial, spike = np.zeros((2, *cells.used.shape), bool)
    level, slack = to_level(cells.used[:, places]), cells.slack[-1, places]
    partial[-1, places], spike[-1, places] = find_suspects(level, typical[:, places], slack)
    cells.set_aside(partial, "partial")
    cells.set_aside(spike, "spike")
    return bool((partial | spike).any())


def _top_up(cells: Cells, coverage: Panel, typical: Floats) -> Floats:
    """Scale up counts for the hospitals that did not report, but no higher than was expected."""
    panel, share = cells.panel, np.full(cells.used.shape, np.nan)
    for column, signal in enumerate(cells.signals):
        if signal.is_count and signal.name in coverage.series:
            values = coverage.between(panel.first_week, panel.last_week)[signal.name]
            at = np.array(
                [coverage.locations.index(c) if c in coverage.locations else -1 for c in panel.locations]
            )
            share[..., column] = reporting_share(np.where(at >= 0, values[:, at], np.nan))
    low = ~np.isnan(share) & (cells.kinds == "") & cells.is_part[:, None]
    if not low.any():
        return typical
    others = np.where(low, np.nan, cells.used)
    typical = cells.typical(others)
    expected = estimate(others, typical)
    raised = np.minimum(np.divide(cells.used, share, out=expected.copy(), where=share > 0), expected).round()
    low &= raised > cells.used
    cells.used[low], cells.kinds[low] = raised[low], "coverage"
    return typical


def _adjust_total(cells: Cells) -> None:
    if cells.total is None or not cells.is_part.any():
        return
    for column, signal in enumerate(cells.signals):
        reported, used = (each[:, cells.is_part, column] for each in (cells.reported, cells.used))
        total, kinds = cells.used[:, cells.total, column], cells.kinds[:, cells.total, column]
        stated = cells.reported[:, cells.total, column]
        weights = None if signal.is_count else cells.weights()[cells.is_part]
        new, wrong = follow_parts(stated, reported, used, weights)
        moved = (kinds == "") & (np.abs(new - total) > 0)
        total[moved], kinds[moved] = new[moved], np.where(wrong, "mismatch", "total")[moved]
