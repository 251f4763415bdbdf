"""What a model's metadata say about its method, worked out from the ensemble that stands behind it."""

from collections.abc import Iterable, Sequence
from textwrap import shorten
from typing import Any

from tapestry_ops.core.choices import FLUSIGHT_ONLY, Output
from tapestry_ops.core.locations import UNITED_STATES
from tapestry_ops.core.signals import signals_of
from tapestry_ops.ensemble.spec import Ensemble
from tapestry_ops.members.neural.settings import NetworkRecipe
from tapestry_ops.members.own.recipes import OwnRecipe
from tapestry_ops.workspace.workspace import Hub

_BRIEF = 200
_SOURCES = {"kinsa": "Kinsa's illness signal, where available", "flusurv": "FluSurv-NET"}
_COMBINING = {
    "mixture": "The members' distributions are mixed, with fixed weights.",
    "average": "The members' quantiles are averaged, with fixed weights.",
    "skill": "The members are weighted each week by how well they forecast the weeks before.",
}
_SAMPLES = (
    "Samples are whole trajectories drawn from the members that simulate them. Each keeps its rank at every "
    "horizon and takes the submitted distribution's value at that rank; none is drawn from the quantiles."
)


def describe(ensemble: Ensemble, hub: Hub, outputs: Sequence[Output], is_screened: bool) -> dict[str, Any]:
    """By the names of the hubs' metadata fields. Each hub's schema takes some of them."""
    recipes = ensemble.serving(UNITED_STATES if hub.is_cdc else hub.geography).values()
    parts = [recipe.description for recipe in recipes]
    is_own = all(isinstance(recipe, OwnRecipe) for recipe in ensemble.recipes.values())
    is_ensemble = len(parts) > 1 or (len(ensemble.seeds) > 1 and not _is_baseline(ensemble) and not is_own)
    summary = f"An ensemble of {_listed(parts)}." if len(parts) > 1 else f"Forecasts by {parts[0]}."
    backfill = _backfill(ensemble, is_screened)
    long = [
        summary,
        backfill,
        _COMBINING[ensemble.combine] if is_ensemble else "",
        "A regression on covariates corrects the forecast's recent errors." if ensemble.covariates else "",
        "The tails are then widened by a fixed factor." if ensemble.tail_stretch else "",
        "Uncertainty is the members' own, and is widened where a report is late or in doubt.",
        "No correlation between locations is submitted.",
        _SAMPLES if "samples" in outputs else "",
    ]
    names = FLUSIGHT_ONLY | {signal.kind: signal.name for signal in signals_of(hub.disease)}
    return {
        "model_version": ensemble.name,
        "data_inputs": _inputs(ensemble, hub),
        "data_sources": _inputs(ensemble, hub),
        "methods": shorten(summary, _BRIEF, placeholder=" ..."),
        "methods_long": " ".join(filter(None, long)),
        "backfill_adjustment": backfill or "None.",
        "ensemble_of_models": is_ensemble,
        "baseline_model": _is_baseline(ensemble),
        "designated_targets": [names[output] for output in outputs if output in names],
    }


def _is_baseline(ensemble: Ensemble) -> bool:
    return all(recipe.kind == "baseline" for recipe in ensemble.recipes.values())


def _inputs(ensemble: Ensemble, hub: Hub) -> str:
    sources = (
        ["Weekly hospital admissions (NHSN)", "emergency department visits (NSSP)"]
        if hub.is_cdc
        else ["The hub's target data", *["the states' NHSN and NSSP data"] * bool(hub.geography.parents)]
    )
    sources += ["earlier seasons from FluView"] * ensemble.needs_fluview
    covariates = dict.fromkeys([*ensemble.recipe_covariates, *ensemble.covariates])
    return "; ".join([*sources, *(_SOURCES.get(name, name) for name in covariates)]) + "."


def _backfill(ensemble: Ensemble, is_screened: bool) -> str:
    nowcasting = any(isinstance(r, NetworkRecipe) and r.nowcaster.signals for r in ensemble.recipes.values())
    steps = [
        is_screened and "Reports are screened for outages and gross errors, which are replaced or covered.",
        ensemble.chain_ladder and "The newest weeks are scaled by recent revisions (a chain ladder).",
        nowcasting and "Nowcasters correct the newest reports for the revisions still to come.",
    ]
    return " ".join(step for step in steps if isinstance(step, str))


def _listed(phrases: Iterable[str]) -> str:
    *others, last = dict.fromkeys(phrases)
    return f"{'; '.join(others)}; and {last}" if others else last
