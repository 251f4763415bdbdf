import os
import subprocess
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
