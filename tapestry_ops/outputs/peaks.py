"""The size and the week of the season's peak, from draws of the peak weeks as `[location, week, draw]`."""

from datetime import date

import numpy as np

from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.choices import FLUSIGHT_ONLY
from tapestry_ops.core.quantiles import quantiles_of, round_half_up
from tapestry_ops.core.weeks import season_of
from tapestry_ops.hub.config import HubConfig, iso_date
from tapestry_ops.outputs.probabilities import frequencies

SIZE_TARGET = FLUSIGHT_ONLY["peak-size"]
WEEK_TARGET = FLUSIGHT_ONLY["peak-week"]


def configured_weeks(config: HubConfig, reference_date: date) -> list[date]:
    """The weeks among which the peak is sought. None count if the hub still lists another season's."""
    task = config.model_task(reference_date, WEEK_TARGET)
    ids = task.output_types["pmf"].ids if task and "pmf" in task.output_types else ()
    weeks = sorted(filter(None, map(iso_date, ids)))
    return weeks if {season_of(week) for week in weeks} == {season_of(reference_date)} else []


def size_quantiles(season: Floats) -> Floats:
    return round_half_up(quantiles_of(season.max(axis=1)))


def week_probabilities(season: Floats, rng: np.random.Generator) -> Floats:
    """`[location, week]`. A jitter of under one admission shares ties out evenly."""
    jitter = rng.uniform(0, 0.5, season.shape[1:])
    return frequencies((round_half_up(season) + jitter).argmax(axis=1), np.ones(season.shape[1], bool))
