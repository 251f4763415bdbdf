"""Simulated views of sixty weeks, and ways to damage them."""

from dataclasses import replace
from datetime import date

import numpy as np

from tapestry_ops.core.locations import LOCATIONS, US
from tapestry_ops.core.signals import DISEASES
from tapestry_ops.core.weeks import WEEK, deadline_on
from tapestry_ops.demo.simulation.epidemics import simulate_truth
from tapestry_ops.prepare.corrections import Correction, Corrections

ADMISSIONS, ED = 0, 1
AL, PA, WY, NATION = (LOCATIONS.index(code) for code in ("01", "42", "56", US))
RISE = date(2026, 1, 3)
TRUTH = {d: simulate_truth(d, range(2023, 2026), np.random.default_rng(0)) for d in DISEASES}


def view(disease="flu", last=RISE):
    """Sixty clean weeks. Puerto Rico gets ED values, so that there is nothing to flag."""
    panel = TRUTH[disease].between(last - 59 * WEEK, last)
    panel.values[:, LOCATIONS.index("72"), ED] = panel.values[:, NATION, ED]
    return panel


def only(panel, columns):
    return replace(panel, locations=tuple(LOCATIONS[i] for i in columns), values=panel.values[:, columns])


def misreport(panel, location, factor, weeks=slice(-1, None)):
    """Scale a state's admissions, and the US total with them."""
    before = panel.values[weeks, location, ADMISSIONS].copy()
    panel.values[weeks, location, ADMISSIONS] = (before * factor).round()
    panel.values[weeks, NATION, ADMISSIONS] += np.nan_to_num((before * factor).round()) - before
    return panel


def found(screened):
    return {(flag.location, flag.kind) for flag in screened.flags}


def within(factor, values, truth):
    return bool((np.abs(np.log(values / truth)) < np.log(factor)).all())


def correction(action, location="01", value=np.nan, week=RISE, signal=ADMISSIONS):
    series = (TRUTH["flu"].series[signal],)
    return Corrections((Correction(deadline_on(RISE), action, location, series, week, value),))
