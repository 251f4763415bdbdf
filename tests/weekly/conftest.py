import json
import os
import sys
from datetime import UTC

import pytest
import time_machine

from tests.weekly.world import World, eastern, git

FAKE_GH = """\
#!{python} -IS
import json, pathlib, sys

log = pathlib.Path(sys.argv[0]).with_name("requests.json")
if log.with_name("broken").exists():
    sys.exit("You are not logged in")
requests, options = json.loads(log.read_text()), dict(zip(sys.argv[3::2], sys.argv[4::2]))
if sys.argv[1:3] == ["pr", "list"]:
    print(json.dumps([r for r in requests if r["open"] and r["--head"].endswith(":" + options["--head"])]))
elif sys.argv[1:3] == ["pr", "create"]:
    url, owner = f"https://example.org/pull/{{len(requests) + 1}}", options["--head"].split(":")[0]
    request = options | dict(url=url, open=True, headRepositoryOwner=dict(login=owner))
    log.write_text(json.dumps([*requests, request]))
    print(url)
"""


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
    """All that an online workspace can reach: a fake gh, and one loopback server."""

    def __init__(self, folder, server):
        self.folder, self.server = folder, server

    @property
    def requests(self):
        return json.loads((self.folder / "requests.json").read_text())

    def close_requests(self):
        (self.folder / "requests.json").write_text(json.dumps([r | {"open": False} for r in self.requests]))

    def alerts(self):
        """Those delivered since the last call, as their titles."""
        found = [
            request.json
            for request, reply in self.server.log
            if request.method == "POST" and reply.status_code == 200
        ]
        self.server.clear_log()
        return [alert["title"] for alert in found]


@pytest.fixture
def outside(world, httpserver, tmp_path, monkeypatch):
    """Puts the workspace online. data.cdc.gov is the loopback server, which refuses it."""
    folder = tmp_path / "bin"
    folder.mkdir()
    (folder / "gh").write_text(FAKE_GH.format(python=sys.executable))
    (folder / "gh").chmod(0o755)
    (folder / "requests.json").write_text("[]")
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("TAPESTRY_OFFLINE", "0")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    address = f"127.0.0.1:{httpserver.port}"
    world.set("feeds", {"cdc": f"http://{address}", "optional": [], "retries": 0})
    world.set("alerts", [f"json://{address}/s3cret-alert"])
    world.set("heartbeat", f"http://{address}/s3cret-beat")
    for path in ("/s3cret-alert", "/s3cret-beat"):
        httpserver.expect_request(path).respond_with_data("")
    return Outside(folder, httpserver)


@pytest.fixture(scope="session")
def httpserver_listen_address():
    return "127.0.0.1", 0
