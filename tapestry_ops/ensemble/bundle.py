"""Bundles: a manifest for each fitted ensemble, over one shared folder of members."""

import platform
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from pydantic import ValidationError

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.files import sha256, write_text
from tapestry_ops.core.weeks import season_name
from tapestry_ops.ensemble.fitting import Compute, Job, run_jobs
from tapestry_ops.ensemble.manifest import Manifest, MemberEntry, ReleaseEntry
from tapestry_ops.ensemble.plan import Plan
from tapestry_ops.ensemble.spec import MODEL_VERSION, Ensemble, digest_of
from tapestry_ops.members.neural.member import Member
from tapestry_ops.members.neural.member_file import damaged, read_member

_LIBRARIES = ("tapestry-ops", "torch", "numpy", "scikit-learn")


@dataclass(frozen=True, eq=False)
class Bundle:
    manifest: Manifest
    members: dict[str, list[Member]]
    """By recipe name, in the order of the seeds."""


@dataclass(frozen=True)
class BundleStore:
    folder: Path

    def missing(self, plans: Sequence[Plan]) -> list[Job]:
        """One job for each recipe that has members still to fit."""
        jobs: dict[str, Job] = {}
        for plan in plans:
            for recipe in plan.recipes:
                job = Job(
                    f"{recipe.name} ({plan.fit.last_week})", recipe, plan.seeds, self.folder / "members"
                )
                if job.unfitted():
                    jobs.setdefault(f"{recipe.digest}{plan.seeds}", job)
        return list(jobs.values())

    def fit(self, plans: Sequence[Plan], compute: Compute) -> None:
        """Fit whatever the plans lack, and record their bundles. Safe to kill and to repeat."""
        for plan in plans:
            if self.missing([plan]):  # A member that is fitted again may differ in its last digits.
                self.manifest_path(plan).unlink(missing_ok=True)
        run_jobs(self.missing(plans), compute)
        for plan in plans:
            path = self.manifest_path(plan)
            if not path.exists():
                write_text(path, self._describe(plan).model_dump_json(indent=1))

    def open(self, plan: Plan) -> Bundle:
        path = self.manifest_path(plan)
        manifest = _read_manifest(path)
        expected = [recipe.file_name(seed) for recipe in plan.recipes for seed in plan.seeds]
        stated = manifest.id, manifest.ensemble_hash, [member.file for member in manifest.members]
        if stated != (plan.id, plan.ensemble.digest, expected):
            raise damaged(path, "it describes other recipes, seeds or data")
        return self.load(manifest)

    def load(self, manifest: Manifest) -> Bundle:
        members: dict[str, list[Member]] = {}
        for entry in manifest.members:
            path = self.folder / "members" / entry.file
            if not path.exists():
                raise TapestryError(f"The bundle lacks {path}. Run `tapestry-ops train` to fit it again.")
            members.setdefault(entry.recipe, []).append(read_member(path))
            if sha256(path) != entry.sha256:  # A sound member, fitted anew on other hardware, say.
                raise damaged(self._path(manifest.ensemble, manifest.id), f"its hash of {path.name} differs")
        return Bundle(manifest, members)

    def manifests(self, ensemble: Ensemble) -> list[Manifest]:
        """The readable bundles of this very ensemble, the latest cut-off first."""
        found = []
        for path in (self.folder / ensemble.name).glob("*.json"):
            try:
                found.append(_read_manifest(path))
            except TapestryError:
                continue
        matching = [manifest for manifest in found if manifest.ensemble_hash == ensemble.digest]
        return sorted(matching, key=lambda manifest: (manifest.cutoff, len(manifest.seeds)), reverse=True)

    def manifest_path(self, plan: Plan) -> Path:
        return self._path(plan.ensemble.name, plan.id)

    def _path(self, ensemble: str, bundle_id: str) -> Path:
        return self.folder / ensemble / f"{bundle_id}.json"

    def _describe(self, plan: Plan) -> Manifest:
        entries, notes = [], dict[str, None]()
        for recipe in plan.recipes:
            for seed in plan.seeds:
                path = self.folder / "members" / recipe.file_name(seed)
                member = read_member(path)
                notes |= dict.fromkeys(member.notes)
                entries.append(
                    MemberEntry(
                        recipe=recipe.name,
                        recipe_hash=digest_of(recipe.recipe),
                        seed=seed,
                        epochs=member.epochs,
                        file=path.name,
                        sha256=sha256(path),
                    )
                )
        ensemble = plan.ensemble
        used = tuple(
            c for c in ensemble.covariates if any(c in r.recipe.inputs.covariates for r in plan.recipes)
        )
        absent = tuple(name for name in ensemble.covariates if name not in used)
        notes |= {f"trained without {name}, which the archive lacks": None for name in absent}
        return Manifest(
            id=plan.id,
            ensemble=ensemble.name,
            ensemble_hash=ensemble.digest,
            model_version=MODEL_VERSION,
            protocol=plan.fit.protocol,
            cutoff=plan.fit.cutoff,
            seasons=tuple(season_name(season) for season in plan.recipes[0].data.training.seasons),
            seeds=plan.seeds,
            covariates=used,
            absent_covariates=absent,
            notes=tuple(notes),
            releases=tuple(ReleaseEntry.of(release) for release in plan.releases),
            versions={"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES},
            members=tuple(entries),
        )


def _read_manifest(path: Path) -> Manifest:
    try:
        return Manifest.model_validate_json(path.read_bytes())
    except ValidationError as error:
        problem = error.errors()[0]
        if problem["loc"] == ("format",) and problem["type"] == "literal_error":
            raise TapestryError(f"{path} was written by a newer tapestry-ops. Upgrade to use it.") from None
        raise damaged(path, problem["msg"]) from None
