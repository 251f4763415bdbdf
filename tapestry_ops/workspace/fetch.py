"""Bringing the archive up to date from every source. One source's failure never stops another."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.signals import ILI, POSITIVITY, SIGNALS, Signal
from tapestry_ops.data.feeds import live
from tapestry_ops.data.feeds.fluview import SOURCE as FLUVIEW
from tapestry_ops.data.feeds.web import Client, Download
from tapestry_ops.data.release import Release
from tapestry_ops.hub.git import is_remote
from tapestry_ops.workspace.fetch_hub import Fetched, fetch_hub_alone
from tapestry_ops.workspace.fluview import has_fluview, read_fluview
from tapestry_ops.workspace.workspace import Hub, Workspace


@dataclass(frozen=True)
class FetchReport:
    outcomes: list[Fetched]
    unserved: list[str]
    """The hubs whose data could come from nowhere, or whose local folder is no hub."""

    @property
    def failures(self) -> list[Fetched]:
        return [outcome for outcome in self.outcomes if outcome.error]

    def __str__(self) -> str:
        return "\n".join(map(str, self.outcomes))


@dataclass(frozen=True)
class _Poll:
    """A feed on its way. The download gives None if the archive already has its current releases."""

    source: str
    series: tuple[str, ...]
    """Those that it must give. It may give other diseases' too, from which a model can learn."""
    download: Download[list[Release] | None]
    versioned: bool = False
    """Whether the feed says when it last changed, so that the archive can note what has been read."""


def fetch(workspace: Workspace, hubs: Sequence[Hub | str] | None = None) -> FetchReport:
    """Fetch these hubs (all, unless given) and the CDC's feeds of every disease, which download meanwhile."""
    names = workspace.hubs if hubs is None else [hub if isinstance(hub, str) else hub.name for hub in hubs]
    chosen = [workspace.hub(name) for name in names]
    polls = [*_poll_live_feeds(workspace, chosen), *_poll_fluview(workspace)]
    from_hubs = [fetch_hub_alone(workspace, hub) for hub in chosen]
    from_feeds = [_archive(workspace, poll) for poll in polls]
    fed = {SIGNALS[series].disease for feed in from_feeds for series in feed.series if series in SIGNALS}
    unserved = [
        hub.name
        for hub, outcome in zip(chosen, from_hubs, strict=True)
        if outcome.error and not (hub.is_cdc and hub.disease in fed and is_remote(hub.settings.source))
    ]
    return FetchReport(from_hubs + from_feeds, unserved)


def _poll_live_feeds(workspace: Workspace, hubs: Sequence[Hub]) -> list[_Poll]:
    if workspace.settings.offline:
        return []
    feeds, diseases = workspace.settings.feeds, list(dict.fromkeys(hub.disease for hub in hubs))
    polls = [
        _poll_cdc(
            workspace, feed, tuple(Signal(disease, kind).name for disease in diseases), feeds.limit_seconds
        )
        for feed, kind in live.SIGNAL_FEEDS.items()
    ]
    optional, limit = feeds.optional if "flu" in diseases else [], feeds.optional_limit_seconds
    if "kinsa" in optional:
        client = Client(feeds.timeout_seconds, limit, feeds.retries)
        polls.append(
            _Poll("kinsa", ("kinsa",), Download(partial(live.poll_kinsa, client, feeds.kinsa), limit))
        )
    if "flusurv" in optional:
        polls.append(_poll_cdc(workspace, live.FLUSURV, ("flusurv",), limit))
    return polls


def _poll_cdc(workspace: Workspace, feed: live.CdcFeed, series: tuple[str, ...], limit: float) -> _Poll:
    feeds, origins = workspace.settings.feeds, workspace.archive.origins() - _quarantined(workspace)
    token = feeds.token.get_secret_value() if feeds.token else None
    client = Client(feeds.timeout_seconds, limit, feeds.retries, token)

    def is_held(published: datetime) -> bool:
        return all(_origin(feed.name, name, published) in origins for name in series)

    return _Poll(feed.name, series, Download(partial(feed.poll, client, feeds.cdc, is_held), limit), True)


def _origin(source: str, series: str, published: datetime) -> str:
    return f"{source}:{series}:{published.timestamp():.0f}"


def _quarantined(workspace: Workspace) -> set[str]:
    return {_origin(bad.source, bad.series, bad.published) for bad in workspace.archive.quarantined()}


def _poll_fluview(workspace: Workspace) -> list[_Poll]:
    """Offline and with no folder it is left until training asks for it, which many ensembles never do."""
    settings = workspace.settings
    if has_fluview(workspace) or (settings.offline and not settings.fluview):
        return []
    limit = settings.feeds.optional_limit_seconds
    return [_Poll(FLUVIEW, (ILI, POSITIVITY), Download(partial(read_fluview, workspace), limit))]


def _archive(workspace: Workspace, poll: _Poll) -> Fetched:
    try:
        releases = poll.download.result()
    except TapestryError as error:
        return Fetched(poll.source, error=str(error))
    if releases is None:
        return Fetched(poll.source, series=poll.series)
    origins = {
        release.series: _origin(poll.source, release.series, release.published) for release in releases
    }
    archived = workspace.archive.add(releases, origins.values() if poll.versioned else ())
    broken = _quarantined(workspace)
    sound = tuple(series for series, origin in origins.items() if origin not in broken)
    lacking = ", ".join(series for series in poll.series if series not in sound)
    problem = f"It has no usable release of {lacking}. Try again later." if lacking else None
    return Fetched(poll.source, archived, sound, problem)
