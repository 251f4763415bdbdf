"""A bundle's description of itself."""

from __future__ import annotations

import platform
from datetime import date, datetime
from importlib.metadata import version
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import AwareDatetime, BaseModel, StringConstraints

from tapestry_ops.core.choices import Protocol
from tapestry_ops.core.files import sha256
from tapestry_ops.core.weeks import deadline_on, season_name
from tapestry_ops.data.release import ReleaseInfo

if TYPE_CHECKING:
    from tapestry_ops.ensemble.plan import Plan

_LIBRARIES = ("tapestry-ops", "torch", "numpy", "scikit-learn")


class ReleaseEntry(BaseModel, frozen=True):
    id: str
    series: str
    source: str
    published: AwareDatetime
    label: str

    @classmethod
    def of(cls, release: ReleaseInfo) -> Self:
        return cls.model_validate(release, from_attributes=True)


class MemberEntry(BaseModel, frozen=True):
    recipe: str
    recipe_hash: str
    seed: int
    epochs: int
    file: Annotated[str, StringConstraints(pattern=r"^[\w-]+\.safetensors$")]
    sha256: str


class Manifest(BaseModel, frozen=True):
    format: Literal[1] = 1
    id: str
    ensemble: str
    ensemble_hash: str
    model_version: int = 1
    """Read by older versions. The members' file names say which code fitted them."""
    hub: str | None = None
    """None for a bundle that did not record it, whose ensemble has one disease."""
    protocol: Protocol
    cutoff: AwareDatetime
    backfilled: AwareDatetime | None = None
    """The last release after the cut-off from which earlier weeks were taken."""
    seasons: tuple[str, ...]
    seeds: tuple[int, ...]
    covariates: tuple[str, ...]
    absent_covariates: tuple[str, ...]
    notes: tuple[str, ...]
    releases: tuple[ReleaseEntry, ...]
    """The newest release of each signal and source that the fit saw. It saw the earlier ones too."""
    versions: dict[str, str]
    members: tuple[MemberEntry, ...]
    left_out: dict[str, str] = {}
    """The optional recipes that could not be fitted, and why."""

    @classmethod
    def of(cls, plan: Plan, folder: Path) -> Self:
        """`folder` holds the plan's members, fitted."""
        from tapestry_ops.ensemble.member_file import read_member
        from tapestry_ops.ensemble.plan import file_name

        entries, notes, snapshot = [], dict[str, None](), plan.snapshot
        for (name, training), seed in product(plan.trainings.items(), plan.seeds):
            member = read_member(path := folder / file_name(training, seed))
            notes |= dict.fromkeys(member.notes)
            entry = {"recipe": name, "recipe_hash": training.recipe.key, "epochs": member.epochs}
            entries.append(
                MemberEntry.model_validate(entry | {"seed": seed, "file": path.name, "sha256": sha256(path)})
            )
        absent = tuple(name for name in plan.ensemble.recipe_covariates if name not in plan.covariates)
        notes |= {f"trained without {name}, which the archive lacks": None for name in absent}
        seasons = {season for training in plan.trainings.values() for season in training.seasons}
        assert snapshot.cutoff is not None
        return cls(
            id=plan.id,
            ensemble=plan.ensemble.name,
            ensemble_hash=plan.ensemble.digest,
            hub=plan.hub,
            protocol=snapshot.protocol,
            cutoff=snapshot.instant,
            backfilled=max((release.published for release in snapshot.cutoff.backfills), default=None),
            seasons=tuple(map(season_name, sorted(seasons))),
            seeds=plan.seeds,
            covariates=plan.covariates,
            absent_covariates=absent,
            notes=tuple(notes),
            releases=tuple(map(ReleaseEntry.of, snapshot.releases([s.name for s in snapshot.signals]))),
            versions={"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES},
            members=tuple(entries),
            left_out=plan.left_out,
        )

    @property
    def season(self) -> int:
        """The one that it serves."""
        return self.cutoff.year - (self.cutoff < deadline_on(date(self.cutoff.year, 9, 30)))

    @property
    def known_by(self) -> datetime:
        return self.backfilled or self.cutoff

    def with_seeds(self, seeds: tuple[int, ...]) -> Self:
        members = tuple(member for member in self.members if member.seed in seeds)
        return self.model_copy(update={"seeds": seeds, "members": members})

    @property
    def trained_on_stand_ins(self) -> bool:
        return self.protocol == "prospective" and any(r.published > self.known_by for r in self.releases)
