import pytest

from tapestry_ops.core.errors import UsageError
from tapestry_ops.ensemble.spec import load_ensemble


@pytest.mark.parametrize(
    ("name", "recipes"),
    [
        ("system1", 2),
        ("system2", 8),
        ("system2-flusurv", 9),
        ("b7", 3),
        ("system3", 2),
        ("covid", 2),
        ("rsv", 2),
    ],
)
def test_the_pinned_ensembles(name, recipes):
    ensemble = load_ensemble(name)
    assert (len(ensemble.recipes), ensemble.seeds) == (recipes, tuple(range(42, 52)))
    assert ensemble.combine == ("average" if name == "system1" else "mixture")


def test_system1_and_system2_are_as_pinned():
    """If this fails, users' cached fits no longer match their recipes."""
    a, b = load_ensemble("system1").recipes.values()
    assert (a.inputs.lookback, a.network.width, a.training.batch, a.training.patience) == (12, 96, 8, 25)
    assert (a.training.rate, a.training.epochs, a.nowcaster.l2, a.nowcaster.weeks) == (0.002, 160, 30, 2)
    assert (b.training.rate, b.training.epochs, b.nowcaster.l2, b.errors.strength) == (0.0005, 240, 3, 1)
    assert [load_ensemble(name).digest[:12] for name in ("system1", "system2")] == [
        "a3c5e9974cca",
        "53bcece78e15",
    ]


@pytest.mark.parametrize("name", ["system1", "system2", "b7", "system3", "covid", "rsv"])
def test_only_the_researchs_ensembles_have_another_key_than_in_the_first_release(name):
    ensemble = load_ensemble(name)
    assert (ensemble.key == ensemble.digest) == (name in ("system3", "covid", "rsv"))


def test_a_file_can_extend_another_and_be_saved_by_notepad(tmp_path):
    text = 'extends = "System2"\r\n[recipes.B_blocks3]\r\nnetwork.width = 32\r\n'
    (tmp_path / "mine.toml").write_text(text, encoding="utf-8-sig")
    mine, system2 = load_ensemble("mine", [tmp_path]), load_ensemble("system2")
    assert (mine.recipes["B_blocks3"].network.width, mine.recipes["B_blocks3"].network.blocks) == (32, 3)
    assert mine.recipes["A_blocks3"] == system2.recipes["A_blocks3"]
    assert mine.published is None and mine.digest != system2.digest


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[recipes.A]\nnetwork.widht = 3", "recipes.A.network.widht: no such setting"),
        ("[recipes.A]\ntraining.rate = -1", "greater than 0"),
        ("[recipes.A]\ninputs.final_flag = true", "first-reports"),
        ("published.tolerance = 1\n[recipes.A]", "needs a score"),
        ('[recipes.A]\nlike = "Z"', "names no template"),
        ("seeds = [1, 1]\n[recipes.A]", "listed twice"),
        ('extends = "mine"', "extends itself"),
        ("recipes = 3", "as a table"),
        ("[recipes.A", "not UTF-8 TOML"),
        ("", "at least 1"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(UsageError, match=message):
        load_ensemble(tmp_path / "mine.toml")


def test_a_users_file_cannot_pass_for_a_pinned_ensemble(tmp_path):
    (tmp_path / "system1.toml").write_text("[recipes.A]")
    with pytest.raises(UsageError, match="Rename it"):
        load_ensemble("system1", [tmp_path])
