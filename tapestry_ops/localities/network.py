"""System4's general network for a user's file: fitted once, on whatever there is to learn from."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta

from platformdirs import user_cache_path

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.locations import UNITED_STATES
from tapestry_ops.core.series import Disease
from tapestry_ops.core.signals import ILI, POSITIVITY
from tapestry_ops.core.weeks import saturday_of
from tapestry_ops.engine.forecaster import Forecaster
from tapestry_ops.ensemble.fitting import Compute, Job, run_jobs
from tapestry_ops.ensemble.member_file import read_member
from tapestry_ops.ensemble.plan import file_name
from tapestry_ops.ensemble.spec import load_ensemble
from tapestry_ops.localities.winters import made_up_winters
from tapestry_ops.members.parent import Parent
from tapestry_ops.members.recipe import Member
from tapestry_ops.members.shape.corpus import OLD_FROM, Corpus
from tapestry_ops.prepare.flu_visits import LAST_WEEK
from tapestry_ops.snapshot.snapshot import Snapshot
from tapestry_ops.workspace.fluview import ensure_fluview
from tapestry_ops.workspace.settings_file import FILE_NAME, parse_settings
from tapestry_ops.workspace.workspace import Workspace

_SEEDS = 3
_NO_HUB = """
team = "local"
hubs.flusight = { source = "none", models.Unused = { ensemble = "system4", outputs = ["ed"] } }
"""


@dataclass(frozen=True, eq=False)
class LocalNetwork:
    parent: Parent
    members: list[Member]
    corpus: Corpus
    snapshot: Snapshot | None
    """The workspace's, in the round that is nearest to the file's."""

    @property
    def lacks(self) -> Iterator[str]:
        if not self.corpus.fluview:
            yield (
                "The network has learned from made-up winters, and not the real US ones of 2010 to 2020. For "
                "those, run this once online, or name a folder with the FluView files in TAPESTRY_FLUVIEW."
            )
        if not self.corpus.modern:
            yield (
                "The network has not learned from recent flu, COVID and RSV seasons. It does so in a "
                "workspace, after `tapestry-ops fetch`."
            )


def fitted_network(workspace: Workspace | None, reference_date: date, disease: Disease) -> LocalNetwork:
    """The members are kept among the workspace's bundles or, with none, in the user's cache folder."""
    ensemble, home = load_ensemble("system4"), workspace or _users_cache()
    parent = next(recipe for recipe in ensemble.recipes.values() if isinstance(recipe, Parent))
    snapshot: Snapshot | None
    if workspace:
        hub = min(workspace.hubs.values(), key=lambda hub: (hub.disease != disease, not hub.is_cdc))
        try:
            forecaster, day = Forecaster(workspace, hub, ensemble), saturday_of(reference_date - timedelta(3))
            snapshot = forecaster.snapshot(day, datetime.now(UTC)).of_disease(disease)
            corpus = Corpus.of(Snapshot.of_fit(forecaster.evidence, forecaster.evidence.cutoff(day)))
        except TapestryError:  # Its hub has not been fetched.
            workspace = None
    if not workspace:
        snapshot, corpus = None, _old_seasons(home)
    jobs = []
    for seed in ensemble.seeds[:_SEEDS]:
        own = corpus if corpus.fluview else replace(corpus, fluview=made_up_winters(seed))
        jobs.append(Job("The network", parent.network.training(own, None), (seed,), home.bundles / "members"))
    run_jobs([job for job in jobs if job.unfitted()], Compute("cpu", home.settings.workers))
    members = [read_member(job.folder / file_name(job.training, *job.seeds)) for job in jobs]
    return LocalNetwork(parent, members, corpus, snapshot)


def _users_cache() -> Workspace:
    """It takes its settings from the environment, and its hub is never read."""
    root = user_cache_path("tapestry-ops") / "local"
    return Workspace(root, parse_settings(_NO_HUB, root / FILE_NAME))


def _old_seasons(home: Workspace) -> Corpus:
    try:
        ensure_fluview(home)
    except TapestryError:
        if home.settings.fluview:
            raise
        return Corpus()
    return Corpus(
        home.archive.history([ILI, POSITIVITY]).as_of(None, OLD_FROM, LAST_WEEK, UNITED_STATES.codes)
    )
