"""Turning screened cells into the panel, the flags and the doubt that a forecast has to carry."""

from collections.abc import Iterator

import numpy as np

from tapestry_ops.core.arrays import Bools, Floats, Ints
from tapestry_ops.core.weeks import WEEK
from tapestry_ops.prepare.screening.cells import Cells
from tapestry_ops.prepare.screening.estimates import last_true, to_level, to_units
from tapestry_ops.prepare.screening.flags import BY_USER, Flag, FlagKind, make_flag
from tapestry_ops.prepare.screening.screened import Screened
from tapestry_ops.prepare.screening.suspects import NEWEST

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


def findings(cells: Cells) -> Screened:
    values = cells.panel.values.copy()
    changed = (cells.kinds != "") & (cells.used != cells.reported)
    for column, signal in enumerate(cells.signals):
        at = changed[..., column]
        values[at, cells.panel.series.index(signal.name)] = (cells.used[at, column] * signal.unit).round(8)

    # A signal that is a week late is judged by its last released week.
    newest = len(cells.used) - 1 - (np.isnan(cells.used[-1]).all(0) & (len(cells.used) > 1))
    at_newest = newest, np.arange(len(cells.is_part))[:, None], np.arange(len(newest))
    reported, used, kinds = cells.reported[at_newest], cells.used[at_newest], cells.kinds[at_newest]
    stands = (kinds == "") & ~np.isnan(used)
    error = np.where(stands, np.where(cells.common_doubt != 0, cells.common_doubt, cells.doubted), 0)
    rival = np.where(error != 0, to_units(to_level(used) - error), reported)
    error[np.abs(rival - used) < _TRIFLE] = 0
    possible = np.interp(to_level(reported) - to_level(used), _POSSIBLE, [0, 1, 1, 0])
    chance = np.nan_to_num(np.where(np.isin(kinds, _JUDGED), possible, error != 0) + 0 * used)
    ratio = np.where(chance > 0, (rival + 1) / (used + 1), 1)
    flags = (*_changes(cells), *_doubts(cells, newest, (chance > 0) & stands, rival))
    panel = cells.panel.with_values(values)
    return Screened(panel, flags, _widening(cells), ratio, _RIVAL_CHANCE * chance, cells.signals)


def _changes(cells: Cells) -> Iterator[Flag]:
    """A flag for each correction, each run of recent changes, and each replaced report of this season."""
    kinds, age = cells.kinds, np.arange(len(cells.kinds))[::-1, None, None]
    goes_on = np.concatenate([kinds[:-1] == kinds[1:], np.zeros_like(cells.trusted[:1])])
    lengths = (len(kinds) - 1 - age) - last_true(~np.roll(goes_on, 1, 0)) + 1
    is_shown = ~goes_on & (age < _SEASON_WEEKS) & (kinds != "")
    # A signal that few places ever report, such as one city's own, is not missed in the others.
    is_shown &= (kinds != "absent") | ((kinds == "absent").any(0).mean(0) <= 0.5)
    marked = np.argwhere(is_shown | np.isin(kinds, BY_USER))
    everywhere: set[tuple[str, int]] = set()
    for week, place, column in marked[::-1].tolist():
        cell, kind, weeks_old = (
            (week, place, column),
            kinds[week, place, column].item(),
            len(kinds) - 1 - week,
        )
        if kind in BY_USER:
            yield _flag(cells, cell, kind, 1, kind == "set" and _is_far_out(cells, cell))
        elif weeks_old >= NEWEST and kind not in _JUDGED:
            continue
        elif kind not in ("late", "break"):
            yield _flag(cells, cell, kind, lengths[cell], _needs_look(cells, cell, lengths[cell]))
        elif (kind, column) not in everywhere:
            everywhere.add((kind, column))
            cell = week, place if cells.total is None else cells.total, column
            yield _flag(cells, cell, kind, lengths[week, place, column], kind == "break")


def _needs_look(cells: Cells, cell: tuple[int, int, int], weeks: int) -> bool:
    """A report that was replaced just now, or would have been the peak. Not a feed long known to fail."""
    kind, is_newest = cells.kinds[cell], np.isnan(cells.used[cell[0] + 1 :, :, cell[2]]).all()
    if kind in _JUDGED:
        return bool(
            is_newest or cells.reported[cell] > 2 * np.nanmax(cells.used[:, cell[1], cell[2]], initial=0)
        )
    is_zero = kind in ("false zero", "absent") and not np.isnan(cells.reported[cell])
    return bool(is_newest and is_zero and (cells.is_count[cell[2]] or weeks <= NEWEST))


def _is_far_out(cells: Cells, cell: tuple[int, int, int]) -> bool:
    """Whether a value is many times, or a fraction of, the week before: as 0.2 is if 0.2% was meant."""
    week, place, column = cell
    return bool(np.ptp(to_level(cells.used[max(week - 1, 0) : week + 1, place, column])) > _FAR_OUT)


def _doubts(cells: Cells, newest: Ints, doubted: Bools, rival: Floats) -> Iterator[Flag]:
    """A doubt about all places is flagged once, under the total or else the first place."""
    doubted = np.where(
        cells.common_doubt != 0, np.arange(len(doubted))[:, None] == (cells.total or 0), doubted
    )
    for place, column in np.argwhere(doubted).tolist():
        kind: FlagKind = "all doubted" if cells.common_doubt[column] else "doubted"
        yield _flag(cells, (int(newest[column]), place, column), kind, 1, True, rival[place, column])


def _flag(
    cells: Cells,
    cell: tuple[int, int, int],
    kind: FlagKind,
    weeks: int = 1,
    needs_look: bool = False,
    rival: float = np.nan,
) -> Flag:
    signal, code = cells.signals[cell[2]], cells.panel.locations[cell[1]]
    values = (round(float(each * signal.unit), 8) for each in (cells.reported[cell], cells.used[cell], rival))
    week = cells.panel.first_week + cell[0] * WEEK
    return make_flag(cells.geography, code, signal, week, weeks, kind, needs_look, *values)


def _widening(cells: Cells) -> Floats:
    """Grows with the number of weeks, back from the newest, whose values are our estimates."""
    newest_first = slice(-1, -NEWEST - 1, -1)
    used, reported, kinds = cells.used[newest_first], cells.reported[newest_first], cells.kinds[newest_first]
    estimated = ((kinds != "") & ~cells.trusted[newest_first]).astype(float)
    total = kinds == "total"
    estimated[total] = np.minimum(np.abs(used - reported)[total] / np.maximum(used[total], 1), 1)
    # A week that is left missing adds nothing, and does not end the count either.
    counted = np.cumprod((estimated > 0) | np.isnan(used), axis=0) * ~np.isnan(used)
    return np.asarray(np.sqrt(1 + _VARIANCE_PER_WEEK * (estimated * counted).sum(0)))
