import shutil
from datetime import UTC

import pytest
import time_machine

from tests.weekly.github_server import GitHub
from tests.weekly.world import World, eastern, git


@pytest.fixture
def clock():
    with time_machine.travel(eastern("2026-01-07 18:00").astimezone(UTC)) as traveller:
        yield traveller


@pytest.fixture
def pages(monkeypatch):
    """The review pages that were asked for. Drawing them is most of a run's time, and is tested elsewhere."""
    asked = []

    def write(*arguments):
        asked.append(path := arguments[-1])
        path.parent.mkdir(exist_ok=True)
        path.touch()

    monkeypatch.setattr("tapestry_ops.report.review_page.write_review_page", write)
    return asked


@pytest.fixture
def world(workspace, clock, pages):
    """The simulated workspace on Wednesday 2026-01-07 at 18:00. The week's data are out."""
    return World(workspace.root, clock)


@pytest.fixture
def fork(world, tmp_path):
    """A fork of the hub that is two commits behind it. The model's metadata are filled in."""
    path = tmp_path / "alice" / "hub.git"
    git(tmp_path, "clone", "-q", "--bare", world.hub, path)
    git(path, "update-ref", "HEAD", "HEAD~2")
    git(path, "config", "uploadpack.allowFilter", "true")
    world.set("hubs.flusight.fork", str(path))
    metadata = world.root / "submissions/flusight/model-metadata/Demo-Small.yml"
    metadata.write_text(metadata.read_text().replace("TODO", "filled"))
    return path


class Outside:
    """All that an online workspace can reach: one loopback server, which the real gh takes for GitHub."""

    def __init__(self, github, server):
        self.github, self.server = github, server

    @property
    def requests(self):
        return self.github.pulls

    def close_requests(self):
        for request in self.requests:
            request["state"] = "closed"

    def alerts(self):
        """Those delivered since the last call, as their titles."""
        found = [
            request.json
            for request, reply in self.server.log
            if request.path == "/s3cret-alert" and reply.status_code == 200
        ]
        self.server.clear_log()
        return [alert["title"] for alert in found]


@pytest.fixture
def outside(world, httpserver, tmp_path, monkeypatch):
    """Puts the workspace online. data.cdc.gov is the loopback server, which refuses it."""
    if not shutil.which("gh"):
        pytest.skip("gh is not installed")
    github = GitHub(httpserver, tmp_path, world.hub)
    for name, value in github.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("TAPESTRY_OFFLINE", "0")
    address = f"127.0.0.1:{httpserver.port}"
    world.set("feeds", {"cdc": f"http://{address}", "optional": [], "retries": 0})
    world.set("alerts", [f"json://{address}/s3cret-alert"])
    world.set("heartbeat", f"http://{address}/s3cret-beat")
    for path in ("/s3cret-alert", "/s3cret-beat"):
        httpserver.expect_request(path).respond_with_data("")
    return Outside(github, httpserver)


@pytest.fixture(scope="session")
def httpserver_listen_address():
    return "127.0.0.1", 0
