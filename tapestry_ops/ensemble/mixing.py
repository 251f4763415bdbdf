"""From the recipes' predictions to one forecast: how much each counts, and how they are combined."""

from collections.abc import Mapping

import numpy as np

from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.forecast import Prediction
from tapestry_ops.core.quantiles import as_stated, average, mixture, stretch_tails, units_of
from tapestry_ops.ensemble.skill import Replayer, Weighting, blend, to_logs, weigh_by_skill
from tapestry_ops.ensemble.spec import Ensemble
from tapestry_ops.prepare.log_scale import cushions
from tapestry_ops.snapshot.snapshot import Snapshot

_ED_STRETCH = 0.5
"""Of an ensemble's `tail_stretch`. The networks are nearer the truth about ED's tails."""


def weigh(ensemble: Ensemble, snapshot: Snapshot, replay: Replayer) -> Weighting:
    """How much each recipe counts in the snapshot's round."""
    stated = {name: recipe.weight for name, recipe in ensemble.recipes.items()}
    return weigh_by_skill(stated, snapshot, replay) if ensemble.combine == "skill" else Weighting(stated)


def mix(
    ensemble: Ensemble, recipes: Mapping[str, Prediction], weights: Mapping[str, float], snapshot: Snapshot
) -> Floats:
    """`[location, signal, horizon, level]`. A recipe's weight is shared evenly among its members."""
    if ensemble.combine == "skill":
        cushion = cushions(snapshot.signals, snapshot.geography)
        logs = np.array([to_logs(recipe.quantiles, cushion) for recipe in recipes.values()])
        quantiles = blend(logs, np.array([weights[name] for name in recipes]), cushion)
    else:
        members = np.concatenate([recipe.quantiles for recipe in recipes.values()])
        shares = np.array([weights[n] / len(r.quantiles) for n, r in recipes.items() for _ in r.quantiles])
        quantiles = mixture(members, shares) if ensemble.combine == "mixture" else average(members, shares)
    if ensemble.tail_stretch:
        units = units_of(snapshot.signals)
        shares = np.array([1 if signal.is_count else _ED_STRETCH for signal in snapshot.signals])
        quantiles = stretch_tails(quantiles / units, ensemble.tail_stretch * shares[:, None, None]) * units
    return as_stated(snapshot.screened.spread(quantiles), snapshot.signals)
