"""Creating, opening and filling a workspace, with simulated hubs and loopback feeds."""

import json
import shutil
import subprocess
import sys
from datetime import date, timedelta

import jsonschema
import pytest
import yaml

from tapestry_ops.cli.main import main
from tapestry_ops.core.choices import OUTPUTS
from tapestry_ops.core.errors import TapestryError, UsageError
from tapestry_ops.core.signals import DISEASES
from tapestry_ops.demo.simulation import simulate_hub
from tapestry_ops.workspace.create import create_workspace
from tapestry_ops.workspace.fetch import fetch
from tapestry_ops.workspace.fluview import ensure_fluview
from tapestry_ops.workspace.metadata import metadata_file, placeholders
from tapestry_ops.workspace.workspace import Workspace
from tests import feed_server as fake

FLU = "wk inc flu hosp"


@pytest.fixture(scope="module")
def hubs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    return {
        disease: simulate_hub(
            folder / name, disease=disease, seasons=1, locations=["01"], until=date(2025, 9, 3)
        )
        for name, disease in [("first", "flu"), ("second", "covid")]
    }


@pytest.fixture
def server(monkeypatch):
    """Online, with every feed on loopback."""
    with fake.feed_server() as server:
        monkeypatch.delenv("TAPESTRY_OFFLINE")
        monkeypatch.setenv("TAPESTRY_FEEDS__CDC", server.address)
        monkeypatch.setenv("TAPESTRY_FEEDS__KINSA", f"{server.address}/kinsa.csv.gz")
        monkeypatch.setenv("TAPESTRY_FEEDS__FLUVIEW", server.address)
        monkeypatch.setenv("TAPESTRY_FEEDS__RETRIES", "0")
        yield server


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", ["tapestry-ops", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, "".join(capsys.readouterr())

    return run


def held(workspace):
    return {(release.source, release.series) for release in workspace.archive.releases()}


def failed(report):
    return {outcome.source for outcome in report.failures}


def test_init_offline_with_the_default_hub(run, tmp_path):
    assert run("init", "--team", "Team")[0] == 0
    models = Workspace.open(tmp_path).hubs["flusight"].settings.models
    assert [(name, model.ensemble, model.outputs) for name, model in models.items()] == [
        ("System4", "system4", list(OUTPUTS)),
        ("System2", "system2", list(OUTPUTS)),
        ("System1", "system1", list(OUTPUTS)),
    ]
    status, output = run("fetch")
    assert (status, "TAPESTRY_OFFLINE" in output) == (1, True)


def test_init_never_overwrites(run, tmp_path):
    (tmp_path / "tapestry.toml").write_text("mine")
    assert run("init", "--team", "Team")[0] == 2
    assert (tmp_path / "tapestry.toml").read_text() == "mine"


@pytest.mark.parametrize(
    ("team", "sources", "message"),
    [
        ("My-Team", [], "letters, digits or underscores"),
        ("Team", ["."], "is not a hub"),
        ("Team", ["covid", "https://example.org/covid19-hub.git"], "Two of the hubs"),
        ("Team", ["https://example.org/hub"], "which disease"),
    ],
)
def test_a_refused_init_leaves_nothing(run, tmp_path, team, sources, message):
    status, output = run("init", "--team", team, *(f"--hub={source}" for source in sources))
    assert (status, message in output, list(tmp_path.iterdir())) == (2, True, [])


def test_the_commented_examples_in_new_settings_are_valid(tmp_path):
    path = create_workspace(tmp_path, "Team", ["rsv"]).root / "tapestry.toml"
    text = path.read_text()
    for key in ("device", "alerts", "fork", "extensions", "hold"):
        text = text.replace(f"# {key} =", f"{key} =")
    path.write_text(text)
    assert Workspace.open(tmp_path).hubs["rsv"].settings.hold == [date(2026, 12, 26)]


def test_a_workspace_is_found_from_below_and_can_be_moved(tmp_path, hubs):
    inner = shutil.copytree(hubs["flu"].path, tmp_path / "old" / 'a "hub" {é}')
    fetch(create_workspace(tmp_path / "old", "Team", [inner, hubs["covid"].path]))
    moved = (tmp_path / "old").rename(tmp_path / "new")

    workspace = Workspace.open(moved / "submissions" / "covid")

    assert workspace.root == moved
    assert str(fetch(workspace)) == "flusight: nothing new\ncovid: nothing new"
    with pytest.raises(UsageError, match="tapestry-ops init"):
        Workspace.open(tmp_path)


