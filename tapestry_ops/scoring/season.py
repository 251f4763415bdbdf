"""What the `score` command does: choose the hub and the models, and score them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date
from difflib import get_close_matches
from functools import cached_property
from importlib.metadata import version
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
from platformdirs import user_cache_path

from tapestry_ops.backtest.quantile_rows import round_of
from tapestry_ops.backtest.tasks import scored_season
from tapestry_ops.core.choices import Breakdown
from tapestry_ops.core.errors import TapestryError, UsageError
from tapestry_ops.scoring.entrants import Entrant, given_entrants, own_entrant
from tapestry_ops.scoring.hub_folder import HubFolder
from tapestry_ops.scoring.hub_tasks import load_tasks
from tapestry_ops.scoring.league import League
from tapestry_ops.workspace.workspace import Workspace


@dataclass(frozen=True, eq=False)
class Scored:
    hub: str
    reference: str
    league: League
    listed: Collection[str]
    ours: Collection[str]
    """The workspace's models, and those whose files were given."""
    names: dict[str, str]
    """Of the places."""
    notes: Sequence[str]

    def standings(self, by: Breakdown | None = None, whole: bool = True) -> pd.DataFrame:
        return self.league.standings(self.listed, by, whole) if by else self._overall

    @cached_property
    def _overall(self) -> pd.DataFrame:
        return self.league.standings(self.listed, None, whole=True)

    @property
    def seasons(self) -> list[str]:
        return sorted(self.league.table.season.unique())

    @property
    def last_round(self) -> date:
        last: pd.Timestamp = self.league.table.reference_date.max()
        return last.date()


def score_hub(
    hub: HubFolder,
    workspace: Workspace | None,
    paths: Sequence[Path] = (),
    models: Sequence[str] = (),
    seasons: Collection[int] | None = (),
    against: str | None = None,
    rank: bool = True,
) -> Scored:
    """Score the files under `paths` and these models of the hub, or else all its models.

    No seasons means those of the files, or else the newest; None means all. With `rank`, the hub's other
    models are scored too, as rivals.
    """
    given = given_entrants([path for path in paths if path.resolve() != hub.path.resolve()])
    reference = hub.reference(against)
    if seasons is not None and not seasons and given:
        seasons = _seasons_of(given, hub.every_file(reference))
    tasks, notes = load_tasks(hub, reference, seasons)
    own = _own_folders(workspace, hub)
    named = [_model_id(name, hub, own) for name in models]
    known = list(dict.fromkeys([*hub.models, *own]))
    wanted = known if rank or not (given or named) else named
    files = hub.files([model for model in wanted if model in hub.models], tasks[0].dates)
    entrants = {
        model: own_entrant(model, files.get(model, []), own[model], tasks[0].dates)
        if model in own
        else Entrant(model, files.get(model, []))
        for model in wanted
    } | {entrant.name: entrant for entrant in given}
    cache = (workspace.cache if workspace else user_cache_path("tapestry-ops")) / "scores"
    league = League.of(tasks, list(entrants.values()), hub, cache / version("tapestry-ops"))
    asked = [*named, *(entrant.name for entrant in given)]
    notes += [*chain(*league.notes.values()), *_remarks(league, asked, reference)]
    names = {code: name for part in tasks for code, name in part.grid.geography.names.items()}
    ours = {*own, *(entrant.name for entrant in given)}
    return Scored(hub.name, reference, league, asked or list(entrants), ours, names, notes)


def _seasons_of(given: Sequence[Entrant], offered: Collection[date]) -> set[int] | None:
    """None, for all, if a file's name does not say."""
    days = [round_of(path) for entrant in given for path in entrant.files]
    seasons = {scored_season(day) for day in days if day}
    return None if None in days else seasons & set(map(scored_season, offered)) or seasons


def _own_folders(workspace: Workspace | None, hub: HubFolder) -> dict[str, Path]:
    if workspace is None or hub.repository is None:
        return {}
    ids = [workspace.model_id(name) for name in workspace.hub(hub.name).settings.models]
    return {model: workspace.submissions(hub.name) / "model-output" / model for model in ids}


def _model_id(name: str, hub: HubFolder, own: Collection[str]) -> str:
    """Our own models may be named without the team."""
    ids = {model.split("-", 1)[1].casefold(): model for model in own}
    ids |= {model.casefold(): model for model in (*hub.models, *own)}
    if name.casefold() not in ids:
        near = dict.fromkeys(ids[key] for key in get_close_matches(name.casefold(), ids, cutoff=0))
        raise UsageError(f"The hub has no model {name!r}. The nearest names are {', '.join(near)}.")
    return ids[name.casefold()]


def _remarks(league: League, asked: Collection[str], reference: str) -> list[str]:
    done = dict(zip([one.name for one in league.entrants], np.isfinite(league.scores[0]).any(1), strict=True))
    empty = [
        f"{name} has no task that {reference} also forecast in {', '.join(league.table.season.unique())} "
        "and whose week has been reported."
        for name in asked
        if not done[name]
    ]
    if asked and len(empty) == len(asked):
        causes = [note for name in asked for note in league.notes[name]]
        raise TapestryError(" ".join([*empty, *causes, "Check the hub and the season, or try next week."]))
    return empty + [
        f"{one.name}: {one.unsent} of its scored files are in this workspace, and not in the hub."
        for one in league.entrants
        if one.unsent
    ]
