"""A plan: the members that a bundle needs, each named by the content that determines it."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.data.release import ReleaseInfo
from tapestry_ops.ensemble.evidence import Evidence, Fit
from tapestry_ops.ensemble.spec import Ensemble, digest_of
from tapestry_ops.members.neural.data import TrainingData
from tapestry_ops.members.neural.settings import Recipe


@dataclass(frozen=True, eq=False)
class RecipePlan:
    name: str
    recipe: Recipe
    """With only the covariates that `data` holds."""
    data: TrainingData

    @cached_property
    def digest(self) -> str:
        return _short_hash(digest_of(self.recipe) + self.data.digest())

    def file_name(self, seed: int) -> str:
        return f"{self.digest}-{seed}.safetensors"


@dataclass(frozen=True, eq=False)
class Plan:
    ensemble: Ensemble
    fit: Fit
    seeds: tuple[int, ...]
    recipes: tuple[RecipePlan, ...]
    releases: tuple[ReleaseInfo, ...]

    @classmethod
    def make(
        cls, evidence: Evidence, fit: Fit, seeds: Sequence[int], populations: Mapping[str, float]
    ) -> Self:
        ensemble, recipes = evidence.ensemble, []
        if unknown := [code for code in ensemble.locations if code not in populations]:
            raise TapestryError(
                f"The hub's auxiliary-data/locations.csv gives no population for {', '.join(unknown)}. "
                "Update the hub, or ask its maintainers."
            )
        for name, recipe in ensemble.recipes.items():
            data = evidence.training_data(fit, recipe, populations)
            held = tuple(c for c in recipe.inputs.covariates if c in data.training.final.series)
            recipes.append(RecipePlan(name, recipe.with_covariates(held), data))
        return cls(ensemble, fit, tuple(seeds), tuple(recipes), evidence.training_releases(fit))

    @property
    def id(self) -> str:
        return _short_hash(
            repr([self.ensemble.digest, self.seeds, [recipe.digest for recipe in self.recipes]])
        )


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:20]
