"""Our place among the models that the hub holds."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from tapestry_ops.backtest.differences import on_shared_tasks
from tapestry_ops.backtest.results import Ranking, Rival
from tapestry_ops.backtest.scores import Breakdown, Scale, Score, number, summarise
from tapestry_ops.backtest.tasks import Tasks, hub_quantiles
from tapestry_ops.core.arrays import Floats, observed_mean
from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.locations import US
from tapestry_ops.workspace.workspace import Hub, Workspace

_LEAST_SHARE = 0.75
"""Of our tasks. A model with fewer is listed, but not ranked: it may have chosen its weeks."""


def score_rivals(workspace: Workspace, hub: Hub, tasks: Tasks) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """Each hub model's table, and a note for each one that could not be read."""
    tables, notes = {}, []
    for model in hub.repository.models():
        try:
            tables[model] = tasks.score(hub_quantiles(workspace, hub, model, tasks.dates))
        except TapestryError as error:
            notes.append(f"{model} is not ranked: {error}")
    return tables, notes


def pairwise_skill(scores: Floats) -> Floats:
    """From `[model, task]`: the geometric mean of each model's ratios to all, each on the pair's tasks."""
    totals = np.nan_to_num(scores) @ ~np.isnan(scores).T
    known = (totals > 0) & (totals.T > 0)
    ratios = np.divide(totals, totals.T, out=np.full(totals.shape, np.nan), where=known)
    return np.exp(observed_mean(np.log(ratios), 1))


class Field:
    """Our table beside those of the hub's models."""

    def __init__(self, own: pd.DataFrame, rivals: Mapping[str, pd.DataFrame], baseline: str):
        self.own, self.rivals, self.baseline = own, rivals, baseline
        self._log = np.array([table.log for table in (own, *rivals.values())])
        self._log[:, own.location == US] = np.nan

    def scores(self, by: Breakdown | None = None) -> list[Score]:
        """Our scores, with the pairwise one."""
        skills = self._pairwise(by)
        return [
            score.model_copy(update={"pairwise": number(skills[score.target, score.season, score.group][0])})
            for score in summarise(self.own, by)
        ]

    def rankings(self) -> list[Ranking]:
        skills = self._pairwise(None)
        ours = {(score.target, score.season): score for score in summarise(self.own) if score.tasks}
        found: dict[tuple[str, str], list[Rival]] = {key: [] for key in ours}
        for row, (model, table) in enumerate(self.rivals.items(), 1):
            shared = on_shared_tasks(self.own, table)
            for own, rival in zip(*(summarise(part) for part in shared), strict=True):
                found[own.target, own.season].append(
                    Rival(
                        model=model,
                        share=own.tasks / ours[own.target, own.season].tasks,
                        native=rival.native,
                        log=rival.log,
                        own_native=own.native,
                        own_log=own.log,
                        pairwise=number(skills[own.target, own.season, None][row]),
                    )
                )
        return [_ranking(*key, rivals) for key, rivals in found.items() if rivals]

    def _pairwise(self, by: Breakdown | None) -> dict[tuple[str, str, str | None], Floats]:
        """As CDC ranks: on the log scale, without US, and scaled to the baseline. Ours is first."""
        grouped, found = self.own.groupby(["target", "season", *([by] if by else [])]), {}
        groups, models = grouped.ngroup().to_numpy(), [None, *self.rivals]
        for group, key in enumerate(grouped.size().index):
            skill = pairwise_skill(self._log[:, groups == group])
            scale = skill[models.index(self.baseline)] if self.baseline in models else np.nan
            found[key[0], key[1], str(key[2]) if by else None] = skill / scale
        return found


def _ranking(target: str, season: str, rivals: Sequence[Rival]) -> Ranking:
    ranked = [rival for rival in rivals if rival.share >= _LEAST_SHARE]

    def rank(scale: Scale) -> int:
        return 1 + sum((getattr(r, scale) or 0) < (getattr(r, f"own_{scale}") or 0) for r in ranked)

    return Ranking(
        target=target,
        season=season,
        native_rank=rank("native"),
        log_rank=rank("log"),
        of=len(ranked) + 1,
        rivals=sorted(rivals, key=lambda rival: rival.native or 0),
    )
