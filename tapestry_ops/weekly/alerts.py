"""Telling people, through apprise. Addresses are secrets, so no message or log names one."""

import hashlib
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from pydantic import AwareDatetime, SecretStr

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.weekly.records import Record, state_path
from tapestry_ops.workspace.workspace import Workspace

log = logging.getLogger(__name__)

_REMEMBERED = timedelta(days=60)
_HEARTBEAT_SECONDS = 10


@dataclass(frozen=True)
class Alert:
    key: str
    """Alerts with the same key are delivered once."""
    level: Literal["success", "warning", "failure"]
    title: str
    body: str


class _Delivered(Record, frozen=True):
    times: dict[str, AwareDatetime]


def deliver(workspace: Workspace, alerts: Sequence[Alert]) -> None:
    """Never raises. What an address did not get is tried again by the next run that is online."""
    settings, now = workspace.settings, datetime.now(UTC)
    if settings.offline or not settings.alerts or not alerts:
        return
    path, times = state_path(workspace, "alerts.json"), {}
    with suppress(OSError):
        earlier = (_Delivered.read(path) or _Delivered(times={})).times
        times = {key: time for key, time in earlier.items() if now - time < _REMEMBERED}
    for number, address in enumerate(settings.alerts, 1):
        try:
            for alert in alerts:
                key = hashlib.sha256(f"{address.get_secret_value()} {alert.key}".encode()).hexdigest()[:24]
                if key not in times:
                    notify(address, alert)
                    times[key] = now
        except TapestryError as error:
            log.warning("Alert address %d: %s", number, error)
    with suppress(OSError):  # On a full disk, an alert twice is better than none.
        _Delivered(times=times).write(path)


def notify(address: SecretStr, alert: Alert) -> None:
    if not service(address).notify(alert.body, alert.title, alert.level, body_format="text"):
        raise TapestryError("The alert was not accepted. Check the address and the network.")


def service(address: SecretStr) -> Any:
    try:
        import apprise
    except ImportError:
        raise TapestryError("Alerts need apprise. Run `pip install 'tapestry-ops[alerts]'`.") from None
    for name in ("apprise", "urllib3.connectionpool"):  # Their messages quote the address.
        logging.getLogger(name).disabled = True
    notifier = apprise.Apprise()
    if not notifier.add(address.get_secret_value()):
        raise TapestryError("It is not an address that apprise knows. Correct `alerts`.")
    return notifier


def beat(address: SecretStr) -> None:
    import requests

    try:
        requests.get(address.get_secret_value(), timeout=_HEARTBEAT_SECONDS, stream=True).raise_for_status()
    except (requests.RequestException, ValueError) as error:
        raise TapestryError(
            f"The heartbeat was not accepted ({type(error).__name__}). Check `heartbeat` and the network."
        ) from None
