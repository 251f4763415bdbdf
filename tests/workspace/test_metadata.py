import json
import subprocess

import pytest
import yaml

from tapestry_ops.hub.validation import validate
from tapestry_ops.workspace.create import create_workspace
from tapestry_ops.workspace.metadata import metadata_file, placeholders, write_templates
from tests.weekly.world import World

SCHEMA = "hub-config/model-metadata-schema.json"


def test_only_the_hubs_that_merge_by_themselves_ask_who_sends(tmp_path, real_hubs):
    workspace = create_workspace(tmp_path, "Team", list(real_hubs.values()))
    for hub in workspace.hubs.values():
        path = metadata_file(workspace, hub, next(iter(hub.settings.models)))
        assert ("designated_github_users" in placeholders(path)) == (hub.name != "flusight")
        assert {check.status for check in validate(path, hub.repository.path)} == {"pass"}


@pytest.fixture
def team(tmp_path, real_hubs):
    """In a FluSight whose schema has the fields of 2026-27."""
    subprocess.run(["git", "clone", "-qs", real_hubs["flusight"], tmp_path / "hub"], check=True)
    schema = json.loads((tmp_path / "hub" / SCHEMA).read_text())
    targets = {"type": "array", "items": {"enum": ["wk inc flu hosp", "peak inc flu hosp"]}}
    schema["properties"] |= {"baseline_model": {"type": "boolean"}, "designated_targets": targets}
    (tmp_path / "hub" / SCHEMA).write_text(json.dumps(schema))
    create_workspace(tmp_path, "Team", [tmp_path / "hub"])
    return World(tmp_path, None, tmp_path / "hub")


def test_the_method_follows_the_ensemble_until_it_is_edited(team):
    path = team.root / "submissions/flusight/model-metadata/Team-System2.yml"

    def with_ensemble(name):
        team.set("hubs.flusight.models.System2.ensemble", name)
        write_templates(team.workspace, team.workspace.hub("flusight"))
        assert {check.status for check in validate(path, team.hub)} == {"pass"}
        return yaml.safe_load(path.read_text())

    path.write_text(path.read_text().replace("team_name: TODO", "team_name: Ours  # kept"))
    fields = with_ensemble("system2")
    assert "tree nowcasters" in fields["methods_long"] and "Samples are" in fields["methods_long"]
    assert "Kinsa" in fields["data_inputs"] and "Nowcasters" in fields["backfill_adjustment"]
    assert fields["designated_targets"] == ["wk inc flu hosp", "peak inc flu hosp"]
    assert (fields["baseline_model"], with_ensemble("baseline")["baseline_model"]) == (False, True)

    fields = with_ensemble("system3")
    assert "chain ladder" in fields["backfill_adjustment"] and "FluView" in fields["data_inputs"]
    assert "nowcaster" not in path.read_text().lower() and "Ours  # kept" in path.read_text()

    path.write_text(path.read_text().replace("methods: An", "methods: Our own"))
    assert with_ensemble("system2")["methods"].startswith("Our own")
