from datetime import date

import numpy as np
import pytest
import scoringrules
import torch

from tapestry_ops.core.errors import UsageError
from tapestry_ops.core.quantiles import LEVELS, MEDIAN
from tapestry_ops.ensemble.spec import load_ensemble
from tapestry_ops.members.neural.batches import draw_batches, stack
from tapestry_ops.members.neural.fold import Fold, Learner
from tapestry_ops.members.neural.losses import fair_crps, quantile_loss, step_loss
from tapestry_ops.members.neural.network import Network
from tapestry_ops.members.neural.pack import Pack
from tapestry_ops.members.neural.reporting.episodes import windows
from tapestry_ops.members.neural.settings import NetworkRecipe
from tapestry_ops.members.neural.training import fit_pack
from tapestry_ops.members.neural.validation import Validation
from tests.made_up import LOCATIONS, POPULATIONS, training_data

DATA = training_data()
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_gpu)]
PINNED = {
    f"{name}/{key}": recipe
    for name in ("system1", "system2-flusurv", "b7", "c1", "system3", "covid")
    for key, recipe in load_ensemble(name).recipes.items()
    if "half_lr" not in key
}


def shrunk(recipe, **training):
    settings = recipe.reading(()).model_dump()
    settings["network"]["width"] = 8
    settings["training"] |= {
        "epochs": 2,
        "patience": 0,
        "ili_steps": min(recipe.training.ili_steps, 9),
    } | training
    return NetworkRecipe.model_validate(settings)


def fit(recipe, seeds, device="cpu", data=DATA):
    return {member.seed: member for member in fit_pack(recipe, data, seeds, device, lambda message: None)}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", PINNED)
def test_a_packs_member_matches_the_same_seed_alone(name, device):
    """Pack-mates change nothing. A pack's size changes rounding, which can swap two nearly equal draws."""
    recipe = shrunk(PINNED[name])
    pack, alone = fit(recipe, [1, 2], device), fit(recipe, [2])[2].weights
    with_another = fit(recipe, [3, 2], device)[2].weights
    np.testing.assert_array_equal(pack[2].weights, with_another)
    start = fit(shrunk(PINNED[name], rate=1e-12), [2])[2].weights
    assert np.linalg.norm(pack[2].weights - alone) < 0.02 * np.linalg.norm(alone - start)
    assert np.abs(pack[1].weights - pack[2].weights).max() > 0.1


@pytest.mark.parametrize("name", PINNED)
def test_a_step_reads_nothing_back_from_its_device(name):
    """A CUDA graph could not hold one that did. Meta tensors have no values, so any such read fails."""
    recipe = shrunk(PINNED[name])
    learner, network = Learner(Fold(recipe, DATA), 1), Network(recipe, LOCATIONS, 2, "meta")
    pack = Pack(network, recipe, torch.tensor(network.initialise(learner.start_rng), device="meta")[None])
    pack.train(stack([learner.epoch()], "meta"), steps=2)
    assert pack.fitted.is_meta


@pytest.mark.parametrize("replaced", [True, False])
def test_voluntary_admissions_reach_a_fit_unless_the_recipe_replaces_them(replaced):
    changed = training_data()
    final = changed.training.final
    final.values[final.index(date(2024, 6, 1)) : final.index(date(2024, 10, 5)), :, 0] /= 20
    recipe = shrunk(PINNED["system3/quantile"], replace_voluntary=replaced)
    assert np.array_equal(fit(recipe, [1])[1].weights, fit(recipe, [1], data=changed)[1].weights) == replaced


@needs_gpu
def test_later_fits_take_no_more_of_the_gpus_memory():
    recipe, held = shrunk(PINNED["system1/A"]), []
    for _ in range(4):
        fit(recipe, [1, 2], "cuda")
        held.append(torch.cuda.memory_reserved())
    assert held[-1] <= held[1]


@needs_gpu
@pytest.mark.parametrize("name", ["system1/A", "system1/B"])
def test_replayed_steps_equal_plain_ones_while_members_drop_out(name, monkeypatch):
    recipe = shrunk(PINNED[name], epochs=12, patience=1, rate=0.1)
    replayed = fit(recipe, [1, 2, 3, 4], "cuda")
    assert len({member.epochs for member in replayed.values()}) > 1
    monkeypatch.setattr("tapestry_ops.members.neural.pack._STEPS_BEFORE_CAPTURE", np.inf)
    for seed, plain in fit(recipe, [1, 2, 3, 4], "cuda").items():
        np.testing.assert_array_equal(replayed[seed].weights, plain.weights)


def test_members_stop_and_are_clipped_on_their_own():
    recipe = shrunk(PINNED["system1/B"], epochs=12, patience=1, rate=0.1)
    recipe = recipe.model_copy(update={"loss": recipe.loss.model_copy(update={"log": 50.0})})
    pack = fit(recipe, [1, 2, 3, 4])
    assert len({member.epochs for member in pack.values()}) > 1
    last = max(pack.values(), key=lambda member: member.epochs)
    alone = fit(recipe, [last.seed])[last.seed]
    assert alone.epochs == last.epochs
    np.testing.assert_allclose(last.weights, alone.weights, atol=1e-3)


