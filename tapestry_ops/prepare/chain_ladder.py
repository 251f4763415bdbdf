"""A nowcaster with nothing to fit: the newest weeks will be revised as the last ten rounds' were.

Reporting habits change between seasons, so last season's pairs teach a tree the wrong lesson. This is the
actuaries' chain ladder, on logs, with each location's factors shrunk toward those of all locations.
"""

from collections.abc import Sequence

import numpy as np

from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.locations import US
from tapestry_ops.core.panel import Panel
from tapestry_ops.core.series import Series
from tapestry_ops.core.signals import SIGNALS
from tapestry_ops.prepare.screening.nationwide import unreleased
from tapestry_ops.prepare.screening.screened import signals_in

ROUNDS, AGES = 10, 3
_FLOOR_UNITS = 5
_LARGEST_STEP = 0.4
"""A larger log revision is a one-off, such as a partial report, and not a habit."""
_PRIOR_ROUNDS, _PRIOR_CELLS = 2, 5
_TRUST_IN_ED = 0.5
"""Late reports always add to a count, but move a share either way, so less of its record is habit."""


def expected_revisions(rounds: list[Panel], signals: Sequence[Series] = ()) -> Floats:
    """`[week, location, signal]`: the log revisions still to come for the newest `AGES` weeks.

    `rounds` holds the newest `AGES + 1` weeks of the signals as known at successive deadlines, oldest first.
    """
    signals = signals or signals_in(rounds[0])
    units = np.array([signal.unit for signal in signals])
    reports = np.array([panel.values for panel in rounds]) / units
    before, after = reports[:-1, 1:], reports[1:, :-1]
    steps = np.clip(np.log((after + _FLOOR_UNITS) / (before + _FLOOR_UNITS)), -_LARGEST_STEP, _LARGEST_STEP)
    was_released = ~np.isnan(reports[1:, -1:]).all(axis=2, keepdims=True)
    weights = np.where(was_released & ~np.isnan(steps), before / (before + 4 * _FLOOR_UNITS), 0)
    total, weight = (weights * np.nan_to_num(steps)).sum(axis=0), weights.sum(axis=0)
    states = np.array(rounds[0].locations) != US
    overall = total[:, states].sum(axis=1) / (weight[:, states].sum(axis=1) + _PRIOR_CELLS)
    habits = (total + _PRIOR_ROUNDS * overall[:, None]) / (weight + _PRIOR_ROUNDS)
    return np.asarray(np.cumsum(habits, axis=0) * [1 if s.is_count else _TRUST_IN_ED for s in signals])


def revise(screened: Panel, reported: Panel, revisions: Floats) -> Panel:
    """Apply `revisions` to the newest released weeks. The panels' first series are the signals.

    A value that screening or the user replaced is left alone. An estimate of an unreported week follows the
    week that it was made from, and the US count gains what the states do.
    """
    signals = slice(revisions.shape[-1])
    before, raw = screened.values[..., signals], reported.values[..., signals]
    end = max(len(raw) - int(unreleased(raw).all(1).sum()), AGES + 1)
    shift = np.zeros_like(before)
    shift[end - AGES : end] = revisions
    shift[before != raw] = 0
    for week in range(end - AGES, len(raw)):
        shift[week] = np.where(np.isnan(raw[week]), shift[week - 1], shift[week])
    values = screened.values.copy()
    gain = before * np.expm1(shift)
    is_us = np.array(screened.locations) == US
    for column, name in enumerate(screened.series[signals]):
        if name in SIGNALS and SIGNALS[name].is_count:
            gain[:, is_us, column] = np.nansum(gain[:, ~is_us, column], axis=1, keepdims=True)
    values[..., signals] = np.maximum(before + gain, 0)
    return screened.with_values(values)
