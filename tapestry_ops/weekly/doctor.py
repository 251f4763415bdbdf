"""Checking that this node can do a Wednesday's work. It fits nothing, and pushes nothing."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from pydantic import SecretStr

from tapestry_ops.data.feeds.live import SIGNAL_FEEDS, CdcFeed
from tapestry_ops.data.feeds.socrata import DataSet
from tapestry_ops.data.feeds.web import Client
from tapestry_ops.engine.forecaster import Forecaster
from tapestry_ops.ensemble.device import find_gpus
from tapestry_ops.hub.git import Git, is_remote
from tapestry_ops.weekly.alerts import Alert, beat, notify, service
from tapestry_ops.weekly.doctor_sending import OFFLINE, SECONDS, Diagnosis, Sending
from tapestry_ops.weekly.entry import Entry
from tapestry_ops.weekly.faults import explain
from tapestry_ops.weekly.fits import ends_in_time
from tapestry_ops.weekly.records import eastern
from tapestry_ops.weekly.seasons import winter_alarm
from tapestry_ops.workspace.workspace import Hub, Workspace

_LEAST_FREE_GB = 1


@dataclass(frozen=True)
class Doctor:
    workspace: Workspace
    send_alert: bool = False

    def examine(self) -> Iterator[tuple[str, Diagnosis]]:
        for name, check in self._checks():
            try:
                yield name, check()
            except Exception as error:
                yield name, ("fail", explain(error))

    def _checks(self) -> Iterator[tuple[str, Callable[[], Diagnosis]]]:
        sending = Sending(self.workspace)
        yield "disk", self._disk
        yield "git", lambda: ("pass", f"Version {Git(self.workspace.root).require_version()}.")
        yield from ((f"feed {feed.name}", partial(self._feed, feed)) for feed in SIGNAL_FEEDS)
        for hub in self.workspace.hubs.values():
            yield f"{hub.name} hub", partial(self._hub, hub)
            for name, model in hub.settings.models.items():
                yield f"{hub.name} {name} bundle", partial(self._bundle, hub, name)
                if not model.shadow:
                    yield f"{hub.name} {name} metadata", partial(sending.metadata, hub, name)
            yield f"{hub.name} fork", partial(sending.fork, hub)
        yield "gh", sending.gh
        yield "GPU", self._gpu
        for number, address in enumerate(self.workspace.settings.alerts, 1):
            yield f"alert address {number}", partial(self._alert, address)
        if not self.workspace.settings.alerts:
            yield "alerts", lambda: ("warn", "Nobody will hear of a failure. Set `alerts`.")
        yield "heartbeat", self._heartbeat

    def _disk(self) -> Diagnosis:
        tempfile.TemporaryFile(dir=self.workspace.root).close()
        if (free := shutil.disk_usage(self.workspace.root).free / 1e9) < _LEAST_FREE_GB:
            return "fail", f"Only {free:.2f} GB are free. Make room; trials/ and cache/ can go."
        return "pass", f"{free:,.0f} GB free."

    def _feed(self, feed: CdcFeed) -> Diagnosis:
        if self.workspace.settings.offline:
            return OFFLINE
        feeds = self.workspace.settings.feeds
        client = Client(SECONDS, SECONDS, 0, feeds.token.get_secret_value() if feeds.token else None)
        return "pass", f"Last updated on {eastern(DataSet(client, feeds.cdc, feed.data_set).updated())}."

    def _hub(self, hub: Hub) -> Diagnosis:
        hub.repository.update()
        now = datetime.now(UTC)
        coming = hub.rounds.next_after(now)
        if alarm := winter_alarm([coming] if coming else [], now):
            return "fail", alarm
        due = f"The next round is due {eastern(coming.deadline)}." if coming else "No round is announced."
        if not is_remote(hub.settings.source):
            return "warn", f"{due} It is a local copy, which only you update. Unattended, give the hub's URL."
        return "pass", due

    def _bundle(self, hub: Hub, name: str) -> Diagnosis:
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

    def _gpu(self) -> Diagnosis:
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

    def _alert(self, address: SecretStr) -> Diagnosis:
        service(address)
        if self.workspace.settings.offline:
            return OFFLINE
        if not self.send_alert:
            return "pass", "It is well formed. --send-alert tries it."
        notify(address, Alert("", "success", "tapestry-ops: a test", "Alerts from this node reach you."))
        return "pass", "A test alert was accepted."

    def _heartbeat(self) -> Diagnosis:
        if (address := self.workspace.settings.heartbeat) is None:
            return "warn", "Nobody will notice a dead scheduler. Set `heartbeat`."
        if self.workspace.settings.offline:
            return OFFLINE
        if not self.send_alert:
            return "pass", "It is set. --send-alert tries it."
        beat(address)
        return "pass", "A beat was accepted."
