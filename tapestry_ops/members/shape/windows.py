"""What the shape network reads: a year of a count and a share, side by side, for a set of places."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Self

import numpy as np

from tapestry_ops.core.arrays import Floats, Ints
from tapestry_ops.core.geography import Geography
from tapestry_ops.core.signals import DISEASES, Disease, signals_of
from tapestry_ops.prepare.log_scale import cushions

WEEKS = 56
COUNT, SHARE = 0, 1
UNKNOWN = -1
"""In place of a disease, a neighbour or a total."""
_CHRISTMAS = date(2020, 12, 25).toordinal()
_NEIGHBOURS = 4


@dataclass(frozen=True, eq=False)
class Places:
    populations: Floats
    """NaN where it is not known."""
    cushions: Floats
    """`[place, signal]`"""
    neighbours: Ints
    """`[place, 4]`"""
    total: int

    @classmethod
    def of(cls, geography: Geography) -> Self:
        index = {code: row for row, code in enumerate(geography.codes)}
        near = [[index[code] for code in place.neighbours if code in index] for place in geography.places]
        return cls(
            np.array([place.population or np.nan for place in geography.places], np.float32),
            cushions(signals_of("flu"), geography).astype(np.float32),
            np.array([(row + [UNKNOWN] * _NEIGHBOURS)[:_NEIGHBOURS] for row in near]),
            index.get(geography.total or "", UNKNOWN),
        )

    def select(self, rows: Ints) -> Self:
        moved = np.full(len(self.populations) + 1, UNKNOWN)
        moved[rows] = np.arange(len(rows))
        return type(self)(
            self.populations[rows], self.cushions[rows], moved[self.neighbours[rows]], int(moved[self.total])
        )


@dataclass(frozen=True, eq=False)
class Windows:
    values: Floats
    """`[week, episode, place, signal]`: `WEEKS` of the count and the share. Either may be missing."""
    places: Places
    days: Floats | Ints
    """`[episode]`: the newest week's last day, as an ordinal. It places the holidays."""
    season_days: Floats | Ints
    """The same for the time of year, which training shifts while the holidays stay."""
    diseases: Ints
    """`[episode]`: positions in `DISEASES`. Without one, the network gets no calendar and no level."""


def disease_numbers(diseases: Sequence[Disease | None]) -> Ints:
    return np.array([DISEASES.index(disease) if disease else UNKNOWN for disease in diseases])


def weeks_after_christmas(days: Floats | Ints) -> Floats:
    """From -26 to 26."""
    return np.asarray(((days - _CHRISTMAS + 182.625) % 365.25 - 182.625) / 7, np.float32)
