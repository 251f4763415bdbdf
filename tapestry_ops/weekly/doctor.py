"""Checking that this node can do a Wednesday's work. It fits nothing, and pushes nothing."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Literal

from pydantic import SecretStr

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.data.feeds.live import SIGNAL_FEEDS, CdcFeed
from tapestry_ops.data.feeds.socrata import DataSet
from tapestry_ops.data.feeds.web import Client
from tapestry_ops.engine.forecaster import Forecaster
from tapestry_ops.ensemble.device import find_gpus
from tapestry_ops.hub.git import Git, GitError, is_remote
from tapestry_ops.weekly.alerts import Alert, beat, notify, service
from tapestry_ops.weekly.entry import Entry
from tapestry_ops.weekly.faults import explain
from tapestry_ops.weekly.fits import ends_in_time
from tapestry_ops.weekly.fork import WORKFLOW_SCOPE
from tapestry_ops.weekly.github import account
from tapestry_ops.weekly.records import eastern
from tapestry_ops.weekly.seasons import winter_alarm
from tapestry_ops.workspace.metadata import metadata_file, placeholders
from tapestry_ops.workspace.workspace import Hub, Workspace

Verdict = tuple[Literal["pass", "warn", "fail", "skipped"], str]

_OFFLINE: Verdict = "skipped", "This node is offline."
_SECONDS = 20
_LEAST_FREE_GB = 1


@dataclass(frozen=True)
class Doctor:
    workspace: Workspace
    send_alert: bool = False

    def examine(self) -> Iterator[tuple[str, Verdict]]:
        for name, check in self._checks():
            try:
                yield name, check()
            except Exception as error:
                yield name, ("fail", explain(error))

    def _checks(self) -> Iterator[tuple[str, Callable[[], Verdict]]]:
        yield "disk", self._disk
        yield "git", lambda: ("pass", f"Version {Git(self.workspace.root).require_version()}.")
        yield from ((f"feed {feed.name}", partial(self._feed, feed)) for feed in SIGNAL_FEEDS)
        for hub in self.workspace.hubs.values():
            yield f"{hub.name} hub", partial(self._hub, hub)
            for name, model in hub.settings.models.items():
                yield f"{hub.name} {name} bundle", partial(self._bundle, hub, name)
                if not model.shadow:
                    yield f"{hub.name} {name} metadata", partial(self._metadata, hub, name)
            yield f"{hub.name} fork", partial(self._fork, hub)
        yield "gh", self._gh
        yield "GPU", self._gpu
        for number, address in enumerate(self.workspace.settings.alerts, 1):
            yield f"alert address {number}", partial(self._alert, address)
        if not self.workspace.settings.alerts:
            yield "alerts", lambda: ("warn", "Nobody will hear of a failure. Set `alerts`.")
        yield "heartbeat", self._heartbeat

    def _unready(self, message: str) -> Verdict:
        """What blocks sending is a failure only where sending is automatic."""
        return "fail" if self.workspace.settings.send.automatic else "warn", message

    def _disk(self) -> Verdict:
        tempfile.TemporaryFile(dir=self.workspace.root).close()
        if (free := shutil.disk_usage(self.workspace.root).free / 1e9) < _LEAST_FREE_GB:
            return "fail", f"Only {free:.2f} GB are free. Make room; trials/ and cache/ can go."
        return "pass", f"{free:,.0f} GB free."

    def _feed(self, feed: CdcFeed) -> Verdict:
        if self.workspace.settings.offline:
            return _OFFLINE
        feeds = self.workspace.settings.feeds
        client = Client(_SECONDS, _SECONDS, 0, feeds.token.get_secret_value() if feeds.token else None)
        return "pass", f"Last updated on {eastern(DataSet(client, feeds.cdc, feed.data_set).updated())}."

    def _hub(self, hub: Hub) -> Verdict:
        hub.repository.update()
        now = datetime.now(UTC)
        coming = hub.rounds.next_after(now)
        if alarm := winter_alarm([coming] if coming else [], now):
            return "fail", alarm
        due = f"The next round is due {eastern(coming.deadline)}." if coming else "No round is announced."
        if not is_remote(hub.settings.source):
            return "warn", f"{due} It is a local copy, which only you update. Unattended, give the hub's URL."
        return "pass", due

    def _bundle(self, hub: Hub, name: str) -> Verdict:
        now = datetime.now(UTC)
        if (round_ := hub.rounds.next_after(now)) is None:
            return "skipped", "No round is announced."
        model = Entry.of(self.workspace, hub, name, round_).model
        forecaster = Forecaster(self.workspace, hub, model.ensemble)
        if (cutoff := forecaster.evidence.cutoff(round_.reference_date).instant) > now:
            return "skipped", f"It will be fitted on the data of {cutoff:%Y-%m-%d}."
        if seconds := forecaster.seconds_to_train(round_.reference_date):
            minutes = max(round(seconds / 60), 1)
            cost = f"{model.ensemble.name} needs a fit of about {minutes} min on this node's CPUs"
            if ends_in_time(seconds, now, round_.deadline):
                return "warn", f"{cost}, which the next `run` starts."
            return (
                "fail",
                f"{cost}, too long for the next deadline. Run `tapestry-ops train` on a faster node.",
            )
        members = sum(map(len, map(forecaster.bundle(round_.reference_date).members, model.ensemble.recipes)))
        return "pass", f"{members} members of {model.ensemble.name} are sound."

    def _metadata(self, hub: Hub, name: str) -> Verdict:
        if (path := metadata_file(self.workspace, hub, name)) is None:
            return self._unready("There is none. Run `tapestry-ops fetch`, which writes a template.")
        if unfilled := placeholders(path):
            return self._unready(f"Fill in {', '.join(unfilled)} in {path}.")
        return "pass", f"{path.name} has no placeholders."

    def _fork(self, hub: Hub) -> Verdict:
        offline, fork = self.workspace.settings.offline, hub.settings.fork
        if fork is None:
            return self._unready(f"`submit` needs one. Fork the hub, and set hubs.{hub.name}.fork.")
        if offline and is_remote(fork):
            return _OFFLINE
        with tempfile.TemporaryDirectory(prefix="tapestry-") as folder:
            git = Git(Path(folder), "file" if offline else None)
            git.run("init", "--quiet", "--bare")
            try:
                commit = git.text("commit-tree", git.text("mktree"), "-m", "Check access")
            except GitError:
                return (
                    "fail",
                    "git cannot commit here. Set user.name and user.email with `git config --global`.",
                )
            try:
                git.run(
                    "push", "--dry-run", "--", fork, f"{commit}:refs/heads/access-check", seconds=_SECONDS
                )
            except GitError as error:
                raise TapestryError(
                    f"git cannot push to it: {error}. Check the address, and your key."
                ) from None
        return "pass", "git can push to it without a prompt."

    def _gh(self) -> Verdict:
        if self.workspace.settings.offline:
            return _OFFLINE
        try:
            login, scopes = account()
        except TapestryError as error:
            return self._unready(f"{error} Until then, you open each pull request from a link.")
        if scopes is None or not {"repo", "public_repo"} & set(scopes):
            return (
                "warn",
                "This token may not open requests. Use a classic one, with `public_repo`.",
            )
        if "workflow" not in scopes:
            return "warn", f"It is logged in as {login}. {WORKFLOW_SCOPE}"
        return "pass", f"It is logged in as {login}."

    def _gpu(self) -> Verdict:
        settings = self.workspace.settings
        if settings.slurm:
            if shutil.which("sbatch"):
                return "pass", "Fits go to Slurm."
            return "fail", "[slurm] is set, and there is no sbatch here. Remove it, or use a cluster node."
        gpus = find_gpus() if settings.device != "cpu" else None
        if gpus and gpus.proved:
            agreed = f"Training steps on {', '.join(gpus.proved)} agree with the CPU's."
            return "warn" if gpus.refused else "pass", " ".join([agreed, *gpus.refused])
        reasons = gpus.refused if gpus else ()
        if settings.device == "cuda":
            return "fail", " ".join(['device is "cuda", and no GPU works.', *reasons])
        on_cpu = f"Fits run on {settings.workers} CPU workers."
        return "warn" if reasons else "pass", " ".join([*(reasons or ["None is used."]), on_cpu])

    def _alert(self, address: SecretStr) -> Verdict:
        service(address)
        if self.workspace.settings.offline:
            return _OFFLINE
        if not self.send_alert:
            return "pass", "It is well formed. --send-alert tries it."
        notify(address, Alert("", "success", "tapestry-ops: a test", "Alerts from this node reach you."))
        return "pass", "A test alert was accepted."

    def _heartbeat(self) -> Verdict:
        if (address := self.workspace.settings.heartbeat) is None:
            return "warn", "Nobody will notice a dead scheduler. Set `heartbeat`."
        if self.workspace.settings.offline:
            return _OFFLINE
        if not self.send_alert:
            return "pass", "It is set. --send-alert tries it."
        beat(address)
        return "pass", "A beat was accepted."
