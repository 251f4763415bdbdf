"""From the snapshot of a cut-off to a network's fit."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import date, timedelta
from functools import lru_cache, partial

import numpy as np

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.panel import Panel
from tapestry_ops.core.signals import ILI, POSITIVITY, SIGNALS, Disease, signals_of
from tapestry_ops.core.weeks import WEEK, deadline_on, season_of, season_start
from tapestry_ops.members.neural.data import OLD_EPISODES_PER_EPOCH, TrainingData
from tapestry_ops.members.neural.reporting.episodes import as_covariates
from tapestry_ops.members.neural.reporting.vintages import REPORTED_WEEKS, Vintages
from tapestry_ops.members.neural.settings import NetworkRecipe
from tapestry_ops.members.recipe import Member, Progress, Training
from tapestry_ops.prepare.screening import drop_false_zeros
from tapestry_ops.snapshot.snapshot import Snapshot

_SETTLES_AFTER = timedelta(days=88)
_FIRST_ILI_WEEK = date(2010, 10, 9)


def training_of(recipe: NetworkRecipe, snapshot: Snapshot) -> Training:
    data = training_data(recipe, snapshot)
    recipe = recipe.reading(data.training.final.series)
    fit = partial(_fit, recipe, data)
    return Training(recipe, data.digest(), fit, _seconds(recipe, data), data.training.seasons)


def training_data(recipe: NetworkRecipe, snapshot: Snapshot) -> TrainingData:
    """With those of the recipe's covariates and other diseases that the training weeks hold."""
    assert snapshot.cutoff is not None
    if any(signal.name not in SIGNALS for signal in snapshot.signals):
        raise TapestryError(
            "This ensemble's networks forecast only the CDC's admissions and ED visits. Choose another."
        )
    others = [d for d in recipe.inputs.diseases if d != snapshot.disease and _is_held(d, snapshot)]
    everything = _vintages(snapshot, tuple(others))
    names = [*everything.final.series, *recipe.inputs.covariates]
    final = _cleaner(snapshot)(snapshot.known(names, snapshot.first_week))
    final = replace(final, series=(*everything.final.series, *as_covariates(recipe.inputs.covariates)))
    everything = replace(everything, final=final)
    seasons = np.array([season_of(week) for week in final.weeks])
    training = everything.keep(seasons != snapshot.cutoff.held_out)
    covariates = [
        name for name in as_covariates(recipe.inputs.covariates) if not np.isnan(training.final[name]).all()
    ]
    completed = [s for s in training.seasons if season_start(s) + 39 * WEEK <= snapshot.last_week]
    if not completed or training.origins[0] >= snapshot.last_week - 26 * WEEK:
        raise _no_season(snapshot)
    lends = seasons == completed[-1]
    if snapshot.protocol == "published" and recipe.errors.published_donor_season:
        lends = seasons == recipe.errors.published_donor_season
    return TrainingData(
        training.with_covariates(covariates),
        everything.keep(lends).with_covariates(covariates),
        snapshot.populations.astype(np.float32),
        _fluview(recipe, snapshot) if recipe.needs_fluview else None,
    )


def _is_held(disease: Disease, snapshot: Snapshot) -> bool:
    assert snapshot.cutoff is not None
    panel = snapshot.known([signal.name for signal in signals_of(disease)], snapshot.first_week)
    is_trained_on = [season_of(week) != snapshot.cutoff.held_out for week in panel.weeks]
    return not np.isnan(panel.values[is_trained_on]).all()


@lru_cache(maxsize=1)
def _vintages(snapshot: Snapshot, others: tuple[Disease, ...]) -> Vintages:
    """Of the signals, which an ensemble's recipes share."""
    signals = [signal.name for own in (snapshot.signals, *map(signals_of, others)) for signal in own]
    clean = _cleaner(snapshot)
    final = snapshot.known(signals, min(snapshot.first_week, snapshot.last_week))
    if np.isnan(final[signals[0]]).all():
        raise _no_season(snapshot)
    reports, settled = [], np.full_like(final.values, np.nan)
    assert snapshot.cutoff is not None
    newest = season_of(snapshot.last_week)
    end_of_training = season_start(newest + (newest != snapshot.cutoff.held_out)) - WEEK
    for row, week in enumerate(final.weeks):
        first = week - (REPORTED_WEEKS - 1) * WEEK
        reports.append(clean(snapshot.released(snapshot.deadline(week + WEEK), signals, first, week)).values)
        if week + _SETTLES_AFTER <= end_of_training:
            settled[row] = snapshot.released(deadline_on(week + _SETTLES_AFTER), signals, week, week).values
    stacked = np.array([np.moveaxis(report, 0, -1) for report in reports], dtype=np.float32)
    return Vintages(final, stacked, clean(final.with_values(settled)))


def _cleaner(snapshot: Snapshot) -> Callable[[Panel], Panel]:
    return drop_false_zeros if snapshot.protocol == "prospective" else lambda panel: panel


def _no_season(snapshot: Snapshot) -> TapestryError:
    return TapestryError(
        f"The archive holds no completed season of {snapshot.signals[0].name} to train on, up to "
        f"{snapshot.last_week}. Run `tapestry-ops fetch`, add earlier weeks with `tapestry-ops import`, or "
        "take a later date."
    )


def _fluview(recipe: NetworkRecipe, snapshot: Snapshot) -> Panel:
    series = [ILI, POSITIVITY] if recipe.training.old_seasons else [ILI]
    panel = snapshot.known(series, _FIRST_ILI_WEEK, snapshot.first_week - 2 * WEEK)
    if np.isnan(panel.values).all():
        raise TapestryError(
            f"This ensemble trains on FluView from before {snapshot.first_week}, and the archive has none. "
            "Run `tapestry-ops fetch`; offline, set TAPESTRY_FLUVIEW to a folder of its files."
        )
    return panel


def _seconds(recipe: NetworkRecipe, data: TrainingData) -> float:
    network, training = recipe.network, recipe.training
    draws = training.draws if network.head == "sampled" else 1
    layers = 100 + (training.cells or 416) * draws * (1 + 1.6 * network.blocks)
    epochs = min(2 * training.epochs, 130) if training.patience else training.epochs
    per_epoch = len(data.training.origins) + OLD_EPISODES_PER_EPOCH * bool(training.old_seasons)
    episodes = epochs * per_epoch + 32 * training.ili_steps
    return 1 + episodes * layers * network.width * (network.width + 130) * 1e-10


def _fit(
    recipe: NetworkRecipe, data: TrainingData, seeds: Sequence[int], device: str, progress: Progress
) -> Iterator[Member]:
    from tapestry_ops.members.neural.training import fit_pack

    return (network.to_member() for network in fit_pack(recipe, data, seeds, device, progress))
