"""Two ensembles' stored backtests, side by side on identical tasks."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd

from tapestry_ops.backtest.differences import differences, on_shared_tasks
from tapestry_ops.backtest.results import SCORES, Results, quantile_columns, read_results, read_tasks
from tapestry_ops.backtest.scores import summarise
from tapestry_ops.backtest.summary import coverage, describe_differences, seed_spread, short_name, text_table
from tapestry_ops.backtest.tasks import Tasks
from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.choices import Protocol
from tapestry_ops.core.errors import TapestryError, UsageError
from tapestry_ops.ensemble.spec import Ensemble
from tapestry_ops.workspace.models import hub_for
from tapestry_ops.workspace.workspace import Hub, Workspace


@dataclass(frozen=True, eq=False)
class Stored:
    results: Results
    table: pd.DataFrame
    """Scored anew, as the truth may have been revised since the backtest."""

    @classmethod
    def find(
        cls, workspace: Workspace, hub: Hub, ensemble: Ensemble, protocol: Protocol, tasks: Tasks
    ) -> Self:
        """The fullest backtest of this very ensemble and model code, and of those the newest.

        Failing that, one by 0.1.0, which named no code.
        """
        found: dict[Path, Results] = {}
        for path in workspace.backtests.glob(f"*/{SCORES}"):
            with suppress(TapestryError):
                found[path.parent] = read_results(path.parent)
        matching = {
            folder: (
                r.ensemble_hash == ensemble.key,
                len(r.seeds),
                sum(score.tasks for score in r.by_season),
                r.made,
            )
            for folder, r in found.items()
            if (r.hub, r.protocol) == (hub.name, protocol)
            and r.ensemble_hash == (ensemble.key if r.code else ensemble.digest)
        }
        if not matching:
            changed = any(
                (r.hub, r.ensemble, r.protocol) == (hub.name, ensemble.name, protocol) for r in found.values()
            )
            raise TapestryError(
                f"{ensemble.name} has no {protocol} backtest"
                f"{' since its file or the model code changed' if changed else ''}. "
                f"Run `tapestry-ops backtest {ensemble.name} --hub {hub.name} --protocol {protocol}`."
            )
        folder = max(matching, key=matching.__getitem__)
        return cls(found[folder], tasks.score(_quantiles(read_tasks(folder), tasks)))


def _quantiles(stored: pd.DataFrame, tasks: Tasks) -> Floats:
    axes: dict[str, Any] = {
        "reference_date": pd.to_datetime(list(tasks.dates)),
        "location": tasks.grid.geography.codes,
        "target": tasks.scored_as(),
        "horizon": tasks.grid.horizons,
    }
    every = pd.MultiIndex.from_product(list(axes.values()))
    # A series that is scored as another is stored under that one's name.
    quantiles = stored.set_index(list(axes))[quantile_columns(tasks.grid.levels)]
    return quantiles.reindex(every).to_numpy().reshape(tasks.hub.shape)


def compare(
    workspace: Workspace, first: Ensemble, second: Ensemble, protocol: Protocol, name: str | None
) -> str:
    """On the hub of that name, or else the first that both can serve."""
    hub = hub_for(workspace, second if first.disease == "any" else first, name)
    if {first.disease, second.disease} - {"any", hub.disease}:
        raise UsageError(f"{first.name} and {second.name} forecast different diseases. Give two for one hub.")
    tasks = Tasks.load(workspace, hub)
    one, other = (Stored.find(workspace, hub, ensemble, protocol, tasks) for ensemble in (first, second))
    if not (found := differences(one.table, other.table)):
        raise TapestryError("The two backtests share no task. Run both on the same seasons.")
    shared = on_shared_tasks(one.table, other.table)
    seasons = (
        [
            short_name(a.target),
            a.season,
            a.tasks,
            a.native,
            b.native,
            a.log,
            b.log,
            coverage(a),
            coverage(b),
        ]
        for a, b in zip(*map(summarise, shared), strict=True)
    )
    header = [f"{what} {side}" for what in ("Native", "Log", "Cover 50/80/95") for side in "AB"]
    lines = [
        f"A: {one.results.label}\nB: {other.results.label}\n"
        f"Relative WIS against {one.results.reference}. A difference below zero favours A.\n",
        describe_differences(found, "A", "B") + "\n",
        text_table(["Target", "Season", "Shared tasks", *header], seasons) + "\n",
    ]
    for side, stored in (("A", one), ("B", other)):
        if not stored.results.code:
            lines.append(f"{side} was made by version {stored.results.version}. Today's scores may differ")
        if (spread := seed_spread(stored.results, "native")) is not None:
            lines.append(f"Single seeds of {side} have a standard deviation of {spread:.3f} (native)")
        if alone := stored.table.native.count() - len(shared[0]):
            lines.append(f"{alone} tasks that only {side} forecast are left out")
    return "\n".join([*lines, one.results.unlike(other.results) or ""]).rstrip()
