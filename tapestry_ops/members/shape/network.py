"""The shape network itself. Its arithmetic takes torch's tensors to train, and numpy's arrays to forecast."""

from collections.abc import Callable, Mapping
from statistics import NormalDist
from typing import Any

import numpy as np

from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.quantiles import LEVELS, NORMAL_SCORES
from tapestry_ops.core.weeks import HORIZONS

KNOTS = np.array([0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99], np.float32)
"""The levels that it predicts. The others lie between them, as a normal distribution's would."""
USUAL_ERRORS = np.array([[0.18], [0.28], [0.36], [0.44]], np.float32)
"""By horizon, on logs."""
_MIDDLE = len(KNOTS) // 2
_DAMPING = 0.85
_FAST = 0.45
"""Weekly log growth that training hardly ever shows. From there on, a median is not allowed to speed up."""
_SCORES = [NormalDist().inv_cdf(knot) for knot in KNOTS.tolist()]
TO_LEVELS = np.array([np.interp(NORMAL_SCORES, _SCORES, row) for row in np.eye(len(KNOTS))])


def _steps_out() -> Floats:
    """`[gap, knot]`: adds up the gaps between the median and each knot, so that quantiles cannot cross."""
    knots, gaps = np.arange(len(KNOTS)), np.insert(np.diff(_SCORES), _MIDDLE, 0)[:, None]
    above, below = (knots[:, None] <= knots) & (knots[:, None] > _MIDDLE), knots[:, None] >= knots
    return np.asarray(1.2 * gaps * (above * 1.0 - (below & (knots[:, None] < _MIDDLE))), np.float32)


CONSTANTS: dict[str, Floats] = {
    "steps_out": _steps_out(),
    "usual_errors": USUAL_ERRORS,
    "carried_on": np.cumsum(_DAMPING ** (np.array(HORIZONS) + 1))[:, None].astype(np.float32),
}


def starting_weights(features: int, width: int, rng: np.random.Generator) -> dict[str, Floats]:
    layers = {
        "first": (features, width, 0.5 / features**0.5),
        "second": (width, width, 1 / width**0.5),
        "out": (width, len(HORIZONS) * len(KNOTS), 0.01),
    }
    weights: dict[str, Floats] = {
        name: rng.normal(0, sd, (rows, columns)) for name, (rows, columns, sd) in layers.items()
    }
    weights |= {f"{name}_bias": np.zeros(columns) for name, (_, columns, _) in layers.items()}
    return {name: array.astype(np.float32) for name, array in weights.items()}


def forward(
    w: Mapping[str, Any], rows: Any, silu: Callable[[Any], Any], softplus: Callable[[Any], Any]
) -> Any:
    """`[row, horizon, knot]`: the change in the logarithm. Untrained, it carries on the recent growth."""
    hidden = silu(rows @ w["first"] + w["first_bias"])
    hidden = hidden + silu(hidden @ w["second"] + w["second_bias"])
    raw = (hidden @ w["out"] + w["out_bias"]).reshape(-1, len(HORIZONS), len(KNOTS))
    departure = 2 * raw[..., _MIDDLE, None] + softplus(raw) @ w["steps_out"]
    return rows[:, -1, None, None] * w["carried_on"] + departure * w["usual_errors"]


def predict_changes(weights: Mapping[str, Floats], rows: Floats) -> Floats:
    """`[..., horizon, level]` from `rows[..., feature]`."""
    flat = rows.reshape(-1, rows.shape[-1])
    knots = forward(
        {**weights, **CONSTANTS},
        flat,
        lambda x: x * (1 + np.tanh(x / 2)) / 2,
        lambda x: np.logaddexp(x, 0),
    )
    growth = flat[:, -1, None, None]
    fastest = (growth + 4 * np.maximum(_FAST - growth, 0)) * (np.array(HORIZONS)[:, None] + 1)
    knots -= np.maximum(knots[..., _MIDDLE, None] - fastest, 0)
    return np.asarray(knots @ TO_LEVELS).reshape(*rows.shape[:-1], len(HORIZONS), len(LEVELS))
