import numpy as np
import pytest
import torch
from torch.nn.functional import layer_norm, silu

from tapestry_ops.core.locations import STATES_AND_US
from tapestry_ops.members.neural.features import feature_count
from tapestry_ops.members.neural.network import LATENT, Network
from tapestry_ops.members.neural.settings import NetworkRecipe


def build(jitter=0.0, **settings):
    network = Network(NetworkRecipe(network=settings), STATES_AND_US, 2)
    rng = np.random.default_rng(0)
    flat = network.initialise(rng)
    return network, network.unpack(
        torch.tensor(flat + jitter * rng.normal(size=flat.shape), dtype=torch.float32)[None]
    )


@pytest.mark.parametrize("blocks", [0, 1, 3])
@pytest.mark.parametrize("draws", [2, 40])
def test_the_shortcuts_give_the_head_as_it_is_defined(blocks, draws):
    network, w = build(0.1, width=12, blocks=blocks)
    torch.manual_seed(0)
    hidden, z = torch.randn(1, 7, 12), torch.randn(1, 1, draws, LATENT)

    def linear(name, x):
        return x @ w[f"{name}.weight"][0] + w[f"{name}.bias"][0]

    def first_layer(name, x):
        return silu(linear(f"{name}.1", x * (1 + linear(f"{name}.gain", z)) + linear(f"{name}.shift", z)))

    u = hidden[:, :, None] if blocks else first_layer("head", hidden[:, :, None])
    for name in (f"block{i}" for i in range(blocks)):
        normed = layer_norm(u, (12,), w[f"{name}.norm.weight"][0, 0], w[f"{name}.norm.bias"][0, 0])
        u = u + linear(f"{name}.2", first_layer(name, normed))
    torch.testing.assert_close(network.decode(w, hidden, z), linear("out", u)[..., 0], atol=1e-4, rtol=1e-4)


def test_quantiles_start_near_plus_and_minus_038_and_never_cross():
    torch.manual_seed(0)
    network, w = build(head="quantile")
    start = network.decode(w, torch.randn(1, 50, 96), torch.empty(0)).mean(dim=1)[0]
    assert (start[0], start[-1]) == pytest.approx((-0.38, 0.38), abs=0.03)
    network, w = build(0.3, head="quantile", blocks=2, width=16)
    assert (network.decode(w, torch.randn(1, 50, 16), torch.empty(0)).diff() >= 0).all()


def test_a_state_is_heard_only_by_those_that_it_is_nearest_to():
    network, w = build(width=8, neighbours=True)
    features = torch.ones(1, 1, 52, feature_count(NetworkRecipe().inputs, 2))
    cells = torch.arange(52)[None] * 16
    before = network.encode(w, features, cells)
    features[0, 0, STATES_AND_US.index("12"), 0] = 5
    changed = (network.encode(w, features, cells) != before).any(dim=-1)[0]
    assert [code for code, moved in zip(STATES_AND_US, changed, strict=True) if moved] == ["12", "13"]


def test_with_all_as_neighbours_a_far_state_is_heard_less_and_us_not_at_all():
    network, w = build(width=8, neighbours="all")
    features, cells = (
        torch.ones(1, 1, 52, feature_count(NetworkRecipe().inputs, 2)),
        torch.arange(52)[None] * 16,
    )

    def effect_on_georgia(code):
        changed = features.clone()
        changed[0, 0, STATES_AND_US.index(code), 0] = 5
        difference = network.encode(w, changed, cells) - network.encode(w, features, cells)
        return difference[0, STATES_AND_US.index("13")].abs().sum()

    florida, ohio, oregon, us = map(effect_on_georgia, ("12", "39", "41", "US"))
    assert florida > ohio > oregon > us == 0


def test_a_member_without_the_constants_weights_reads_as_if_they_were_zero():
    network, _ = build(width=8)
    flat = torch.tensor(network.initialise(np.random.default_rng(0)))[None]
    whole, short = (network.unpack(part)["context.1.bias"] for part in (flat, flat[:, :-32]))
    torch.testing.assert_close(whole - short, flat[:, -32:].view(1, 4, 8).sum(dim=1, keepdim=True))
