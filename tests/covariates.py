"""Simulated covariates, since no real Kinsa values are at hand."""

from datetime import timedelta

import numpy as np
import pandas as pd

from tapestry_ops.core.locations import US
from tapestry_ops.core.weeks import deadline_on
from tapestry_ops.data.release import IMPORT, Release


def simulate_covariate(truth, name, seed=0, published=None):
    """A national series that follows the truth's ED share, for every week that ended before `published`.

    By default it is published the day after the truth's last week.
    """
    published = published or deadline_on(truth.last_week + timedelta(days=1))
    ed = truth.values[:, truth.locations.index(US), 1]
    values = (0.7 + 50 * ed) * np.random.default_rng(seed).lognormal(0, 0.03, len(ed))
    table = pd.DataFrame({"week": truth.weeks, "location": US, "value": values})
    return Release(name, IMPORT, published, f"simulated {name}", table[table["week"] < published.date()])
