"""The shape network as a recipe, and its forecast for any weekly series."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.forecast import Prediction
from tapestry_ops.core.geography import Geography
from tapestry_ops.core.panel import Panel
from tapestry_ops.core.series import Series
from tapestry_ops.core.signals import Disease
from tapestry_ops.core.weeks import WEEK
from tapestry_ops.members.recipe import Member, Recipe, Training
from tapestry_ops.members.shape.corpus import Corpus, busy_level
from tapestry_ops.members.shape.features import Features
from tapestry_ops.members.shape.network import predict_changes
from tapestry_ops.members.shape.settings import Doubts, Mix
from tapestry_ops.members.shape.training import fit_members
from tapestry_ops.members.shape.windows import COUNT, SHARE, WEEKS, Places, Windows, disease_numbers
from tapestry_ops.prepare.log_scale import from_logs
from tapestry_ops.prepare.voluntary import replace_voluntary

if TYPE_CHECKING:
    from tapestry_ops.snapshot.snapshot import Snapshot


class ShapeRecipe(Recipe):
    corpus: Mix = Mix()
    calendar: Doubts = Doubts()
    width: int = Field(96, ge=4, le=1024)
    steps: int = Field(1500, ge=10, le=20_000)
    weight_decay: float = Field(0.6, ge=0, le=10)

    @property
    def description(self) -> str:
        return "scale-free neural networks trained on simulated, old and recent epidemics"

    @property
    def needs_fluview(self) -> bool:
        return bool(self.corpus.old_flu or self.corpus.ili)

    def prepare(self, snapshot: Snapshot) -> Training:
        return self.training(Corpus.of(snapshot), snapshot.disease)

    def training(self, corpus: Corpus, disease: Disease | None) -> Training:
        favoured = disease if self.corpus.own != 1 else None
        fit, seconds = partial(fit_members, self, corpus, favoured), 1 + self.steps * self.width / 40_000
        return Training(self, f"{corpus.digest}{favoured}", fit, seconds, corpus.seasons)

    def predict(self, members: Sequence[Member], snapshot: Snapshot) -> Prediction:
        panel = replace_voluntary(snapshot.panel)
        return Prediction(self.quantiles(members, panel, snapshot.signals, snapshot.geography))

    def quantiles(
        self, members: Sequence[Member], panel: Panel, series: Sequence[Series], geography: Geography
    ) -> Floats:
        """`[member, location, series, horizon, level]`. A count and a share inform each other."""
        values = panel.between(panel.last_week - (WEEKS - 1) * WEEK, panel.last_week).values
        slots = [COUNT if each.is_count else SHARE for each in series]
        scales = np.array([_scale(each, values[..., column]) for column, each in enumerate(series)])
        paired = np.full((WEEKS, len(series), len(panel.locations), 2), np.nan, np.float32)
        for column, slot in enumerate(slots):
            for shown in (column, *[other for other, its in enumerate(slots) if its != slot][:1]):
                paired[:, column, :, slots[shown]] = values[..., shown] * scales[shown]
        days = np.full(len(series), panel.last_week.toordinal())
        diseases = disease_numbers([s.disease if self.calendar.hide_chance < 1 else None for s in series])
        places, own = Places.of(geography), (np.arange(len(series)), slice(None), slots)
        features = Features(Windows(paired, places, days, days, diseases))
        rows, anchors = features.rows()[own].swapaxes(0, 1), features.anchors[own].T
        logs = anchors[..., None, None] + np.array([predict_changes(m.arrays, rows) for m in members])
        quantiles = from_logs(logs, places.cushions[:, slots]) / scales[:, None, None]
        return np.maximum.accumulate(quantiles, axis=-1)


def _scale(series: Series, values: Floats) -> float:
    """A share is read as it is. A rate has no known unit, so its busy weeks count as 4% of visits."""
    if series.measure in ("rate", "level"):
        return 0.04 / float(busy_level(values.ravel()))
    return 1 if series.is_count else 1e-4 / series.unit
