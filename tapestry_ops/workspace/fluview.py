"""A workspace's FluView history, which is fetched once."""

from functools import partial

from tapestry_ops.core.signals import ILI, POSITIVITY
from tapestry_ops.data.release import Release
from tapestry_ops.workspace.workspace import Workspace


def ensure_fluview(workspace: Workspace) -> None:
    """Make sure that the archive has the ILI and positivity histories, or say how to get them."""
    if not has_fluview(workspace):
        from tapestry_ops.data.feeds.web import Download

        workspace.archive.add(
            Download(partial(read_fluview, workspace), workspace.settings.feeds.limit_seconds).result()
        )


def has_fluview(workspace: Workspace) -> bool:
    return {ILI, POSITIVITY} <= {release.series for release in workspace.archive.releases()}


def read_fluview(workspace: Workspace) -> list[Release]:
    from tapestry_ops.data.feeds.fluview import SOURCE, fluview_releases

    settings = workspace.settings
    return fluview_releases(
        settings.fluview, workspace.cache / SOURCE, settings.offline, settings.feeds.fluview
    )
