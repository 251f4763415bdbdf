from pathlib import Path

import pytest

from tapestry_ops.demo import run as demo
from tapestry_ops.workspace.models import Model, find_ensemble


def check_demo(cli, folder):
    status, out, error = cli("demo", "--out", folder)
    assert status == 0, error
    file, page = map(Path, out.splitlines())
    text = page.read_text(encoding="utf-8")
    assert "These data are simulated" in text
    assert "Last week&#39;s median" in text
    assert "Relative WIS this season" in text
    status, out, _ = cli("validate", file, "--hub", folder / "simulated" / "hub", "--ignore-window")
    assert status == 0, out


def test_a_second_demo_ends_with_a_valid_file_and_its_page(workspace, cli, monkeypatch):
    """With the ensemble that the folder has already fitted, to be quick."""
    model = Model("Demo", "Small", find_ensemble(workspace, "tiny"))
    monkeypatch.setattr(demo, "model_for", lambda *_: model)
    monkeypatch.setattr(demo, "_ROUNDS", 2)
    check_demo(cli, workspace.root)


@pytest.mark.slow
def test_the_whole_demo(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    check_demo(cli, Path("demo"))


def test_the_demo_leaves_other_folders_alone(cli, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    status, _, error = cli("demo", "--out", tmp_path)
    assert status == 2
    assert "holds other files" in error
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
