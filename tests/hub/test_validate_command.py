import json
import subprocess
import sys

from typer.testing import CliRunner

from tapestry_ops.cli.main import app
from tests.hub.small_hub import as_text, forecast, make_hub, submit


def run(*arguments):
    return CliRunner().invoke(app, ["validate", *map(str, arguments)])


def test_json_lists_every_check_of_every_file(tmp_path):
    files = [submit(make_hub(tmp_path)), tmp_path / "model-metadata/team-model.yml"]
    result = run(*files, "--json")
    checks = json.loads(result.stdout)
    assert result.exit_code == 1
    assert {tuple(check) for check in checks} == {("file", "check", "status", "message")}
    assert {check["file"] for check in checks} == set(map(str, files))
    assert [check["check"] for check in checks if check["status"] == "fail"] == ["submission_time"]
    assert run(*files, "--ignore-window").exit_code == 0


def test_stricter_checks_are_shown_apart_and_fail_only_on_request(tmp_path):
    hub = make_hub(tmp_path / "hub")
    file = submit(tmp_path / "out", as_text(forecast().replace({"value": {40: 40.5}})))
    result = run(file, "--hub", hub, "--ignore-window")
    assert result.exit_code == 0
    assert "WARN strict_admissions_integer" in result.stdout.partition("Stricter checks")[2]
    result = run(file, "--hub", hub, "--ignore-window", "--strict")
    assert (result.exit_code, "INVALID" in result.stdout) == (1, True)


def test_it_needs_neither_torch_nor_pandas(tmp_path):
    file = submit(make_hub(tmp_path))
    command = [sys.executable, "-X", "importtime", "-m", "tapestry_ops", "validate", file, "--ignore-window"]
    result = subprocess.run(command, capture_output=True, text=True, check=True, cwd=tmp_path)
    imported = {line.split()[-1] for line in result.stderr.splitlines()}
    assert imported & {"torch", "pandas", "numpy"} == {"numpy"}
