"""From dated values to whole weeks. Days are ordinals here."""

from datetime import date

import numpy as np
import pandas as pd

from tapestry_ops.core.arrays import Bools, Floats
from tapestry_ops.core.errors import TapestryError

KEPT_WEEKS = 80
_SATURDAY = 6
"""An ordinal's remainder by 7."""


def days_between_reports(rows: pd.DataFrame, source: str) -> int:
    """1 or 7, from `rows` sorted by place and day."""
    gaps = rows.groupby("place")["day"].diff().dropna()
    usual = gaps.groupby(rows["place"]).min()
    daily = (gaps < 4).groupby(rows["place"]).mean() > 0.25
    if daily.any() and (weekly := (gaps % 7 == 0).groupby(rows["place"]).sum()[~daily] > 4).any():
        lines = (rows.index[rows["place"] == places.idxmax()].min() for places in (daily, weekly))
        raise TapestryError(
            "{} has daily values for the place on line {}, and weekly ones for that on line {}. "
            "Give them in two files.".format(source, *lines)
        )
    if len(usual) and usual.min() > 10:
        raise TapestryError(
            f"The dates of {source} are {usual.min():.0f} days apart or more. Give weekly or daily values."
        )
    return 1 if daily.any() else 7


def week_ends(days: "pd.Series[int]", spacing: int) -> "pd.Series[int]":
    """Days belong to the week that ends on Saturday, and weekly dates to the nearest of the usual weekday."""
    if spacing == 1:
        return days + (_SATURDAY - days) % 7
    return days + (int(np.bincount(days % 7).argmax()) - days + 3) % 7 - 3


def to_weeks(rows: pd.DataFrame, places: int, last: int, spacing: int, is_count: bool) -> tuple[Floats, bool]:
    """`[week, place]` for the `KEPT_WEEKS` up to `last`, and whether absent rows were taken as zeros.

    A week is missing unless it has every weekday on which the place usually reports.
    """
    per_week = 7 // spacing
    shape = KEPT_WEEKS * per_week, places
    steps = (rows["day" if spacing == 1 else "week"].to_numpy() - last) // spacing - 1
    values, is_listed = np.full(shape, np.nan), np.zeros(shape, bool)
    values[steps, rows["place"]], is_listed[steps, rows["place"]] = rows["value"], True
    is_open = _within(np.asarray(is_listed.any(axis=1)))[:, None] & np.logical_or.accumulate(is_listed)

    # A table of cases has no row where there was none: it shows many ones, and never a zero.
    omitted = is_open & ~is_listed
    omits_zeros = (
        is_count and omitted.any() and not (values == 0).any() and (rows["value"] == 1).mean() > 0.05
    )
    values[omitted & omits_zeros] = 0

    days = values.reshape(KEPT_WEEKS, per_week, places)
    seen = ~np.isnan(days)
    is_usual = 2 * seen.sum(axis=0) >= np.maximum(seen.sum(axis=0).max(axis=0), 1)
    is_whole = (seen | ~is_usual).all(axis=1) & seen.any(axis=1)
    weekly = np.nansum(days, axis=1) / (1 if is_count else np.maximum(seen.sum(axis=1), 1))
    return np.where(is_whole, weekly, np.nan), bool(omits_zeros)


def _within(held: Bools) -> Bools:
    """From the first True to the last."""
    return np.asarray(np.logical_or.accumulate(held) & np.logical_or.accumulate(held[::-1])[::-1])


def day_of(ordinal: int) -> date:
    return date.fromordinal(int(ordinal))
