"""A team's own model through the weekly run, the gate and the fork."""

import pytest

from tests.weekly.conftest import clock, fork, pages, world  # noqa: F401
from tests.weekly.world import git

FUNCTION = 'function = "student:forecast"'


@pytest.fixture
def live(team, world):  # noqa: F811
    team.function("return flat(data, tasks)")
    team.ensemble(FUNCTION)
    world.set("hubs.flusight.models.Small", {"ensemble": "ours", "outputs": ["admissions"]})
    return world


def test_only_what_the_present_source_gives_is_sent(team, live, fork, cli):  # noqa: F811
    live.run()
    team.function("return flat(data, tasks, 1.2)")
    status, _, errors = cli("submit")
    assert status == 1
    assert "changed since the file was made" in errors
    live.run()
    assert cli("submit")[0] == 0
    assert live.provenance().weights == {"flat": 0.5, "theirs": 0.5}
    sent = git(fork, "show", f"{live.file().stem}:model-output/Demo-Small/{live.file().name}")
    assert sent == live.file().read_text().strip()


@pytest.mark.slow
def test_the_next_run_takes_in_a_model_that_has_recovered(team, live):
    team.function("open('ready').close()\nreturn flat(data, tasks)")
    state = live.state()
    assert (state.stage, state.fallback) == ("ready", None)
    assert "recipe theirs" in state.left_out[0]
    made = live.provenance().made
    live.run()
    assert live.provenance().made == made
    team.write("ready", "")
    assert not live.state().left_out


@pytest.mark.slow
def test_an_edit_does_not_get_past_the_gate(team, live, cli):
    live.set("hubs.flusight.models.Small.ensemble", "baseline")
    team.api.backtest("ours")
    original = (team.root / "models/student.py").read_text()
    team.function("return flat(data, tasks, 1.2)")
    assert "since its file or the model code changed" in cli("promote", "ours", "--override", "a trial")[2]
    team.write("models/student.py", original)
    assert cli("promote", "ours", "--override", "a trial")[0] == 0
    team.function("return flat(data, tasks, 1.2)")
    assert "changed since it was promoted" in live.state().left_out[0]
    team.write("models/student.py", original)
    assert not live.state().left_out
    assert "theirs" in live.provenance().weights
