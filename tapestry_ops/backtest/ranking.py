"""Our place among the models that the hub holds."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from tapestry_ops.backtest.relative import LEAST_SHARE, grouped, ranks
from tapestry_ops.backtest.results import Ranking, Rival
from tapestry_ops.backtest.scores import Score, number, summarise
from tapestry_ops.backtest.tasks import Tasks, hub_quantiles
from tapestry_ops.core.arrays import Floats, observed_mean
from tapestry_ops.core.choices import Breakdown
from tapestry_ops.core.errors import TapestryError
from tapestry_ops.workspace.workspace import Hub, Workspace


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
        self._tables = own, *rivals.values()
        self._log = np.array([table.log for table in self._tables])
        self._log[:, own.is_total] = np.nan

    def scores(self, by: Breakdown | None = None) -> list[Score]:
        """Our scores, with the pairwise one."""
        skills = self._pairwise(by)
        return [
            score.model_copy(update={"pairwise": number(skills[score.target, score.season, score.group][0])})
            for score in summarise(self.own, by)
        ]

    def rankings(self) -> list[Ranking]:
        """For each target and season in which we share a task with a rival."""
        skills, (keys, groups) = self._pairwise(None), grouped(self.own)
        scores = {scale: np.array([table[scale] for table in self._tables]) for scale in ("native", "log")}
        native, log = (groups.head_to_head(scores[s], self.own[f"hub_{s}"].to_numpy()) for s in scores)
        shared = groups.sums(np.isfinite(scores["native"] + scores["native"][0]).astype(float)).sum(axis=-1).T
        found = []
        for group, (target, season) in enumerate(zip(keys.target, keys.season, strict=True)):
            shares = shared[group] / max(shared[group, 0], 1)
            rivals = [
                Rival(
                    model=model,
                    share=shares[row],
                    native=number(native[group, row, 0]),
                    log=number(log[group, row, 0]),
                    own_native=number(native[group, 0, row]),
                    own_log=number(log[group, 0, row]),
                    pairwise=number(skills[target, season, None][row]),
                )
                for row, model in enumerate(self.rivals, 1)
                if shares[row]
            ]
            if rivals:
                ranked = shares >= LEAST_SHARE
                found.append(
                    Ranking(
                        target=target,
                        season=season,
                        native_rank=ranks(native[group], ranked)[0],
                        log_rank=ranks(log[group], ranked)[0],
                        of=ranked.sum(),
                        rivals=sorted(rivals, key=lambda rival: rival.native or 0),
                    )
                )
        return found

    def _pairwise(self, by: Breakdown | None) -> dict[tuple[str, str, str | None], Floats]:
        """As CDC ranks: on the log scale, without the total, and scaled to the baseline. Ours is first."""
        (keys, groups), models, found = grouped(self.own, by), [None, *self.rivals], {}
        for group, key in enumerate(keys.itertuples(index=False)):
            skill = pairwise_skill(self._log[:, groups.of_rows == group])
            scale = skill[models.index(self.baseline)] if self.baseline in models else np.nan
            found[key[0], key[1], str(key[2]) if by else None] = skill / scale
        return found
