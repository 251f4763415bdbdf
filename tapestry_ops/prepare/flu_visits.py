"""The flu seasons of 2010 to 2020, as the share of visits that were for flu: ILI times positivity."""

from datetime import date

import numpy as np

from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.locations import US
from tapestry_ops.core.neighbours import is_neighbour
from tapestry_ops.core.panel import Panel
from tapestry_ops.core.signals import ILI, POSITIVITY

LAST_WEEK = date(2020, 3, 7)
"""From here on, COVID drove ILI and all but stopped flu."""
_REGIONAL_SHARE = 0.8
"""A state tests few specimens, so most of its positivity comes from its neighbours and the nation."""


def flu_visits(fluview: Panel) -> Panel:
    fluview = fluview.between(fluview.first_week, LAST_WEEK)
    visits = fluview[ILI] * _smoothed(fluview[POSITIVITY], fluview.locations)
    return Panel(fluview.first_week, fluview.locations, ("flu visits",), visits[..., None])


def _smoothed(positivity: Floats, locations: tuple[str, ...]) -> Floats:
    is_near = (is_neighbour(locations) | (np.array(locations) == US)).T.astype(float, order="C")
    count = ~np.isnan(positivity) @ is_near
    regional = np.nan_to_num(positivity) @ is_near / np.where(count > 0, count, np.nan)
    own = np.where(np.isnan(positivity), regional, positivity)
    return np.asarray(own + _REGIONAL_SHARE * (regional - own))
