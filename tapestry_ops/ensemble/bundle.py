"""Bundles: a manifest for each fitted ensemble, over one shared folder of members."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.files import sha256, write_text
from tapestry_ops.ensemble.fitting import Job
from tapestry_ops.ensemble.manifest import Manifest
from tapestry_ops.ensemble.member_file import damaged, read_member
from tapestry_ops.ensemble.plan import Plan, fit_key
from tapestry_ops.ensemble.spec import Ensemble
from tapestry_ops.members.recipe import Member


@dataclass(frozen=True, eq=False)
class Bundle:
    """Its members are read, and checked, when they are first needed."""

    manifest: Manifest
    path: Path
    _read: dict[str, list[Member]] = field(default_factory=dict)

    @property
    def is_whole(self) -> bool:
        return all(self._file(entry.file).exists() for entry in self.manifest.members)

    def members(self, recipe: str) -> list[Member]:
        if recipe not in self._read:
            entries = [entry for entry in self.manifest.members if entry.recipe == recipe]
            members = [read_member(self._file(entry.file)) for entry in entries]
            for entry in entries:
                if sha256(self._file(entry.file)) != entry.sha256:  # Fitted anew on other hardware, say.
                    raise damaged(self.path, f"its hash of {entry.file} differs")
            self._read[recipe] = members
        return self._read[recipe]

    def _file(self, name: str) -> Path:
        return self.path.parents[1] / "members" / name


@dataclass(frozen=True)
class BundleStore:
    folder: Path

    def missing(self, plans: Sequence[Plan]) -> list[Job]:
        """One job for each recipe that has members still to fit."""
        jobs: dict[tuple[str, tuple[int, ...]], Job] = {}
        for plan in plans:
            for name, training in plan.trainings.items():
                job = Job(
                    f"{name} ({plan.snapshot.last_week})", training, plan.seeds, self.folder / "members"
                )
                if job.unfitted():
                    jobs.setdefault((fit_key(training), plan.seeds), job)
        return list(jobs.values())

    def unrecorded(self, plan: Plan) -> Bundle:
        """A fitted plan's bundle for a backtest, which must not change what serves a season."""
        return Bundle(Manifest.of(plan, self.folder / "members"), self.path_of(plan))

    def record(self, plan: Plan, replacing: Sequence[Bundle] = ()) -> Bundle:
        """Write a fitted plan's manifest. Those that it replaces go to a folder beside it."""
        path = self.path_of(plan)
        if not path.exists():
            write_text(path, self.unrecorded(plan).manifest.model_dump_json(indent=1))
        bundle = Bundle(_read_manifest(path), path)
        if (bundle.manifest.id, bundle.manifest.ensemble_hash) != (plan.id, plan.ensemble.digest):
            raise damaged(path, "it describes other recipes, seeds or data")
        for old in (old.path for old in replacing if old.path != path):
            (old.parent / "replaced").mkdir(exist_ok=True)
            old.replace(old.parent / "replaced" / old.name)
        return bundle

    def bundles(self, ensemble: Ensemble, hub: str, seeds: Sequence[int]) -> list[Bundle]:
        """The ensemble's prospective bundles for a hub, cut down to these seeds, in order of preference."""
        found = []
        for path in (self.folder / ensemble.name).glob("*.json"):
            with suppress(TapestryError):
                found.append((_read_manifest(path), path))
        found.sort(key=lambda b: (b[0].season, len(b[0].seeds), b[0].known_by, b[1].stat().st_mtime))
        return [
            Bundle(manifest.with_seeds(tuple(seeds)), path)
            for manifest, path in reversed(found)
            if (manifest.ensemble_hash, manifest.protocol) == (ensemble.digest, "prospective")
            and manifest.hub in (hub, None)
            and set(seeds) <= set(manifest.seeds)
        ]

    def path_of(self, plan: Plan) -> Path:
        return self.folder / plan.ensemble.name / f"{plan.id}.json"


def _read_manifest(path: Path) -> Manifest:
    try:
        return Manifest.model_validate_json(path.read_bytes())
    except ValidationError as error:
        problem = error.errors()[0]
        if problem["loc"] == ("format",) and problem["type"] == "literal_error":
            raise TapestryError(f"{path} was written by a newer tapestry-ops. Upgrade to use it.") from None
        raise damaged(path, problem["msg"]) from None
