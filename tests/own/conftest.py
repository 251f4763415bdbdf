from datetime import date

import pytest

import tapestry_ops as ops

DAY = date(2026, 1, 10)
FLAT = """
def flat(data, tasks, factor=1):
    newest = data.sort_values("target_end_date").groupby(["target", "location"]).observation.last()
    rows = tasks.join(newest, on=["target", "location"])
    return tasks.assign(value=factor * rows.observation * (0.5 + rows.output_type_id))
"""


class Team:
    """A workspace into which a team writes its models and ensembles."""

    flat = FLAT

    def __init__(self, root):
        self.root, self.api = root, ops.open_workspace(root)

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    def function(self, body, name="student"):
        """`body` is that of `forecast(data, tasks)`, and may call `flat`."""
        lines = "".join(f"    {line}\n" for line in body.strip("\n").splitlines())
        self.write(f"models/{name}.py", f"{FLAT}\n\ndef forecast(data, tasks):\n{lines}")

    def ensemble(self, recipe, top='extends = "baseline"', name="ours"):
        self.write(f"ensembles/{name}.toml", f"{top}\n[recipes.theirs]\n{recipe}\n")

    def forecast(self, ensemble="ours", day=DAY, **options):
        return self.api.forecast(day, ensemble, **options)

    def why_left_out(self, ensemble="ours"):
        """The round must have gone on as if the recipe were not there."""
        forecast = self.forecast(ensemble)
        assert forecast.weights == {"flat": 1}
        (note,) = [note for note in forecast.notes if note.text.startswith("left out the recipe theirs: ")]
        assert note.kind == "left out"
        return note.text


@pytest.fixture
def team(workspace):
    return Team(workspace.root)