def test_opening_a_workspace_loads_no_array_library(tmp_path):
    create_workspace(tmp_path, "Team")
    script = (
        "import sys; from tapestry_ops.workspace.workspace import Workspace; w = Workspace.open(); "
        "w.hubs, w.archive.releases(); print({'numpy', 'pandas', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True) == "set()\n"


def test_templates_fit_each_real_hubs_schema(tmp_path, real_hubs):
    workspace = create_workspace(tmp_path, "Team", list(real_hubs.values()))
    assert list(workspace.hubs) == ["flusight", "covid", "rsv"]
    for hub in workspace.hubs.values():
        path = metadata_file(workspace, hub, next(iter(hub.settings.models)))
        schema = json.loads((hub.repository.path / "hub-config/model-metadata-schema.json").read_text())
        jsonschema.validate(
            yaml.safe_load(path.read_text()), schema, format_checker=jsonschema.FormatChecker()
        )
        assert {"team_name", "model_contributors.email", "website_url"} <= set(placeholders(path))


def test_metadata_come_from_the_hub_once_registered_and_edits_are_kept(tmp_path, hubs):
    clone = shutil.copytree(hubs["flu"].path, tmp_path / "hub")
    registered = clone / "model-metadata" / "Team-System1.yaml"
    registered.parent.mkdir(exist_ok=True)
    registered.write_text("team_name: Team")
    workspace = create_workspace(tmp_path, "Team", [clone])
    hub = workspace.hubs["flusight"]
    template, first = sorted((workspace.submissions(hub) / "model-metadata").iterdir())
    assert first.name == "Team-System4.yml"
    assert all(yaml.safe_load(path.read_text())["designated_model"] for path in (template, first))
    assert placeholders(template)
    template.write_text(template.read_text().replace("TODO", "filled"))

    fetch(workspace)

    assert metadata_file(workspace, hub, "System1") == registered
    assert metadata_file(workspace, hub, "System2") == template
    assert placeholders(template) == []


def test_fetch_reads_every_source_once_and_keeps_every_disease(tmp_path, hubs, server, monkeypatch):
    monkeypatch.setenv("TAPESTRY_FLUVIEW", str(hubs["flu"].fluview))
    monkeypatch.setenv("TAPESTRY_FEEDS__TOKEN", "secret")
    workspace = create_workspace(tmp_path, "Team", [hubs["flu"].path])

    assert fetch(workspace).failures == []
    assert held(workspace) == {
        *(("hub", FLU), ("hub", "wk inc flu prop ed visits")),
        *((f"nhsn-{kind}", f"wk inc {name} hosp") for kind in ("preliminary", "final") for name in DISEASES),
        *(("nssp", f"wk inc {name} prop ed visits") for name in DISEASES),
        *(("kinsa", "kinsa"), ("flusurv", "flusurv"), ("fluview", "ili"), ("fluview", "positivity")),
    }
    assert workspace.archive.releases(FLU)[-1].source == "nhsn-preliminary"
    assert [r.route for r in server.requests if "X-App-Token" not in r.headers] == ["/kinsa.csv.gz"]

    server.requests.clear()
    server.rows[fake.FINAL] = fake.nhsn_rows(300)
    server.updated[fake.FINAL] += timedelta(weeks=1)
    report = fetch(workspace)
    assert [outcome.source for outcome in report.outcomes if outcome.archived.added] == ["nhsn-final"]
    downloads = {r.route for r in server.requests if r.route.startswith("/resource") or "rows" in r.route}
    assert downloads == {f"/resource/{fake.FINAL}.json"}


def test_a_feed_that_lacks_another_disease_has_not_failed(tmp_path, hubs, server):
    workspace = create_workspace(tmp_path, "Team", [hubs["covid"].path])
    server.rows[fake.FINAL] = [{k: v for k, v in row.items() if "rsv" not in k} for row in fake.nhsn_rows()]
    assert "nhsn-final" not in [outcome.source for outcome in fetch(workspace).failures]
    assert ("nhsn-final", FLU) in held(workspace)


def test_either_the_hub_or_cdc_is_enough(tmp_path, hubs, server, run):
    unreachable = f"{server.address}/covid-hub.git"
    workspace = create_workspace(tmp_path, "Team", [unreachable, hubs["flu"].path])
    report = fetch(workspace)
    assert (failed(report), report.unserved) == ({"covid", "fluview"}, [])

    server.fault = lambda request: request.answer(b"", 503)
    assert fetch(workspace).unserved == ["covid"]
    status, output = run("fetch")
    assert status == 1
    assert "flusight: nothing new" in output
    assert "nssp: failed. 127.0.0.1 answered with status 503" in output


def test_an_empty_or_quarantined_feed_does_not_count_as_data(tmp_path, server):
    server.rows = dict.fromkeys(server.rows, ()) | {fake.FINAL: fake.nhsn_rows(-100)}
    workspace = create_workspace(tmp_path, "Team", [f"{server.address}/rsv.git"])
    first, second = fetch(workspace), fetch(workspace)
    assert first.unserved == second.unserved == ["rsv"]
    assert "values are negative" in str(first)


def test_a_wrong_local_hub_fails_although_cdc_answers(tmp_path, hubs, server, monkeypatch):
    create_workspace(tmp_path, "Team", ["flusight", "rsv"])
    monkeypatch.setenv("TAPESTRY_HUBS__FLUSIGHT__SOURCE", "gone")
    monkeypatch.setenv("TAPESTRY_HUBS__RSV__SOURCE", str(hubs["covid"].path))
    report = fetch(Workspace.open(tmp_path))
    assert report.unserved == ["flusight", "rsv"]
    assert "a hub for covid, not for rsv" in str(report)


def test_optional_feeds_that_hang_do_not_block_the_week(tmp_path, hubs, server, monkeypatch):
    monkeypatch.setenv("TAPESTRY_FEEDS__OPTIONAL_LIMIT_SECONDS", "0.2")
    server.fault = lambda request: (
        not request.route.endswith(".json") and request.drip(b"HTTP/1.0 200 OK\r\n")
    )
    workspace = create_workspace(tmp_path, "Team", [hubs["flu"].path])
    report = fetch(workspace)
    assert (failed(report), report.unserved) == ({"kinsa", "flusurv", "fluview"}, [])
    assert ("nhsn-preliminary", FLU) in held(workspace)


def test_offline_contacts_no_host(tmp_path, hubs, server, monkeypatch):
    monkeypatch.setenv("TAPESTRY_OFFLINE", "1")
    workspace = create_workspace(tmp_path, "Team", [hubs["flu"].path])
    assert fetch(workspace).failures == []
    with pytest.raises(TapestryError, match="TAPESTRY_FLUVIEW"):
        ensure_fluview(workspace)
    assert server.requests == []


def test_fluview_is_needed_only_until_the_archive_has_it(tmp_path, hubs, monkeypatch):
    create_workspace(tmp_path, "Team")
    for folder in (hubs["flu"].fluview, tmp_path / "gone"):
        monkeypatch.setenv("TAPESTRY_FLUVIEW", str(folder))
        ensure_fluview(Workspace.open(tmp_path))
    assert len(Workspace.open(tmp_path).archive.releases()) == 2


def test_import_adds_all_its_files_or_none(tmp_path, run):
    workspace = create_workspace(tmp_path, "Team")
    header = "as_of,target,target_end_date,location,observation\n"
    (tmp_path / "good.csv").write_text(f"{header}2026-01-07,{FLU},2026-01-03,01,12\n")
    (tmp_path / "negative.csv").write_text(f"{header}2026-01-09,{FLU},2026-01-03,01,-5\n")

    status, output = run("import", "good.csv", "absent.csv")
    assert (status != 0, "absent.csv" in output, held(workspace)) == (True, True, set())
    assert run("import", "negative.csv")[0] == 1
    assert run("import", "good.csv") == (0, "Releases: 1 added, 0 already held, 0 quarantined\n")
    assert held(workspace) == {("import", FLU)}
