"""The best forecast that an entry can have now.

The data's rungs are both signals (from either feed), one alone, and older weeks. The model's are its own
bundle, the last good one, and a baseline. A forecast on a lower rung of either is marked as a fallback.
"""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache, partial

import numpy as np

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.locations import US
from tapestry_ops.core.quantiles import MEDIAN
from tapestry_ops.core.signals import KINDS, SIGNALS
from tapestry_ops.engine.forecast import Written, write_forecast
from tapestry_ops.engine.forecaster import Forecaster
from tapestry_ops.ensemble.inputs import RoundInputs
from tapestry_ops.ensemble.manifest import Manifest
from tapestry_ops.ensemble.prediction import Prediction
from tapestry_ops.prepare.corrections import Corrections
from tapestry_ops.prepare.screening.estimates import carry, to_level
from tapestry_ops.weekly.baseline import baseline
from tapestry_ops.weekly.entry import Entry
from tapestry_ops.weekly.faults import explain
from tapestry_ops.weekly.fits import ends_in_time
from tapestry_ops.weekly.records import Stage, eastern
from tapestry_ops.weekly.timetable import FALLBACK_LEAD
from tapestry_ops.workspace.models import Model
from tapestry_ops.workspace.provenance import Kind

log = logging.getLogger(__name__)

_ABSURD_FACTOR = 5
"""No national total has changed by a factor near this in a week."""


@dataclass(frozen=True)
class NotYet:
    stage: Stage
    reason: str


@dataclass(frozen=True, eq=False)
class Made:
    written: Written
    inputs: RoundInputs
    predict: Callable[[], Prediction]
    """Worked out only when asked for, if the file was up to date."""


@dataclass(frozen=True)
class _Rung:
    manifest: Manifest | None
    fallback: str | None = None


