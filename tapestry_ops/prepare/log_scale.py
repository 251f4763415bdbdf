"""The scale on which growth is measured: the logarithm of a value plus a small cushion."""

from collections.abc import Sequence

import numpy as np

from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.geography import Geography
from tapestry_ops.core.series import Series


def cushions(series: Sequence[Series], geography: Geography) -> Floats:
    """`[location, series]`, in each series' own terms. Below its cushion, a change is mostly chance."""
    counts = 1.5 + 0.3e-6 * np.array([place.population or 0 for place in geography.places])
    return np.stack([counts if s.is_count else np.full_like(counts, 3 * s.unit) for s in series], axis=-1)


def from_logs(logs: Floats, cushion: Floats) -> Floats:
    """The values of `logs[..., location, series, horizon, level or draw]`."""
    return np.asarray(np.maximum(np.exp(logs) - cushion[..., None, None], 0))