@pytest.mark.parametrize("loss", [{}, {"reconstruction": 0.5, "log": 0.3, "four_week_total": 2}])
def test_few_draws_of_few_cells_are_unbiased_for_128_shared_draws_of_all(loss):
    recipe = NetworkRecipe(network={"width": 8}, histories={"kind": "fresh-raw"}, loss=loss)
    learner, network = Learner(Fold(recipe, DATA), 0), Network(recipe, LOCATIONS, 2)
    rng, inputs = np.random.default_rng(0), learner.inputs(learner.histories.typical)
    start = network.initialise(rng)
    weights = torch.tensor(start + 0.15 * rng.normal(size=start.shape), dtype=torch.float32)[
        None
    ].requires_grad_()

    def estimates(repeats, **training):
        settings = recipe.training.model_copy(update=training | {"batch": 1000})
        for _ in range(repeats):
            batch = stack([draw_batches(inputs, learner.fold.labels, recipe, settings, rng)], "cpu").step(0)
            value = step_loss(network, recipe, weights, batch)
            yield [value.item(), *torch.autograd.grad(value, weights)[0][0, -9:].tolist()]

    full = np.array(list(estimates(5, cells=0, draws=128, shared_noise=True)))
    few = np.array(list(estimates(200, cells=12, draws=2)))
    error = np.sqrt(full.var(axis=0, ddof=1) / len(full) + few.var(axis=0, ddof=1) / len(few))
    assert (np.abs(few.mean(axis=0) - full.mean(axis=0)) < 4 * error).all()
    assert error[0] < 0.005 * full[:, 0].mean()


def test_a_short_last_batch_keeps_its_episodes_and_gives_its_padding_no_weight():
    recipe = NetworkRecipe(histories={"kind": "fresh-raw"}, training={"batch": 50})
    learner = Learner(Fold(recipe, DATA), 0)
    batches = learner.epoch()
    assert (len(learner.fold.labels.values), len(batches.cells)) == (103, 3)
    assert set((batches.cells[-1] // learner.fold.labels.values[0].size).tolist()) == {0, 1, 2}


@pytest.mark.parametrize("draws", [2, 23])
def test_the_scores_match_scoringrules(draws):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(20, draws)).astype(np.float32), rng.normal(size=20).astype(np.float32)
    expected = scoringrules.crps_ensemble(y, x, estimator="fair")
    np.testing.assert_allclose(fair_crps(torch.tensor(x), torch.tensor(y)), expected, atol=1e-5)
    q = np.sort(rng.normal(size=(20, 23)))
    expected = scoringrules.crps_quantile(y, q, LEVELS)
    np.testing.assert_allclose(quantile_loss(torch.tensor(q), torch.tensor(y)), expected, atol=1e-5)


def test_the_inner_fit_sees_nothing_of_the_validation_weeks():
    changed, hidden = training_data(), DATA.validation_weeks()
    for vintages in (changed.training, changed.donors):
        vintages.final.values[hidden] *= 5
        vintages.reports[hidden] *= 5
        vintages.reports[np.roll(hidden, 1), ..., -2] *= 5
    assert hidden.sum() == 18 and changed.digest() != DATA.digest()
    assert (
        Validation(NetworkRecipe(), changed).inner.data.digest()
        == Validation(NetworkRecipe(), DATA).inner.data.digest()
    )


@pytest.mark.parametrize("head", ["sampled", "quantile"])
def test_a_fit_beats_no_change_on_another_draw_of_the_epidemic(head):
    recipe = NetworkRecipe(
        network={"width": 16, "head": head}, training={"epochs": 20, "patience": 0, "rate": 0.01}
    )
    unseen = training_data(seed=1).training
    episodes = unseen.as_reported(unseen.episodes(12, unseen.origins[12:-4]))
    truth = windows(unseen.final, episodes.origins, range(1, 5))
    median = fit(recipe, [1])[1].forecast(episodes, POPULATIONS).quantiles[..., MEDIAN]
    assert (
        np.abs(np.log(median / truth)).mean() < 0.5 * np.abs(np.log(episodes.values[..., -1:] / truth)).mean()
    )


@pytest.mark.parametrize("head", ["sampled", "quantile"])
def test_the_half_view_lies_between_raw_and_corrected(head):
    episodes, medians = (
        DATA.training.as_reported(DATA.training.episodes(12, DATA.training.origins[25:26])),
        [],
    )
    for view in ("raw", "half", "corrected"):
        recipe = NetworkRecipe(
            network={"head": head}, nowcaster={"view": view}, histories={"kind": "fresh-raw"}
        )
        medians.append(
            fit(shrunk(recipe), [1])[1].forecast(episodes, POPULATIONS).quantiles[0, 0, 0, 0, MEDIAN]
        )
    assert medians[0] < medians[1] < medians[2]


def test_validation_scores_every_cell_of_the_hidden_weeks_once():
    recipe = NetworkRecipe(histories={"kind": "fresh-raw"})
    validation = Validation(recipe, DATA)
    batch = validation.batch(Learner(validation.inner, 1))
    hidden = DATA.training.final.values[DATA.validation_weeks()]
    assert sorted(batch.labels[0].tolist()) == pytest.approx(sorted(hidden.repeat(4)))


@pytest.mark.parametrize("retired", [{"training": {"calibrate": True}}, {"nowcaster": {"model": "neural"}}])
def test_a_retired_setting_is_read_but_not_fitted(retired):
    with pytest.raises(UsageError, match="Delete them from the ensemble's file"):
        NetworkRecipe(**retired).prepare(None)
