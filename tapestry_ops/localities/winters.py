"""Made-up winter seasons, to train on where FluView's real ones cannot be had.

The simulated epidemics of every fit come at any time of year and grow to any size. These teach the rest: one
or two waves each winter, of a usual height, with a bump at Christmas.
"""

import numpy as np

from tapestry_ops.core.locations import UNITED_STATES
from tapestry_ops.core.panel import Panel
from tapestry_ops.core.signals import ILI, POSITIVITY
from tapestry_ops.core.weeks import weeks_between
from tapestry_ops.members.shape.corpus import OLD_FROM
from tapestry_ops.members.shape.epidemics import wander
from tapestry_ops.members.shape.windows import weeks_after_christmas
from tapestry_ops.prepare.flu_visits import LAST_WEEK

_WAVES = (
    # mean and SD of the peak's weeks after Christmas, and its usual percent of visits
    (3, 4.5, 3),
    (9, 4, 0.7),
)


def made_up_winters(seed: int) -> Panel:
    """In the form of FluView's panel."""
    rng, places = np.random.default_rng(seed), len(UNITED_STATES.codes)
    after = weeks_after_christmas(np.array([week.toordinal() for week in weeks_between(OLD_FROM, LAST_WEEK)]))
    weeks, shape = np.arange(len(after))[:, None], (len(after), places)
    flu = np.zeros(shape)
    for christmas in np.flatnonzero(np.abs(after - 0.01) < 0.5):
        for mean, spread, height in _WAVES:
            since = weeks - christmas - rng.normal(mean, spread) - rng.normal(0, 2, places)
            rise, fall = (
                rng.lognormal(np.log(usual), 0.25) * rng.lognormal(0, 0.2, places) for usual in (0.42, 0.33)
            )
            size = 2 * height * rng.lognormal(0, 0.4) * rng.lognormal(0, 0.35, places)
            flu += size * np.exp(-np.logaddexp(-rise * since, fall * since))
    drift = np.exp(0.15 * wander(shape, 0.8, rng) + 0.1 * wander((len(after), 1), 0.8, rng))
    flu *= drift * (1 + 0.4 * np.exp(-(((after - 0.5) / 1.3) ** 2)))[:, None]
    other = (1 + 0.45 * np.cos(after / 8.3) + 0.3 * np.exp(-((after - 0.5) ** 2)))[:, None]
    ili = (flu + other * rng.lognormal(0, 0.4, places)) * np.exp(0.1 * wander(shape, 0.7, rng))
    return Panel(
        OLD_FROM, UNITED_STATES.codes, (ILI, POSITIVITY), np.stack([ili, 100 * flu / (flu + other) / 2], -1)
    )
