"""A bundle's description of itself."""

from typing import Annotated, Literal, Self

from pydantic import AwareDatetime, BaseModel, StringConstraints

from tapestry_ops.data.release import ReleaseInfo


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
    model_version: int
    protocol: Literal["prospective", "published"]
    cutoff: AwareDatetime
    seasons: tuple[str, ...]
    seeds: tuple[int, ...]
    covariates: tuple[str, ...]
    absent_covariates: tuple[str, ...]
    notes: tuple[str, ...]
    releases: tuple[ReleaseEntry, ...]
    """The newest release of each signal and source that the fit saw. It saw the earlier ones too."""
    versions: dict[str, str]
    members: tuple[MemberEntry, ...]

    @property
    def trained_on_stand_ins(self) -> bool:
        return self.protocol == "prospective" and any(r.published > self.cutoff for r in self.releases)
