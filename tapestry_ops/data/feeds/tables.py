"""Turning each live feed's reply into release tables, by series. No network and no files."""

import io
from typing import Any

import pandas as pd

from tapestry_ops.core.locations import US, location_code
from tapestry_ops.core.signals import Disease, Signal
from tapestry_ops.data.feeds.web import FeedError

Tables = dict[str, pd.DataFrame]
JsonRows = list[dict[str, Any]]

_ADMISSIONS: dict[Disease, str] = {
    "flu": "totalconfflunewadm",
    "covid": "totalconfc19newadm",
    "rsv": "totalconfrsvnewadm",
}
_COVERAGE = {disease: f"{column}perchosprep" for disease, column in _ADMISSIONS.items()}
_VISITS: dict[Disease, str] = {
    "flu": "percent_visits_influenza",
    "covid": "percent_visits_covid",
    "rsv": "percent_visits_rsv",
}
NHSN_COLUMNS = ("weekendingdate", "jurisdiction", *_ADMISSIONS.values(), *_COVERAGE.values())
NSSP_COLUMNS = ("week_end", "geography", *_VISITS.values())

_FLUSURV_LAYOUTS = {
    ("Date", "State", "Estimate"): {
        "Data Type": "Weekly Rate",
        "Rate Type": "Observed",
        "Age Category": "Overall",
        "Race": "All",
        "Sex": "All",
    },
    ("Week Ending Date", "Site", "Weekly Rate"): {
        "Type": "Unadjusted Rate",
        "Age group": "Overall",
        "Race/Ethnicity": "Overall",
        "Sex": "Overall",
    },
}
"""The columns of the week, place and rate, and the rows that we want: today's, then those of 2025."""
_MOST_KINSA_DAYS = 100_000


def nhsn(rows: JsonRows) -> Tables:
    """Admissions, with the share of hospitals reporting as `coverage`."""
    frame = _by_week_and_location(rows, NHSN_COLUMNS)
    shares = frame[list(_COVERAGE.values())]
    # The share has been both a fraction and a percent. One 0.9 could be either, so the whole week decides.
    in_percent = shares.max(axis=1).groupby(level="week").transform("max") > 1.5
    shares = shares.mask(in_percent, shares / 100, axis=0).clip(0, 1).round(6)
    return {
        Signal(disease, "admissions").name: pd.DataFrame(
            {"value": frame[column], "coverage": shares[_COVERAGE[disease]]}
        ).reset_index()
        for disease, column in _ADMISSIONS.items()
    }


def nssp(rows: JsonRows) -> Tables:
    """ED visits as proportions. Zeros stay as they were published: screening judges them."""
    frame = _by_week_and_location(rows, NSSP_COLUMNS)
    return {
        Signal(disease, "ed").name: (frame[column] / 100).round(8).rename("value").reset_index()
        for disease, column in _VISITS.items()
    }


def flusurv(export: bytes) -> Tables:
    """Weekly admissions per 100,000 in each state's catchment, and the whole network's as "US"."""
    header = set(pd.read_csv(io.BytesIO(export), nrows=0).columns)
    for columns, rows in _FLUSURV_LAYOUTS.items():
        wanted = {"Surveillance Network": "FluSurv-NET", **rows}
        if header >= {*columns, *wanted}:
            week, place, rate = columns
            frame = pd.read_csv(io.BytesIO(export), usecols=[*columns, *wanted], dtype=str)
            frame = frame[(frame[list(wanted)] == pd.Series(wanted)).all(axis=1)]
            frame = frame.assign(**{week: pd.to_datetime(frame[week], format="mixed")})
            rates = _by_week_and_location(frame.replace({place: {"Overall": US, "All": US}}), columns)
            return {"flusurv": rates[rate].rename("value").reset_index()}
    raise FeedError(
        "Its columns are not those that this version knows. Upgrade tapestry-ops, or take flusurv out of "
        "feeds.optional."
    )


def kinsa(compressed: bytes) -> Tables:
    """The national percent of users with a cough, cold or flu: the mean of each week that has all 7 days."""
    frame = pd.read_csv(
        io.BytesIO(compressed), compression="gzip", dtype={"geography": str}, nrows=_MOST_KINSA_DAYS
    )
    frame = frame[frame["geography"].isin(["00", "0"])].dropna(subset="time")
    daily = frame["kinsa_cough_cold_flu"].astype(float).groupby(pd.to_datetime(frame["time"])).last()
    weeks = daily.resample("W-SAT")
    means = weeks.mean()[weeks.count() == 7]
    return {"kinsa": pd.DataFrame({"week": means.index, "location": US, "value": means.to_numpy()})}


def _by_week_and_location(rows: JsonRows | pd.DataFrame, columns: tuple[str, ...]) -> pd.DataFrame:
    """Numbers indexed by the first two columns. A key that a row leaves out is a missing value.

    Regions and the territories that no hub takes are dropped.
    """
    week, place, *values = columns
    frame = pd.DataFrame(rows, columns=list(columns)).dropna(subset=[week, place])
    if frame.duplicated([week, place]).any():
        raise FeedError("It repeats rows, so others may be lost. Try again later.")
    locations = frame[place].map({name: location_code(str(name)) for name in frame[place].unique()})
    weeks = pd.to_datetime(frame[week], format="ISO8601")
    table = frame[values].astype(float).assign(week=weeks, location=locations)
    return table.dropna(subset="location").set_index(["week", "location"]).sort_index()
