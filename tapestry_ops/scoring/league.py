"""Many models' scores on one hub's tasks, and their ranks."""

import hashlib
import os
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from tapestry_ops.backtest.relative import LEAST_SHARE, grouped, ranks
from tapestry_ops.backtest.scores import figures_of
from tapestry_ops.backtest.tasks import Tasks
from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.choices import Breakdown
from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.files import atomic_path
from tapestry_ops.scoring.entrants import Entrant
from tapestry_ops.scoring.hub_folder import HubFolder

COLUMNS = ["model", "target", "season", "tasks", "share", "native", "log", "cover50", "cover95", "rank"]
_SCORES = ("native", "log", "cover50", "cover95")
_MOST_THREADS = 8


@dataclass(frozen=True, eq=False)
class League:
    table: pd.DataFrame
    """The tasks, as `Tasks.table` has them."""
    entrants: Sequence[Entrant]
    scores: Floats
    """`[score, entrant, task]`"""
    notes: dict[str, list[str]]
    """By entrant."""

    @classmethod
    def of(cls, tasks: Sequence[Tasks], entrants: Sequence[Entrant], hub: HubFolder, cache: Path) -> "League":
        """Score every entrant. One whose files and tasks are unchanged is not read again."""
        table = pd.concat([part.table for part in tasks], ignore_index=True)
        digest = hashlib.sha256(repr([(part.dates, part.grid) for part in tasks]).encode())
        for part in tasks:
            digest.update(part.truth.tobytes() + part.hub.tobytes())
        with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
            scored = list(
                pool.map(lambda one: _remembered(tasks, one, hub, digest.hexdigest(), cache), entrants)
            )
        scores = np.stack([scores for scores, _ in scored], axis=1)
        notes = {one.name: notes for one, (_, notes) in zip(entrants, scored, strict=True)}
        return cls(table, entrants, scores, notes)

    def standings(self, listed: Collection[str], by: Breakdown | None, whole: bool) -> pd.DataFrame:
        """`COLUMNS` and `by` for the listed models, best first. `of` counts the ranked, listed or not.

        Unless `whole`, the log scale and coverage are left out, which halves the work.
        """
        keys, groups = grouped(self.table, by)
        hub = {f"hub_{scale}": self.table[f"hub_{scale}"].to_numpy() for scale in _SCORES[:2]}
        figures = figures_of(
            groups, dict(zip(_SCORES if whole else _SCORES[:1], self.scores, strict=False)) | hub, by
        )
        figures["share"] = figures["tasks"] / keys.offered.to_numpy()
        is_full, given = figures["share"].T >= LEAST_SHARE, np.array([one.given for one in self.entrants])
        # A given model with few tasks is ranked on them, but is a rival only to others that have as few.
        counts = is_full[:, None] | (given & ~is_full[..., None] & (figures["tasks"].T > 0)[:, None])
        rank = ranks(groups.head_to_head(self.scores[0], hub["hub_native"]), counts)
        figures["rank"] = np.where(is_full | given, rank, np.nan).T
        figures["of"] = counts.sum(axis=-1).T.astype(float)
        rows = keys.iloc[np.tile(keys.index, len(given))].assign(
            model=np.repeat([one.name for one in self.entrants], len(keys)),
            **{name: values.ravel() for name, values in figures.items()},
        )
        rows = rows[(rows.tasks > 0) & rows.model.isin(listed)]
        rows = rows.astype({"tasks": int, "rank": "Int64", "of": int})
        group = [by] if by else []
        return rows.sort_values(["target", "season", *group, "rank", "native"]).filter(
            [*COLUMNS, *group, "of"]
        )


def records(standings: pd.DataFrame) -> list[dict[str, Any]]:
    """The rows, with None for what is missing."""
    names, rows = standings.columns.tolist(), standings.astype(object).where(standings.notna(), None)
    return [dict(zip(names, row, strict=True)) for row in rows.to_numpy().tolist()]


def _remembered(
    tasks: Sequence[Tasks], entrant: Entrant, hub: HubFolder, digest: str, cache: Path
) -> tuple[Floats, list[str]]:
    """Files are known by their size and times: reading a season's gigabyte again would be most of the job."""
    stamps = [(path, (s := path.stat()).st_size, s.st_mtime_ns, s.st_ctime_ns) for path in entrant.files]
    key = hashlib.sha256(repr([digest, stamps, entrant.given]).encode()).hexdigest()
    slot = hashlib.sha256(repr([entrant.name, [part.seasons for part in tasks]]).encode()).hexdigest()
    path = cache / f"{slot[:32]}.npz"
    with suppress(OSError, BadZipFile, ValueError, EOFError, KeyError), path.open("rb") as file:
        stored = np.load(file)
        if stored["key"] == key:
            return stored["scores"], stored["notes"].tolist()
    scores, notes = _score(tasks, entrant, hub)
    with suppress(OSError), atomic_path(path) as draft, draft.open("wb") as out:
        np.savez(out, key=key, scores=scores, notes=np.array(notes, str))
    return scores, notes


def _score(tasks: Sequence[Tasks], entrant: Entrant, hub: HubFolder) -> tuple[Floats, list[str]]:
    """`[score, task]`, and what was left out."""
    parts, spoilt, names = [], 0, set[str]()
    unreadable: dict[Path, str] = {}
    for part in tasks:
        stated = part.grid.read(entrant.files, part.dates)
        scores = part.scores_of(stated.quantiles)
        parts.append([scores[name] for name in _SCORES])
        unreadable |= stated.unreadable
        names |= stated.names
        spoilt += int((stated.spoilt & part.offered).sum())
    notes = list(unreadable.values())
    if notes and entrant.given:
        raise TapestryError(notes[0])
    if entrant.given and (unknown := sorted(name for name in names if not hub.knows(name))):
        shown = ", ".join(map(repr, unknown[:5]))
        notes.append(
            f"{entrant.name}: the hub has no target or location {shown}, so those rows are not scored."
        )
    if spoilt:
        notes.append(f"{entrant.name}: {spoilt:,} tasks are not scored, because they repeat or lack a level.")
    return np.concatenate(parts, axis=1), notes
