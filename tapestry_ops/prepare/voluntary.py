"""Admissions from the months in which hospitals could choose whether to report.

They fell and rose with those choices, and leapt in November 2024. A network takes that leap for an epidemic.
"""

from datetime import date

import numpy as np

from tapestry_ops.core.panel import Panel
from tapestry_ops.core.signals import SIGNALS
from tapestry_ops.prepare.screening.estimates import ADMISSIONS, ED, in_proportion

_VOLUNTARY_FROM = {"flu": date(2024, 5, 1), "covid": date(2024, 5, 1), "rsv": date.min}
_MANDATORY_FROM = date(2024, 11, 1)


def replace_voluntary(panel: Panel) -> Panel:
    """Counts drawn around ED times the location's ratio in other weeks, or missing where either is unknown.

    A history with no mandatory week has nothing better to offer, and is left alone.
    """
    if panel.series[ADMISSIONS] not in SIGNALS:
        return panel
    weeks, disease = np.array(panel.weeks), SIGNALS[panel.series[ADMISSIONS]].disease
    is_voluntary = (_VOLUNTARY_FROM[disease] <= weeks) & (weeks < _MANDATORY_FROM)
    values = panel.values.copy()
    values[is_voluntary, :, ADMISSIONS] = np.nan
    if np.isnan(values[..., ADMISSIONS]).all():
        return panel
    expected = in_proportion(values[..., : ED + 1])[is_voluntary, :, ADMISSIONS]
    drawn = np.random.default_rng(0).poisson(np.nan_to_num(expected))
    values[is_voluntary, :, ADMISSIONS] = np.where(np.isnan(expected), np.nan, drawn)
    return panel.with_values(values)
