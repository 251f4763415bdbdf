"""Passing the changes to states on to the US values, which were made from the states' reports."""

import numpy as np

from tapestry_ops.core.arrays import Floats, observed_mean
from tapestry_ops.prepare.screening.estimates import ADMISSIONS, ED


def national_shift(reported: Floats, used: Floats, nation: int) -> Floats:
    """What to add to the location numbered `nation`, in units, as `[week, signal]`."""
    total, share = reported[:, nation].T
    reported, used = (np.delete(cells, nation, axis=1) for cells in (reported, used))
    change = used - reported

    # A state with no report may be in the total all the same, so add only what the total lacks.
    unreported = np.nansum(np.where(np.isnan(reported), used, 0)[..., ADMISSIONS], 1)
    unexplained = total - np.nansum(reported[..., ADMISSIONS], 1)
    admissions = np.nansum(change[..., ADMISSIONS], 1) + np.clip(unreported - unexplained, 0, unreported)

    # A state that sent no visits is in neither part of the national share.
    sizes = observed_mean(used[..., ADMISSIONS], 0) / np.fmax(observed_mean(total, 0), 1)
    weights = np.where(reported[..., ED] > 0, np.nan_to_num(sizes), 0)
    # Admissions only approximate the states' weights, so the share changes by the factor that they imply.
    implied = np.nansum(weights * reported[..., ED], 1) + np.maximum(1 - weights.sum(1), 0) * share
    ed = np.nansum(weights * change[..., ED], 1) * share / np.maximum(implied, 1)
    return np.stack([admissions, ed], axis=-1).round()
