"""Running a bundle on a snapshot. Predictions can be kept in the cache, where ensembles share them."""

import logging
from dataclasses import dataclass, field, replace

import numpy as np

from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.cache import Cache, code_key, content_key
from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.forecast import Forecast, Note, Prediction, left_out
from tapestry_ops.core.quantiles import LEVELS
from tapestry_ops.core.weeks import HORIZONS
from tapestry_ops.ensemble.bundle import Bundle
from tapestry_ops.ensemble.mixing import mix, weigh
from tapestry_ops.ensemble.second_stage import adjust
from tapestry_ops.ensemble.spec import Ensemble
from tapestry_ops.snapshot.snapshot import Snapshot

log = logging.getLogger(__name__)

_MEMBERS_CODE = ("core", "data", "prepare", "snapshot", "members")


def forecasting_code() -> str:
    """Changes with any edit of the code between the archive and a file's rows."""
    return code_key(*_MEMBERS_CODE, "ensemble", "outputs", "engine")[:16]


@dataclass(frozen=True, eq=False)
class Predictor:
    ensemble: Ensemble
    bundle: Bundle
    cache: Cache
    _kept: dict[str, Prediction] = field(default_factory=dict)
    _mixed: dict[str, Floats] = field(default_factory=dict)
    _failed: dict[tuple[str, str], str] = field(default_factory=dict)
    """By recipe and snapshot, so that a round that is replayed many times fails once."""

    def forecast(self, snapshot: Snapshot, paths: bool = True, keep: bool = False) -> Forecast:
        """Only predictions without `paths` can come from the cache. With `keep`, fresh ones go there too."""
        first = self._first_stage(snapshot, paths, keep)
        if not self.ensemble.covariates:
            return first
        try:
            quantiles, notes = adjust(self.ensemble.covariates, first.quantiles, snapshot, self._replayed)
        except TapestryError as error:  # A covariate is never worth a round.
            quantiles, notes = first.quantiles, [left_out("the covariates", error)]
        return replace(first, quantiles=quantiles, notes=(*first.notes, *notes))

    def _replayed(self, earlier: Snapshot) -> Floats:
        if earlier.digest not in self._mixed:
            self._mixed[earlier.digest] = self._first_stage(earlier, paths=False, keep=True).quantiles
        return self._mixed[earlier.digest]

    def _first_stage(self, snapshot: Snapshot, paths: bool, keep: bool) -> Forecast:
        recipes, notes = self._predict(snapshot, paths, keep)
        if not recipes:
            raise TapestryError(f"No recipe gave a forecast. {' '.join(note.text for note in notes)}")
        stated, scores = weigh(self.ensemble, snapshot, lambda earlier: self._predict(earlier)[0])
        weights = {name: stated[name] / sum(stated[other] for other in recipes) for name in recipes}

        def mixed() -> list[Floats]:
            return [mix(self.ensemble, recipes, weights, snapshot)]

        (quantiles,) = self.cache.arrays(content_key(self.key(snapshot), weights), mixed) if keep else mixed()
        labels = snapshot.reference_date, snapshot.locations, snapshot.signals
        return Forecast(*labels, quantiles, recipes, weights, scores, tuple(notes))

    def key(self, snapshot: Snapshot) -> str:
        """Names the forecast's content: the members, the data and the very code."""
        recipes = [self._key(name, snapshot) for name in self.ensemble.recipes]
        return content_key(self.ensemble.key, recipes, forecasting_code())

    def _key(self, name: str, snapshot: Snapshot) -> str:
        members = [entry.sha256 for entry in self.bundle.manifest.members if entry.recipe == name]
        return content_key(
            self.ensemble.recipes[name].key_in(snapshot), members, snapshot.digest, code_key(*_MEMBERS_CODE)
        )

    def _predict(
        self, snapshot: Snapshot, paths: bool = False, keep: bool = True
    ) -> tuple[dict[str, Prediction], list[Note]]:
        recipes, failures = {}, dict(self.bundle.manifest.left_out)
        for name, recipe in self.ensemble.recipes.items():
            if name in failures or not recipe.serves(snapshot.geography):
                continue
            if not paths and (why := self._failed.get((name, snapshot.digest))):
                failures[name] = why
                continue
            try:
                fresh = self._run(name, snapshot) if paths else None
                kept = self._remembered(name, snapshot, fresh) if keep or not fresh else fresh
                recipes[name] = fresh or kept
            except Exception as error:
                if not recipe.optional:
                    raise
                log.debug("The recipe %s failed", name, exc_info=error)
                failures[name] = str(error) if isinstance(error, TapestryError) else repr(error)
                self._failed[name, snapshot.digest] = failures[name]
        texts = dict.fromkeys(text for recipe in recipes.values() for text in recipe.notes)
        notes = [Note("model", text) for text in texts]
        notes += [left_out(f"the recipe {name}", why) for name, why in failures.items()]
        return recipes, notes

    def _remembered(self, name: str, snapshot: Snapshot, fresh: Prediction | None) -> Prediction:
        def arrays() -> list[Floats]:
            made = fresh or self._run(name, snapshot)
            return [made.quantiles, np.array(made.notes), *([] if made.nowcasts is None else [made.nowcasts])]

        if (key := self._key(name, snapshot)) not in self._kept:
            quantiles, notes, *nowcasts = self.cache.arrays(key, arrays)
            self._kept[key] = Prediction(quantiles, None, next(iter(nowcasts), None), tuple(map(str, notes)))
        return self._kept[key]

    def _run(self, name: str, snapshot: Snapshot) -> Prediction:
        prediction = self.ensemble.recipes[name].predict(self.bundle.members(name), snapshot)
        quantiles = np.asarray(prediction.quantiles, float)
        shape = len(snapshot.locations), len(snapshot.signals), len(HORIZONS), len(LEVELS)
        if quantiles.shape[1:] != shape:
            problem = f"quantiles of shape {quantiles.shape}, where each member's should be {shape}"
        elif np.isnan(quantiles).all():
            problem = "no forecast"
        elif np.isinf(quantiles).any() or (quantiles < 0).any():
            problem = "negative or infinite quantiles"
        elif (np.diff(quantiles) < 0).any():
            problem = "quantiles that fall as their level rises"
        else:
            is_partial = np.isnan(quantiles).any(axis=-1, keepdims=True)
            return replace(prediction, quantiles=np.where(is_partial, np.nan, quantiles))
        raise TapestryError(f"The recipe {name} gave {problem}. Correct it, or take it out of the ensemble.")
