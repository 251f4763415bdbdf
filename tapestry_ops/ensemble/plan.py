"""A plan: the members that a bundle needs, each named by the content that determines it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.ensemble.spec import Ensemble
from tapestry_ops.members.recipe import Training
from tapestry_ops.snapshot.snapshot import Snapshot


@dataclass(frozen=True, eq=False)
class Plan:
    ensemble: Ensemble
    hub: str
    snapshot: Snapshot
    seeds: tuple[int, ...]
    trainings: dict[str, Training]
    """By name, for the recipes that have something to fit."""
    left_out: dict[str, str]
    """The optional recipes that cannot be fitted, and why."""

    @classmethod
    def make(cls, ensemble: Ensemble, hub: str, snapshot: Snapshot, seeds: Sequence[int]) -> Self:
        trainings, left_out = {}, {}
        for name, recipe in ensemble.serving(snapshot.geography).items():
            try:
                if training := recipe.prepare(snapshot):
                    trainings[name] = training
            except TapestryError as error:
                if not recipe.optional:
                    raise
                left_out[name] = str(error)
        return cls(ensemble, hub, snapshot, tuple(seeds), trainings, left_out)

    @property
    def covariates(self) -> tuple[str, ...]:
        """Those that the fits have data for."""
        recipes = self.ensemble.recipes | {name: fit.recipe for name, fit in self.trainings.items()}
        return tuple(
            c for c in self.ensemble.recipe_covariates if any(c in r.covariates for r in recipes.values())
        )

    @property
    def files(self) -> set[str]:
        return {file_name(training, seed) for training in self.trainings.values() for seed in self.seeds}

    @property
    def id(self) -> str:
        parts = [self.ensemble.digest, self.seeds, [*map(fit_key, self.trainings.values())]]
        # The same members may serve several hubs and seasons, if they do not train on those.
        own = [self.hub, self.snapshot.last_week] if self.ensemble.disease == "any" else []
        return _short_hash(repr(parts + own))


def fit_key(training: Training) -> str:
    return _short_hash(training.recipe.key + training.digest)


def file_name(training: Training, seed: int) -> str:
    return f"{fit_key(training)}-{seed}.safetensors"


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:20]
