"""Evaluation on artificial reporting errors: final histories, made to look like first reports.

It gives every season errors of the latest season's size. It sees final values, so it compares ensembles
with each other and says nothing of how they would have done on the day.
"""

import logging
from dataclasses import replace
from datetime import date
from functools import partial

import numpy as np

from tapestry_ops.backtest.replay import Replay
from tapestry_ops.backtest.results import Artificial
from tapestry_ops.backtest.scores import Headline, mean_of, summarise
from tapestry_ops.core.locations import STATES_AND_US
from tapestry_ops.core.signals import KINDS, SIGNALS
from tapestry_ops.engine.forecaster import Forecaster
from tapestry_ops.ensemble.spec import Ensemble
from tapestry_ops.members.neural.material import training_data
from tapestry_ops.members.neural.reporting.episodes import Episodes
from tapestry_ops.members.neural.reporting.errors import ErrorSource
from tapestry_ops.members.neural.reporting.settings import ErrorSettings
from tapestry_ops.members.neural.reporting.vintages import REPORTED_WEEKS
from tapestry_ops.members.neural.settings import NetworkRecipe
from tapestry_ops.snapshot.snapshot import Snapshot

log = logging.getLogger(__name__)

_DRAWS = 3
_SUMMER = (6, 7, 8, 9)


def artificial_scores(replay: Replay) -> Artificial:
    tasks, scores = replay.tasks, []
    source = error_source(replay.forecaster, tasks.dates)
    for draw in range(_DRAWS):
        log.info("Artificial errors: draw %d of %d", draw + 1, _DRAWS)
        reports = source.draw(np.random.default_rng(draw))
        table = tasks.score(replay.run(KINDS, partial(with_reports, reports, replay.forecaster)).quantiles)
        scores += summarise(table[~table.reference_date.dt.month.isin(_SUMMER)])
    return Artificial(
        draws=_DRAWS,
        signals_with_errors=tuple(s.name for s, on in zip(tasks.signals, source.active, strict=True) if on),
        headline=Headline.of(scores),
        state_log_wis=mean_of(score.state_log_wis for score in scores if SIGNALS[score.target].is_count),
    )


def error_source(forecaster: Forecaster, dates: tuple[date, ...]) -> ErrorSource:
    """It depends on the archive alone, so every ensemble, on any seasons, meets the same errors."""
    plain = Ensemble(name="final", disease=forecaster.hub.disease, recipes={"any": NetworkRecipe()})
    evidence = Forecaster(forecaster.workspace, forecaster.hub, plain, protocol="published").evidence
    everything = Snapshot.of_fit(evidence, replace(evidence.cutoff(dates[-1]), held_out=None))
    data = training_data(NetworkRecipe(), everything)
    settings = ErrorSettings(signals=KINDS, synchronised=True)
    return ErrorSource(data.training.episodes(REPORTED_WEEKS), data.training, data.donors, settings)


def with_reports(reports: Episodes, forecaster: Forecaster, snapshot: Snapshot) -> Snapshot:
    """The snapshot with final values, and its episode of `reports` as the newest weeks."""
    panel, origin = snapshot.reported, snapshot.last_week
    final = forecaster.evidence.as_of(panel.series, None, panel.first_week, origin, panel.locations)
    if origin in reports.origins:
        columns = [panel.locations.index(code) for code in STATES_AND_US]
        episode = reports.values[reports.origins.index(origin)]
        final.values[-reports.lookback :, columns] = np.moveaxis(episode, -1, 0)
    unknown = snapshot.coverage.with_values(np.full_like(snapshot.coverage.values, np.nan))
    return snapshot.altered(reported=final, coverage=unknown, stand_in_cells=0)
