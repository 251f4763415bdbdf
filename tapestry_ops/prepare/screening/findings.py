"""Turning screened cells into the panel, the flags and the doubt that a forecast has to carry."""

from collections.abc import Iterator

import numpy as np

from tapestry_ops.core.arrays import Bools, Floats, Ints, last_true
from tapestry_ops.core.weeks import WEEK
from tapestry_ops.prepare.screening.estimates import to_level, to_units
from tapestry_ops.prepare.screening.flags import BY_USER, Flag, FlagKind, make_flag
from tapestry_ops.prepare.screening.screened import Screened
from tapestry_ops.prepare.screening.suspects import NEWEST
from tapestry_ops.prepare.screening.worksheet import Worksheet

_VARIANCE_PER_WEEK = 0.7
"""What each estimated week adds to a forecast's variance, as a share of the usual."""
_RIVAL_CHANCE = 0.2
"""About one repair in five proves wrong."""
_POSSIBLE = np.log([1 / 6, 1 / 2.5, 6, 10])
"""A replaced report may be real between the inner two ratios to its estimate, and not beyond the outer."""
_JUDGED = ("partial", "spike", "break", "mismatch")
_FAR_OUT = np.log(5)
_SEASON_WEEKS = 35
_TRIFLE = 25
"""In units. Two readings that are closer need no doubt."""


def findings(sheet: Worksheet) -> Screened:
    values = sheet.panel.values.copy()
    changed = (sheet.kinds != "") & (sheet.used != sheet.reported)
    for column, signal in enumerate(sheet.signals):
        at = changed[..., column]
        values[at, sheet.panel.series.index(signal.name)] = (sheet.used[at, column] * signal.unit).round(8)

    # A signal that is a week late is judged by its last released week.
    newest = len(sheet.used) - 1 - (np.isnan(sheet.used[-1]).all(0) & (len(sheet.used) > 1))
    at_newest = newest, np.arange(len(sheet.is_part))[:, None], np.arange(len(newest))
    reported, used, kinds = sheet.reported[at_newest], sheet.used[at_newest], sheet.kinds[at_newest]
    stands = (kinds == "") & ~np.isnan(used)
    error = np.where(stands, np.where(sheet.common_doubt != 0, sheet.common_doubt, sheet.doubted), 0)
    rival = np.where(error != 0, to_units(to_level(used) - error), reported)
    error[np.abs(rival - used) < _TRIFLE] = 0
    possible = np.interp(to_level(reported) - to_level(used), _POSSIBLE, [0, 1, 1, 0])
    chance = np.nan_to_num(np.where(np.isin(kinds, _JUDGED), possible, error != 0) + 0 * used)
    ratio = np.where(chance > 0, (rival + 1) / (used + 1), 1)
    flags = (*_changes(sheet), *_doubts(sheet, newest, (chance > 0) & stands, rival))
    panel = sheet.panel.with_values(values)
    return Screened(panel, flags, _widening(sheet), ratio, _RIVAL_CHANCE * chance, sheet.signals)


def _changes(sheet: Worksheet) -> Iterator[Flag]:
    """A flag for each correction, each run of recent changes, and each replaced report of this season."""
    kinds, age = sheet.kinds, np.arange(len(sheet.kinds))[::-1, None, None]
    goes_on = np.concatenate([kinds[:-1] == kinds[1:], np.zeros_like(sheet.trusted[:1])])
    lengths = (len(kinds) - 1 - age) - last_true(~np.roll(goes_on, 1, 0)) + 1
    is_shown = ~goes_on & (age < _SEASON_WEEKS) & (kinds != "")
    # A signal that few places ever report, such as one city's own, is not missed in the others.
    is_shown &= (kinds != "absent") | ((kinds == "absent").any(0).mean(0) <= 0.5)
    marked = np.argwhere(is_shown | np.isin(kinds, BY_USER))
    everywhere: set[tuple[str, int]] = set()
    for week, place, column in marked[::-1].tolist():
        cell = (week, place, column)
        kind = kinds[week, place, column].item()
        weeks_old = len(kinds) - 1 - week
        if kind in BY_USER:
            yield _flag(sheet, cell, kind, 1, kind == "set" and _is_far_out(sheet, cell))
        elif weeks_old >= NEWEST and kind not in _JUDGED:
            continue
        elif kind not in ("late", "break"):
            yield _flag(sheet, cell, kind, lengths[cell], _needs_look(sheet, cell, lengths[cell]))
        elif (kind, column) not in everywhere:
            everywhere.add((kind, column))
            cell = week, place if sheet.total is None else sheet.total, column
            yield _flag(sheet, cell, kind, lengths[week, place, column], kind == "break")


