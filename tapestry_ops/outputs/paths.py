"""The members' own paths, made to agree with the submitted quantiles. Draws are the last axis."""

from collections.abc import Sequence

import numpy as np

from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.quantiles import values_at


def choose_paths(members: Sequence[Floats], count: int) -> Floats:
    """`count` whole draws, shared evenly among `members[member][..., draw]`.

    Members with one seed share their noise, so each gives a different stretch of its draws.
    """
    shares = np.split(np.arange(count), np.arange(1, len(members)) * count // len(members))
    return np.concatenate(
        [paths[..., share % paths.shape[-1]] for paths, share in zip(members, shares, strict=True)], axis=-1
    )


def match_quantiles(paths: Floats, quantiles: Floats) -> Floats:
    """Give each draw the value that `quantiles[..., level]` has at its rank, so paths keep their order."""
    count = paths.shape[-1]
    matched = np.empty(paths.shape)
    values = values_at(quantiles, (np.arange(count) + 0.5) / count)
    np.put_along_axis(matched, np.argsort(paths, axis=-1, kind="stable"), values, axis=-1)
    return matched