class Ladder:
    def __init__(self, entry: Entry, forecaster: Forecaster, now: datetime) -> None:
        self.entry, self.forecaster, self.now = entry, forecaster, now
        self.is_near = now >= entry.round.deadline - FALLBACK_LEAD
        self.errors: list[str] = []
        """Why higher rungs gave way."""

    def climb(self) -> Made | NotYet:
        """Write the entry's file, unless it is up to date or something better is worth waiting for."""
        inputs, ignored = self._inputs()
        shortfall = _shortfall(inputs)
        if shortfall and not self.is_near:
            until = eastern(self.entry.round.deadline - FALLBACK_LEAD)
            return NotYet("waiting", f"{_missing(inputs)}; it falls back on {until}")
        if inputs.is_recent and not self.is_near and self._is_fit_in_time():
            return NotYet("fitting", f"{self.forecaster.ensemble.name} has no bundle for this round yet")
        for rung in self._rungs(inputs):
            try:
                return self._make(inputs, rung, [ignored, shortfall])
            except Exception as error:
                self._note(error)
        raise TapestryError("No new forecast could be made.")

    def _inputs(self) -> tuple[RoundInputs, str | None]:
        try:
            return self.forecaster.inputs(self.entry.round, self.now), None
        except TapestryError as error:
            if not self.is_near or ((old := self.entry.provenance()) and not old.fallback):
                raise
            inputs = self.forecaster.inputs(self.entry.round, self.now, corrections=Corrections())
            self._note(error)
            return inputs, "without the corrections file, which cannot be read"

    def _is_fit_in_time(self) -> bool:
        try:
            seconds = self.forecaster.seconds_to_train(self.entry.round)
        except Exception as error:
            self._note(error)
            return False
        return seconds > 0 and ends_in_time(seconds, self.now, self.entry.round.deadline)

    def _rungs(self, inputs: RoundInputs) -> Iterator[_Rung]:
        if inputs.is_recent:
            yield from self._bundles()
        # A sound forecast from the ensemble is better than a baseline from somewhat newer data.
        old = self.entry.provenance()
        if (
            not (old and old.bundle and old.bundle.ensemble_hash == self.entry.model.ensemble.digest)
            or old.fallback
        ):
            yield _Rung(None, "a simple baseline")

    def _bundles(self) -> Iterator[_Rung]:
        forecaster, round_, own = self.forecaster, self.entry.round, None
        try:
            if forecaster.seconds_to_train(round_) == 0:
                forecaster.train([round_])  # Only writes the manifest, if a killed fit left none.
            own = forecaster.plan(round_)
        except Exception as error:
            self._note(error)
        usable = [
            manifest
            for manifest in forecaster.store.manifests(forecaster.ensemble)
            if (manifest.protocol, manifest.seeds) == ("prospective", forecaster.seeds)
            and manifest.cutoff <= self.now
        ]
        for manifest in sorted(usable, key=lambda manifest: own is None or manifest.id != own.id):
            is_current = own is not None and manifest.cutoff == own.fit.cutoff
            older = f"the last good bundle, fitted on data of {manifest.cutoff:%Y-%m-%d}"
            yield _Rung(manifest, None if is_current else older)

    def _make(self, inputs: RoundInputs, rung: _Rung, reasons: list[str | None]) -> Made:
        entry, model = self.entry, self.entry.model
        fallback = "; ".join(filter(None, [*reasons, rung.fallback])) or None
        predict = cache(partial(self._predict, inputs, rung.manifest))
        wanted = inputs.digest, rung.manifest, model.outputs, fallback
        if (old := entry.provenance()) and (
            old.inputs_sha256,
            old.bundle,
            old.outputs,
            old.fallback,
        ) == wanted:
            return Made(Written(entry.file, old), inputs, predict)
        prediction = predict()
        entry.page.unlink(missing_ok=True)
        kind: Kind = "trial" if entry.dry_run else "live"

        def write(model: Model) -> Written:
            return write_forecast(
                entry.hub, model, inputs, prediction, rung.manifest, entry.out, kind, fallback
            )

        try:
            written = write(model)
        except Exception as error:  # Trouble with samples or peaks must not cost the ensemble's quantiles.
            core = tuple(output for output in model.outputs if output in KINDS)
            if core in ((), model.outputs):
                raise
            self._note(error)
            written = write(replace(model, outputs=core))
        log.info("%s", written.provenance.summary())
        return Made(written, inputs, predict)

    def _predict(self, inputs: RoundInputs, manifest: Manifest | None) -> Prediction:
        if manifest is None:
            return baseline(inputs.screened)
        prediction = self.forecaster.forecast(inputs, self.forecaster.store.load(manifest)).prediction
        _refuse_absurd(prediction, inputs)
        return prediction

    def _note(self, error: Exception) -> None:
        if (text := explain(error)) not in self.errors:
            self.errors.append(text)


def _awaited(inputs: RoundInputs) -> list[str]:
    """The late signals. ED is not waited for if it has been absent all year."""
    return [name for name in inputs.late if SIGNALS[name].is_count or inputs.data.newest_weeks[name]]


def _missing(inputs: RoundInputs) -> str:
    return f"the week ending {inputs.data.panel.last_week} is not out for {' or '.join(_awaited(inputs))}"


def _shortfall(inputs: RoundInputs) -> str | None:
    if not (late := _awaited(inputs)):
        return None
    if inputs.newest_week != inputs.data.panel.last_week:
        return f"older data, which end on {inputs.newest_week}"
    return f"{'ED' if SIGNALS[late[0]].is_count else 'admissions'} alone, as {_missing(inputs)}"


def _refuse_absurd(prediction: Prediction, inputs: RoundInputs) -> None:
    nation = prediction.locations.index(US)
    for column, signal in enumerate(prediction.signals):
        newest = carry(inputs.screened.panel[signal.name][:, nation])[-1]
        median = prediction.quantiles[nation, column, 0, MEDIAN]
        if abs(to_level(median / signal.unit) - to_level(newest / signal.unit)) > np.log(_ABSURD_FACTOR):
            raise TapestryError(
                f"The ensemble's US median for {signal.name} is {median:g}, against {newest:g} last week, "
                "so it was not used. Check the data on the review page, and the ensemble."
            )
