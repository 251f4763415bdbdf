"""From drawn outcomes to probabilities that a hub takes."""

import numpy as np

from tapestry_ops.core.arrays import Bools, Floats, Ints

_STEPS = 10**6
_PRIOR_DRAWS = 0.5


def frequencies(outcomes: Ints, possible: Bools) -> Floats:
    """`[..., outcome]` from `outcomes[..., draw]`, in millionths that sum to exactly one.

    A possible outcome counts as drawn half a time more, so it is never ruled out by the luck of the draws.
    """
    counts = (outcomes[..., None, :] == np.arange(possible.shape[-1])[:, None]).sum(axis=-1)
    totals = np.cumsum(counts + _PRIOR_DRAWS * possible, axis=-1)
    return np.asarray(np.diff(np.round(totals / totals[..., -1:] * _STEPS), prepend=0) / _STEPS)
