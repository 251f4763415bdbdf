import os
import re
import shutil
import subprocess
from html import unescape
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")

for name in [name for name in os.environ if name.startswith("TAPESTRY_")]:
    del os.environ[name]
os.environ |= {
    "TAPESTRY_OFFLINE": "1",
    "OMP_NUM_THREADS": "1",
    "GIT_ALLOW_PROTOCOL": "file",
    "GIT_AUTHOR_NAME": "tests",
    "GIT_AUTHOR_EMAIL": "tests@example.org",
    "GIT_COMMITTER_NAME": "tests",
    "GIT_COMMITTER_EMAIL": "tests@example.org",
}


@pytest.fixture(scope="session")
def real_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data are not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def real_hubs(real_data, tmp_path_factory):
    """Clones of the three real hubs, by name. Tests must not change them."""
    folder = tmp_path_factory.mktemp("hubs")
    hubs = {name: folder / name for name in ("flusight", "covid", "rsv")}
    for name, path in hubs.items():
        subprocess.run(["git", "clone", "-q", real_data / "hubs" / f"{name}.bundle", path], check=True)
    return hubs


TINY = """
extends = "demo"
seeds = [1, 2]
backtest_seeds = [1, 2, 3, 4, 5]

[recipes.A]
network.width = 8
training = { epochs = 12, rate = 0.01 }
histories.kind = "fresh-raw"

[recipes.B]
network.width = 8
training = { epochs = 12, rate = 0.01 }
nowcaster = { pairs = "real", weeks = 1 }
"""


@pytest.fixture(scope="session")
def _prepared(tmp_path_factory):
    from tapestry_ops.demo.run import create_demo_workspace
    from tapestry_ops.engine.forecaster import Forecaster
    from tapestry_ops.workspace.fetch import fetch
    from tapestry_ops.workspace.models import find_ensemble
    from tapestry_ops.workspace.workspace import Workspace

    root = tmp_path_factory.mktemp("prepared")
    _, simulated = create_demo_workspace(root)
    settings = root / "tapestry.toml"
    settings.write_text(settings.read_text().replace('ensemble = "demo"', 'ensemble = "tiny"'))
    (root / "ensembles").mkdir()
    (root / "ensembles" / "tiny.toml").write_text(TINY)
    workspace = Workspace.open(root)
    fetch(workspace)
    forecaster = Forecaster(workspace, workspace.hub("flusight"), find_ensemble(workspace, "tiny"))
    forecaster.bundle(simulated.last_round)
    return root


@pytest.fixture
def workspace(_prepared, tmp_path, monkeypatch):
    """A private copy of the demo's workspace, as the current folder.

    Its simulated hub ends with the round of 2026-01-10. It is fetched, and its model Demo-Small has the
    ensemble `tiny`, fitted for 2025-26.
    """
    from tapestry_ops.workspace.workspace import Workspace

    root = shutil.copytree(_prepared, tmp_path / "workspace", symlinks=True)
    monkeypatch.chdir(root)
    return Workspace.open(root)


@pytest.fixture
def cli(monkeypatch, capsys):
    """Call the command line in this process. Returns the exit status, stdout and stderr."""
    from tapestry_ops.cli.main import main

    def call(*arguments):
        capsys.readouterr()
        monkeypatch.setattr("sys.argv", ["tapestry-ops", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code or 0, *capsys.readouterr()

    return call


@pytest.fixture
def words():
    """What a reader sees of a page, or of a part of one, on one line."""

    def read(html):
        visible = re.sub(r"<(style|svg)\b.*?</\1>", " ", html, flags=re.S)
        return " ".join(unescape(re.sub(r"<[^>]+>", " ", visible)).split())

    return read
