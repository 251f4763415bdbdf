"""The team's models: which ensemble stands behind each name in a hub."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from tapestry_ops.core.choices import FLUSIGHT_ONLY, OUTPUTS, Output
from tapestry_ops.core.errors import UsageError
from tapestry_ops.ensemble.spec import Ensemble, load_ensemble
from tapestry_ops.workspace.promotions import Switch, read_switches, standing
from tapestry_ops.workspace.workspace import Hub, Workspace


@dataclass(frozen=True)
class Model:
    team: str
    name: str
    ensemble: Ensemble
    outputs: tuple[Output, ...] = ("admissions", "ed")
    shadow: bool = False
    in_settings: bool = False

    @property
    def id(self) -> str:
        return f"{self.team}-{self.name}"

    def file_in(self, out: Path, reference_date: date) -> Path:
        return out / "model-output" / self.id / f"{reference_date}-{self.id}.csv"

    def page_in(self, out: Path, reference_date: date) -> Path:
        return out / "review" / f"{reference_date}-{self.id}.html"


def find_ensemble(workspace: Workspace, name: str) -> Ensemble:
    own = workspace.root / name
    found = own if own.is_file() and not Path(name).is_file() else name
    ensemble = load_ensemble(found, [workspace.ensembles], workspace.root)
    if unknown := [series for series in ensemble.covariates if series not in workspace.series]:
        raise UsageError(
            f"The covariate {unknown[0]!r} of {ensemble.name} is no series. Declare it in tapestry.toml, as "
            f"[series.{unknown[0]}], or choose from: {', '.join(workspace.series)}."
        )
    return ensemble


def hub_for(
    workspace: Workspace, ensemble: Ensemble | None, name: str | None = None, model: str | None = None
) -> Hub:
    """The hub of that name, or else the first that has the model and that the ensemble can serve."""
    hubs = [workspace.hub(name)] if name else list(workspace.hubs.values())
    hubs.sort(key=lambda hub: not (model and workspace.model_named(hub, model)))
    for hub in hubs:
        if ensemble is None or ensemble.disease in ("any", hub.disease):
            return hub
    assert ensemble is not None
    lack = f"the hub {name} takes {hubs[0].disease}" if name else "this workspace has no hub for that"
    step = "Choose another ensemble or hub" if name else "Add one to tapestry.toml"
    raise UsageError(f"{ensemble.name} forecasts {ensemble.disease}, and {lack}. {step}.")


def models_of(workspace: Workspace, hub: Hub, reference_date: date) -> list[Model]:
    """The hub's models in the settings, each with the ensemble that serves that round."""
    team, switches, models = workspace.settings.team, read_switches(workspace), []
    for name, model in hub.settings.models.items():
        ensemble = ensemble_of(workspace, hub, name, standing(switches, hub, name, reference_date))
        models.append(Model(team, name, ensemble, tuple(model.outputs), model.shadow, True))
    return models


def ensemble_of(workspace: Workspace, hub: Hub, model: str, promotions: Sequence[Switch]) -> Ensemble:
    """That of the last promotion, or else the one in the settings."""
    promoted = promotions[-1].promoted if promotions else None
    return promoted or find_ensemble(workspace, hub.settings.models[model].ensemble)


def model_for(
    workspace: Workspace, hub: Hub, reference_date: date, ensemble: Ensemble | None, name: str | None = None
) -> Model:
    """The model of that name, or else the first with this ensemble, or else a trial named after the ensemble.

    A named model with another ensemble than its own is a trial too, with the model's name and outputs.
    """
    if name is not None and not (name := workspace.model_named(hub, typed := name)):
        known = ", ".join(hub.settings.models)
        raise UsageError(f"The hub {hub.name} has no model {typed!r} in the settings. Choose from {known}.")
    for model in models_of(workspace, hub, reference_date):
        if name in (None, model.name) and ensemble in (None, model.ensemble):
            return model
        if ensemble and name == model.name:
            return replace(model, ensemble=ensemble, in_settings=False)
    assert ensemble is not None
    return trial_model(workspace, ensemble)


def trial_model(workspace: Workspace, ensemble: Ensemble) -> Model:
    return Model(workspace.settings.team, re.sub(r"\W", "_", ensemble.name, flags=re.ASCII)[:16], ensemble)


def parse_outputs(texts: Sequence[str], hub: Hub) -> tuple[Output, ...]:
    """From names, each of which may be a list with commas."""
    names = {name.lower() for text in texts for name in re.findall(r"[^,\s]+", text)}
    offered = [output for output in OUTPUTS if hub.name == "flusight" or output not in FLUSIGHT_ONLY]
    if (unknown := sorted(names - set(offered))) or not names:
        raise UsageError(
            f"{hub.name} has no output {''.join(unknown[:1])!r}. Choose from {', '.join(offered)}."
        )
    return tuple(output for output in offered if output in names)
