"""Regressors that scikit-learn fits and plain arrays hold: no pickle, and no tie to its version."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tapestry_ops.core.arrays import Floats

Regressor = dict[str, NDArray[Any]]


def fit_trees(features: Floats, target: Floats, **settings: float | str) -> Regressor:
    """Boosted trees, with `settings` as for `HistGradientBoostingRegressor`."""
    from sklearn.ensemble import HistGradientBoostingRegressor

    features = np.where(np.isnan(features).all(axis=0), 0, features)
    model = HistGradientBoostingRegressor(early_stopping=False, **({"random_state": 0} | settings))
    model.fit(features, target)
    trees = [tree.nodes for (tree,) in model._predictors]
    sizes = [len(tree) for tree in trees]
    roots, nodes = np.cumsum([0, *sizes[:-1]]), np.concatenate(trees)
    children = np.stack([nodes["left"], nodes["right"]], axis=1) + np.repeat(roots, sizes)[:, None]
    is_leaf = nodes["is_leaf"].astype(bool)
    children[is_leaf] = np.flatnonzero(is_leaf)[:, None]
    return {
        "roots": roots,
        "children": children,
        "feature": nodes["feature_idx"].astype(np.int64),
        "threshold": nodes["num_threshold"].copy(),
        "missing_right": nodes["missing_go_to_left"] == 0,
        "value": nodes["value"] + model._baseline_prediction.item() / len(trees),
        "depth": np.array([nodes["depth"].max()], dtype=np.int64),
    }


def predict(regressor: Regressor, features: Floats) -> Floats:
    """One value for each row of `features[..., feature]`."""
    rows = features.reshape(-1, features.shape[-1])
    run = _run_trees if "roots" in regressor else _run_mlp
    return run(regressor, rows).reshape(features.shape[:-1])


def _run_trees(trees: Regressor, rows: Floats) -> Floats:
    """Walk all trees at once. A leaf is its own child, so shallow paths just wait."""
    starts = np.arange(len(rows))[:, None] * rows.shape[1]
    node = np.broadcast_to(trees["roots"], (len(rows), len(trees["roots"])))
    for _ in range(trees["depth"].item()):
        value = rows.take(starts + trees["feature"].take(node))
        right = (value > trees["threshold"].take(node)) | (
            np.isnan(value) & trees["missing_right"].take(node)
        )
        node = trees["children"].take(2 * node + right)
    return np.asarray(trees["value"].take(node).sum(axis=1))


def _run_mlp(layers: Regressor, rows: Floats) -> Floats:
    """The neural nowcaster of a bundle that 0.1.0 fitted."""
    hidden = np.nan_to_num(rows)
    for i in range(2):
        hidden = np.maximum(hidden @ layers[f"weight{i}"] + layers[f"bias{i}"], 0)
    return np.asarray(hidden @ layers["weight2"] + layers["bias2"])
