"""A few real training steps on made-up numbers, by which one device can be compared with another.

`python -m tapestry_ops.members.neural.trial cuda:0` prints the losses, as JSON.
"""

import json
import sys

import numpy as np
import torch

from tapestry_ops.members.neural.batches import Batches, stack
from tapestry_ops.members.neural.features import feature_count
from tapestry_ops.members.neural.network import LATENT, OFFSETS, Network
from tapestry_ops.members.neural.pack import Pack
from tapestry_ops.members.neural.settings import NetworkRecipe, NetworkSettings

_STEPS, _EPISODES, _CELLS, _SIGNALS = 8, 4, 256, 2
"""A GPU takes three plain steps before it captures one and replays it, so eight try both ways."""
_PLACES = ("01", "13", "47")


def trial_losses(device: str) -> list[float]:
    """The loss before and after the steps."""
    recipe, rng = NetworkRecipe(network=NetworkSettings(width=16, blocks=1)), np.random.default_rng(0)
    network = Network(recipe, _PLACES, _SIGNALS, device)
    pack = Pack(network, recipe, torch.from_numpy(network.initialise(rng)[None]).to(device))
    batches = stack([_made_up(recipe, rng)], device)
    before = pack.losses(batches.step(0))
    pack.train(batches)
    return before + pack.losses(batches.step(0))


def _made_up(recipe: NetworkRecipe, rng: np.random.Generator) -> Batches:
    def normal(*shape: int) -> torch.Tensor:
        return torch.from_numpy(rng.standard_normal((_STEPS, *shape), dtype=np.float32))

    ones, cells = torch.ones(_STEPS, _CELLS), _EPISODES * len(_PLACES) * _SIGNALS * len(OFFSETS)
    return Batches(
        features=normal(_EPISODES, len(_PLACES), feature_count(recipe.inputs, _SIGNALS)),
        cells=torch.from_numpy(rng.integers(cells, size=(_STEPS, _CELLS))),
        anchors=torch.ones(_STEPS, _CELLS, 3),
        noise=normal(_CELLS, 2, LATENT),
        labels=8 + normal(_CELLS),
        native_weight=ones / _CELLS,
        log_weight=0 * ones,
        total_weight=ones[:, :0],
    )


if __name__ == "__main__":
    if sys.argv[1].startswith("cuda"):
        torch.cuda.set_device(sys.argv[1])
    print(json.dumps(trial_losses(sys.argv[1])))
