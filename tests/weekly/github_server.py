"""The part of GitHub's REST interface that sending uses, on loopback, over repositories on disk.

The real `gh` speaks plain HTTP to the host github.localhost, and takes this server as its proxy.
"""

import json
import re
import subprocess

from werkzeug import Response

TOKEN = "loopback-token"


class GitHub:
    def __init__(self, server, folder, hub):
        """A fork OWNER/NAME is `folder`/OWNER/NAME.git. Any other repository is `hub`."""
        self.folder, self.hub = folder, hub
        self.pulls, self.scopes, self.is_logged_in = [], "repo, workflow", True
        server.expect_request(re.compile("/(user|repos/.*)$")).respond_with_handler(self._answer)
        proxy = f"http://127.0.0.1:{server.port}"
        self.environment = {
            **dict.fromkeys(("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"), proxy),
            **dict.fromkeys(("no_proxy", "NO_PROXY"), "127.0.0.1"),
            "GH_HOST": "github.localhost",
            "GH_TOKEN": TOKEN,
            "GH_CONFIG_DIR": str(folder / "gh"),
            "XDG_STATE_HOME": str(folder / "gh"),
            "GH_NO_UPDATE_NOTIFIER": "1",
            "GH_TELEMETRY": "0",
            "DO_NOT_TRACK": "1",
        }

    def _answer(self, request):
        status, body = self._route(request)
        body = {"message": body} if status >= 400 else body
        headers = {"X-OAuth-Scopes": self.scopes, "Content-Type": "application/json"}
        return Response(json.dumps(body), status, headers)

    def _route(self, request):
        if not self.is_logged_in or TOKEN not in request.headers.get("Authorization", ""):
            return 401, "Bad credentials"
        match request.method, request.path.split("/")[1:]:
            case "GET", ["user"]:
                return 200, {"login": "alice"}
            case "GET", ["repos", _, _]:
                return 200, {"default_branch": "main"}
            case "GET", ["repos", owner, name, "pulls"]:
                return 200, self._find(repository=f"{owner}/{name}", **request.args)
            case "POST", ["repos", owner, name, "pulls"]:
                return self._open(f"{owner}/{name}", request.json)
            case "POST", ["repos", owner, name, "git", "refs"]:
                return self._point(owner, name, request.json["ref"], request.json["sha"], exists=False)
            case "PATCH", ["repos", owner, name, "git", *ref]:
                return self._point(owner, name, "/".join(ref), request.json["sha"], exists=True)
        return 404, "Not Found"

    def _find(self, **wanted):
        return [pull for pull in self.pulls if wanted.items() <= pull.items()]

    def _open(self, repository, fields):
        owner, branch = fields["head"].split(":")
        if not any(
            _git(fork, "rev-parse", "--verify", branch) for fork in self.folder.glob(f"{owner}/*.git")
        ):
            return 422, "Validation Failed: head is invalid"
        if owner != "alice" and fields.get("maintainer_can_modify", True):
            return 422, "Fork collab can't be granted by someone without permission"
        if self._find(repository=repository, head=fields["head"], state="open"):
            return 422, "A pull request already exists"
        link = f"https://example.org/pull/{len(self.pulls) + 1}"
        self.pulls.append(fields | {"repository": repository, "state": "open", "html_url": link})
        return 201, self.pulls[-1]

    def _point(self, owner, name, ref, commit, exists):
        fork = self.folder / owner / f"{name}.git"
        if _git(fork, "rev-parse", "--verify", ref) != exists:
            return 422, "Reference does not exist" if exists else "Reference already exists"
        return (200, {}) if _git(fork, "fetch", self.hub, f"+{commit}:{ref}") else (422, "No such object")


def _git(folder, *arguments):
    return subprocess.run(["git", "-C", folder, *arguments], capture_output=True).returncode == 0
