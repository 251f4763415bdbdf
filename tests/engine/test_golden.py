"""Golden forecasts, which tie the keys of fits and predictions to the code and the defaults.

When one fails, raise the version that it names, then delete golden.json and run this again to record it anew.
"""

import json
from datetime import date
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from tapestry_ops.core.locations import LOCATIONS, UNITED_STATES
from tapestry_ops.core.panel import Panel
from tapestry_ops.core.quantiles import LEVELS
from tapestry_ops.core.signals import signals_of
from tapestry_ops.ensemble.mixing import mix
from tapestry_ops.ensemble.skill import weigh_by_record
from tapestry_ops.ensemble.spec import MIXING_VERSION, Ensemble, load_ensemble
from tapestry_ops.members.neural.settings import NetworkRecipe
from tapestry_ops.members.neural.training import fit_pack
from tapestry_ops.members.recipe import Member
from tapestry_ops.members.shape.corpus import Corpus
from tapestry_ops.prepare.screening import Screened
from tests import made_up

GOLDEN = Path(__file__).with_name("golden.json")
RECIPES = [
    "system1 A",
    "system1 B",
    "system2 B5_confirmed_candidate_1",
    "c1 C1",
    "system3 sampled",
    "system3 quantile",
]
DATA = made_up.training_data()
PANEL = DATA.training.final.between(DATA.training.final.weeks[20], DATA.training.final.weeks[79])
SNAPSHOT = SimpleNamespace(
    panel=PANEL,
    signals=signals_of("flu"),
    populations=made_up.POPULATIONS,
    geography=UNITED_STATES.select(PANEL.locations).with_populations(
        dict(zip(PANEL.locations, made_up.POPULATIONS.tolist(), strict=True))
    ),
    screened=Screened(PANEL, (), np.linspace(1, 1.5, 12).reshape(6, 2)),
)


@cache
def fitted(name):
    """A pinned recipe, shrunk, and its member."""
    ensemble, recipe = name.split()
    table = load_ensemble(ensemble).recipes[recipe].model_dump()
    table["inputs"] |= {"covariates": [], "diseases": []}
    table["network"]["width"] = 8
    table["training"] |= {"epochs": 2, "ili_steps": min(table["training"]["ili_steps"], 3)}
    table["histories"]["realisations"] = 1
    recipe = NetworkRecipe.model_validate(table)
    (member,) = (network.to_member() for network in fit_pack(recipe, DATA, [1], "cpu", lambda _: None))
    return recipe, Member(1, member.arrays, settings=recipe.stated())


def predicted(name):
    recipe, member = fitted(name)
    return recipe.predict([member], SNAPSHOT)


def figures(quantiles):
    """Each signal's and level's mean logarithm, in which ED shares count as much as admissions."""
    return np.log(quantiles[..., ::2] + 1e-4).mean(axis=(-4, -2)).ravel().round(5).tolist()


def check(name, version, found, what, same=lambda old, new: new == pytest.approx(old, abs=1e-3)):
    golden = json.loads(GOLDEN.read_text()) if GOLDEN.exists() else {}
    if name not in golden:
        entries = sorted((golden | {name: [version, found]}).items())
        GOLDEN.write_text(
            "{\n" + ",\n".join(f"{json.dumps(k)}: {json.dumps(v)}" for k, v in entries) + "\n}\n"
        )
        pytest.fail(f"{name} was recorded just now. Commit {GOLDEN.name}.")
    assert golden[name][0] == version, f"The version was raised. Delete {name}'s line in {GOLDEN.name}."
    assert same(golden[name][1], found), f"{name} has changed, and its key has not. Raise {what}."


@pytest.mark.parametrize("name", RECIPES)
def test_a_fit_and_its_prediction(name):
    recipe, member = fitted(name)
    weights = member.arrays["weights"][:: len(member.arrays["weights"]) // 20].astype(float).round(5).tolist()
    check(f"fit of {name}", [recipe.fit_version], weights, "fit_version")
    versions = [recipe.fit_version, recipe.prediction_version]
    check(f"prediction of {name}", versions, figures(predicted(name).quantiles), "prediction_version")


def test_the_baseline():
    (recipe,) = load_ensemble("baseline").recipes.values()
    found = figures(recipe.predict([], SNAPSHOT).quantiles)
    check("baseline", [recipe.prediction_version], found, "prediction_version")


def test_the_shape_network_and_the_trend():
    recipes = load_ensemble("system4").recipes
    recipe = recipes["general"].model_copy(update={"steps": 10})
    weeks = np.arange(150)[:, None, None] + np.arange(len(LOCATIONS))[:, None] % 5
    waves = np.exp(2 * np.cos(weeks * 2 * np.pi / 52))
    fluview = Panel(date(2016, 1, 2), LOCATIONS, ("ili", "positivity"), waves * [1, 2])
    corpus = Corpus(
        fluview, (("flu", Panel(date(2022, 1, 1), LOCATIONS, PANEL.series, waves * [50, 0.005])),)
    )
    (member,) = recipe.training(corpus, "flu").fit([1], "cpu", lambda _: None)
    weights = (100 * member.arrays["out"][::20, ::9].astype(float)).round(5).ravel().tolist()
    check("fit of the shape network", [recipe.fit_version], weights, "fit_version")
    for name, kind in {"shape network": recipe, "trend": recipes["trend"]}.items():
        found = figures(kind.predict([member], SNAPSHOT).quantiles)
        check(f"prediction of the {name}", [kind.fit_version, kind.prediction_version], found, "a version")


def test_skill_weights():
    truth = np.log(PANEL.values + 1e-4)
    made = {
        name: truth[-3, ..., None, None] + np.zeros((4, 1)) + spread * (LEVELS - 0.5)
        for name, spread in [("a", 1), ("b", 1.5)]
    }
    weights = weigh_by_record({"a": 1, "b": 1}, {2: made, 3: made}, truth, np.ones((6, 2))).weights
    check("skill weights", [MIXING_VERSION], list(weights.values()), "MIXING_VERSION")


@pytest.mark.parametrize(("name", "weight"), [("system1", 1), ("system3", 1), ("system3", 3), ("system4", 3)])
def test_mixing(name, weight):
    flat = load_ensemble("baseline").recipes["flat"].predict([], SNAPSHOT)
    recipes = {"flat": flat, "high": type(flat)(1.7 * flat.quantiles)}
    mixed = mix(load_ensemble(name), recipes, {"flat": weight, "high": 1}, SNAPSHOT)
    check(f"mixing of {name}, {weight} to 1", [MIXING_VERSION], figures(mixed), "MIXING_VERSION")


def test_the_defaults():
    """A key leaves defaults out. A new setting is free, and a changed default is a changed model."""

    def kept(old, new):
        return all(new.get(name, value) == value for name, value in old.items())

    recipe = NetworkRecipe()
    ensemble = Ensemble(name="any", recipes={"any": recipe}).model_dump(mode="json", exclude={"recipes"})
    flat = json.loads(pd.json_normalize(recipe.model_dump(mode="json")).iloc[0].to_json())
    check("the network's defaults", [recipe.fit_version], flat, "fit_version", kept)
    check("an ensemble's defaults", [MIXING_VERSION], ensemble, "MIXING_VERSION", kept)
