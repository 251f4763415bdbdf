"""Made-up epidemics, and the final admissions and ED shares that they cause."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.locations import LOCATIONS, PUERTO_RICO, US, location_code
from tapestry_ops.core.neighbours import is_neighbour
from tapestry_ops.core.panel import Panel
from tapestry_ops.core.signals import Disease, signals_of
from tapestry_ops.core.weeks import WEEK, season_start, weeks_between

PLACES = tuple(code for code in LOCATIONS if code != US)
"""The locations that add up to the US, which comes last in LOCATIONS."""

_LARGEST_FIRST = (
    "CA TX FL NY PA IL OH GA NC MI NJ VA WA AZ TN MA IN MD MO CO WI MN SC AL LA KY "
    "OR OK CT UT NV IA PR AR KS MS NM NE ID WV HI NH ME MT RI DE SD ND AK DC VT WY"
)
ABBREVIATIONS = {location_code(state): state for state in _LARGEST_FIRST.split()}
_RANKS = [list(ABBREVIATIONS).index(code) for code in PLACES]
POPULATIONS = np.exp(np.interp(_RANKS, [0, 4, 25, 51], np.log([39e6, 13e6, 4.6e6, 0.6e6]))).round(-4)
"""Made up, but in the real order, so that small states are the noisy ones."""


@dataclass(frozen=True)
class Wave:
    """A typical yearly wave. Times are weeks since the season's start."""

    peak: float
    rise: float
    fall: float
    height: float
    """Weekly admissions per 100,000."""


_WAVES: dict[Disease, tuple[Wave, ...]] = {
    "flu": (Wave(24, 2.3, 3.2, 10.0), Wave(32, 3.5, 3.0, 1.0)),
    "covid": (Wave(4, 4.0, 4.0, 3.5), Wave(24, 3.5, 4.5, 5.0)),
    "rsv": (Wave(24, 3.2, 4.0, 4.0),),
}
_OFF_SEASON_RATE: dict[Disease, float] = {"flu": 0.25, "covid": 0.7, "rsv": 0.04}
_ED_SHARE_PER_RATE: dict[Disease, float] = {"flu": 0.006, "covid": 0.004, "rsv": 0.002}
_WEEKLY_ED_VISITS_PER_PERSON = 0.006
_CHRISTMAS = 21
"""The holidays' place in the season, in weeks."""


def simulate_truth(disease: Disease, seasons: range, rng: np.random.Generator) -> Panel:
    """Both signals' final values, for every week of `seasons` and every location."""
    weeks = season_weeks(seasons)
    rates = admission_rates(disease, seasons, rng)
    admissions = rng.poisson(rates * POPULATIONS / 1e5 * rng.lognormal(0, 0.05, rates.shape))

    # People reach the ED a few days before they are admitted.
    earlier = 0.7 * rates + 0.3 * np.vstack([rates[1:], rates[-1:]])
    shares = earlier * _ED_SHARE_PER_RATE[disease] * np.exp(0.15 * regional_noise(1, rng))
    visits = POPULATIONS * _WEEKLY_ED_VISITS_PER_PERSON
    ed = rng.poisson(0.2 * np.tanh(shares / 0.2) * visits) / visits
    ed[:, PLACES.index(PUERTO_RICO)] = np.nan

    names = tuple(signal.name for signal in signals_of(disease))
    return Panel(weeks[0], LOCATIONS, names, with_nation(np.stack([admissions, ed], axis=-1)))


def with_nation(values: Floats) -> Floats:
    """Round `values[..., place, signal]` as the CDC does, and add the US: a sum and a weighted share."""
    admissions, ed = values[..., 0].round(), values[..., 1]
    national_ed = np.nansum(ed * POPULATIONS, axis=-1) / (~np.isnan(ed) @ POPULATIONS)
    admissions = np.concatenate([admissions, admissions.sum(axis=-1, keepdims=True)], axis=-1)
    ed = np.concatenate([ed, national_ed[..., None]], axis=-1)
    return np.stack([admissions, ed.round(4)], axis=-1)


def season_weeks(seasons: range) -> list[date]:
    return weeks_between(season_start(seasons.start), season_start(seasons.stop) - WEEK)


def admission_rates(disease: Disease, seasons: range, rng: np.random.Generator) -> Floats:
    """Expected admissions per 100,000, as `[week, place]`."""
    weeks = season_weeks(seasons)
    rates = np.full((len(weeks), len(PLACES)), _OFF_SEASON_RATE[disease])
    holidays = np.ones((len(weeks), 1))
    for season in seasons:
        position = np.arange(len(weeks))[:, None] - weeks.index(season_start(season))
        holidays += 0.25 * np.exp(-0.5 * (position - _CHRISTMAS) ** 2)
        for wave in _WAVES[disease]:
            # The last wave is never early, so that a hub which stops in January stops on the rise.
            shift = rng.uniform(0 if season == seasons[-1] else -5, 3)
            timing, size = regional_noise(2, rng)
            lag = position - (wave.peak + shift + 1.3 * timing)
            height = wave.height * rng.uniform(0.55, 1.45) * np.exp(0.2 * size)
            rates += height / np.cosh(lag / np.where(lag < 0, wave.rise, wave.fall))
    return np.asarray(rates * holidays * np.exp(0.1 * _drift(len(weeks), rng)))


def regional_noise(draws: int, rng: np.random.Generator) -> Floats:
    """Standard normal `[draw, place]`, alike between neighbours."""
    near = is_neighbour(PLACES) + np.eye(len(PLACES))
    mixing = near @ near
    mixing /= np.linalg.norm(mixing, axis=1, keepdims=True)
    return np.asarray(rng.standard_normal((draws, len(PLACES))) @ mixing.T)


def _drift(weeks: int, rng: np.random.Generator) -> Floats:
    """Standard normal `[week, place]`, alike between neighbours and from one week to the next."""
    memory = np.tril(0.8 ** np.abs(np.subtract.outer(np.arange(weeks), np.arange(weeks))))
    return np.asarray(0.6 * memory @ regional_noise(weeks, rng))