def _needs_look(sheet: Worksheet, cell: tuple[int, int, int], weeks: int) -> bool:
    """A report that was replaced just now, or would have been the peak. Not a feed long known to fail."""
    kind, is_newest = sheet.kinds[cell], np.isnan(sheet.used[cell[0] + 1 :, :, cell[2]]).all()
    if kind in _JUDGED:
        return bool(
            is_newest or sheet.reported[cell] > 2 * np.nanmax(sheet.used[:, cell[1], cell[2]], initial=0)
        )
    is_zero = kind in ("false zero", "absent") and not np.isnan(sheet.reported[cell])
    return bool(is_newest and is_zero and (sheet.is_count[cell[2]] or weeks <= NEWEST))


def _is_far_out(sheet: Worksheet, cell: tuple[int, int, int]) -> bool:
    """Whether a value is many times, or a fraction of, the week before: as 0.2 is if 0.2% was meant."""
    week, place, column = cell
    return bool(np.ptp(to_level(sheet.used[max(week - 1, 0) : week + 1, place, column])) > _FAR_OUT)


def _doubts(sheet: Worksheet, newest: Ints, doubted: Bools, rival: Floats) -> Iterator[Flag]:
    """A doubt about all places is flagged once, under the total or else the first place."""
    doubted = np.where(
        sheet.common_doubt != 0, np.arange(len(doubted))[:, None] == (sheet.total or 0), doubted
    )
    for place, column in np.argwhere(doubted).tolist():
        kind: FlagKind = "all doubted" if sheet.common_doubt[column] else "doubted"
        yield _flag(sheet, (int(newest[column]), place, column), kind, 1, True, rival[place, column])


def _flag(
    sheet: Worksheet,
    cell: tuple[int, int, int],
    kind: FlagKind,
    weeks: int = 1,
    needs_look: bool = False,
    rival: float = np.nan,
) -> Flag:
    signal, code = sheet.signals[cell[2]], sheet.panel.locations[cell[1]]
    values = (round(float(each * signal.unit), 8) for each in (sheet.reported[cell], sheet.used[cell], rival))
    week = sheet.panel.first_week + cell[0] * WEEK
    return make_flag(sheet.geography, code, signal, week, weeks, kind, needs_look, *values)


def _widening(sheet: Worksheet) -> Floats:
    """Grows with the number of weeks, back from the newest, whose values are our estimates."""
    newest_first = slice(-1, -NEWEST - 1, -1)
    used, reported, kinds = sheet.used[newest_first], sheet.reported[newest_first], sheet.kinds[newest_first]
    estimated = ((kinds != "") & ~sheet.trusted[newest_first]).astype(float)
    total = kinds == "total"
    estimated[total] = np.minimum(np.abs(used - reported)[total] / np.maximum(used[total], 1), 1)
    # A week that is left missing adds nothing, and does not end the count either.
    counted = np.cumprod((estimated > 0) | np.isnan(used), axis=0) * ~np.isnan(used)
    return np.asarray(np.sqrt(1 + _VARIANCE_PER_WEEK * (estimated * counted).sum(0)))
