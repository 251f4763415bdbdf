"""The steps of screening, in order, from the grossest faults to the finest."""

from collections.abc import Sequence

import numpy as np

from tapestry_ops.core.arrays import Bools, Floats
from tapestry_ops.core.geography import Geography
from tapestry_ops.core.locations import UNITED_STATES
from tapestry_ops.core.panel import Panel
from tapestry_ops.core.series import Series
from tapestry_ops.prepare.corrections import Corrections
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
from tapestry_ops.prepare.screening.worksheet import Worksheet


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
    sheet = Worksheet(panel, signals or signals_in(panel), geography, fill_late)
    set_aside_absent(sheet, corrections)
    _judge_all_places(sheet)
    typical = _judge_each_place(sheet)
    if coverage is not None:
        typical = _top_up(sheet, coverage, typical)
    fill_gaps(sheet, typical)
    _adjust_total(sheet)
    # The total is judged last: once its parts are repaired, it is usually right.
    if _set_aside_suspects(sheet, typical, ~sheet.is_part):
        fill_gaps(sheet, typical)
    return findings(sheet)


def fill_absent(
    panel: Panel,
    corrections: Corrections | None = None,
    geography: Geography = UNITED_STATES,
    signals: Sequence[Series] = (),
    fill_late: bool = True,
) -> Screened:
    """What a forecast needs even without screening: corrections, and estimates for false zeros and gaps."""
    sheet = Worksheet(panel, signals or signals_in(panel), geography, fill_late)
    set_aside_absent(sheet, corrections)
    fill_gaps(sheet, sheet.typical())
    _adjust_total(sheet)
    return findings(sheet)


def _judge_all_places(sheet: Worksheet) -> None:
    kept = sheet.trusted[:, ~sheet.is_part].any(1) | (sheet.trusted.mean(1) > 0.5)
    broken, sheet.common_doubt = common_breaks(sheet.used, sheet.voters, kept)
    sheet.set_aside(broken[:, None], "break")


def _judge_each_place(sheet: Worksheet) -> Floats:
    """Returns the typical levels of what is left."""
    level, typical = to_level(sheet.used), rough_levels(sheet.used, sheet.voters)
    sheet.slack[..., ~sheet.is_count] = slack_for_noise(
        level[..., ~sheet.is_count], typical[..., ~sheet.is_count]
    )
    exempt = sheet.trusted | ~sheet.is_part[:, None]
    wrong, doubted = find_runs(level, typical, sheet.slack, exempt, sheet.is_count)
    faded, drift = parted(np.where(wrong == 0, level, np.nan), typical, sheet.slack[-1])
    sheet.set_aside((wrong < 0) | (faded & ~exempt[-1]), "partial")
    sheet.set_aside(wrong > 0, "spike")
    typical = sheet.typical()
    _set_aside_suspects(sheet, typical, sheet.is_part)
    together = stranded(to_level(sheet.used), typical, sheet.slack[-1]) * ~exempt[-1]
    sheet.doubted = np.select([doubted != 0, drift != 0], [doubted, drift], together)
    return typical


def _set_aside_suspects(sheet: Worksheet, typical: Floats, places: Bools) -> bool:
    if not places.any():
        return False
    partial, spike = np.zeros((2, *sheet.used.shape), bool)
    level, slack = to_level(sheet.used[:, places]), sheet.slack[-1, places]
    partial[-1, places], spike[-1, places] = find_suspects(level, typical[:, places], slack)
    sheet.set_aside(partial, "partial")
    sheet.set_aside(spike, "spike")
    return bool((partial | spike).any())


def _top_up(sheet: Worksheet, coverage: Panel, typical: Floats) -> Floats:
    """Scale up counts for the hospitals that did not report, but no higher than was expected."""
    panel, share = sheet.panel, np.full(sheet.used.shape, np.nan)
    for column, signal in enumerate(sheet.signals):
        if signal.is_count and signal.name in coverage.series:
            values = coverage.between(panel.first_week, panel.last_week)[signal.name]
            at = np.array(
                [coverage.locations.index(c) if c in coverage.locations else -1 for c in panel.locations]
            )
            share[..., column] = reporting_share(np.where(at >= 0, values[:, at], np.nan))
    low = ~np.isnan(share) & (sheet.kinds == "") & sheet.is_part[:, None]
    if not low.any():
        return typical
    others = np.where(low, np.nan, sheet.used)
    typical = sheet.typical(others)
    expected = estimate(others, typical)
    raised = np.minimum(np.divide(sheet.used, share, out=expected.copy(), where=share > 0), expected).round()
    low &= raised > sheet.used
    sheet.used[low], sheet.kinds[low] = raised[low], "coverage"
    return typical


def _adjust_total(sheet: Worksheet) -> None:
    if sheet.total is None or not sheet.is_part.any():
        return
    for column, signal in enumerate(sheet.signals):
        reported, used = (each[:, sheet.is_part, column] for each in (sheet.reported, sheet.used))
        total, kinds = sheet.used[:, sheet.total, column], sheet.kinds[:, sheet.total, column]
        stated = sheet.reported[:, sheet.total, column]
        weights = None if signal.is_count else sheet.weights()[sheet.is_part]
        new, wrong = follow_parts(stated, reported, used, weights)
        moved = (kinds == "") & (np.abs(new - total) > 0)
        total[moved], kinds[moved] = new[moved], np.where(wrong, "mismatch", "total")[moved]
