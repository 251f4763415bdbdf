"""Whose files are scored."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from tapestry_ops.backtest.quantile_rows import files_by_round, round_of
from tapestry_ops.core.errors import UsageError
from tapestry_ops.hub.validation.reading import FORMATS


@dataclass(frozen=True)
class Entrant:
    name: str
    files: Sequence[Path]
    given: bool = False
    """Whether the user named its files. Then it is ranked whatever its share, and a bad file is an error."""
    unsent: int = 0
    """How many of its files are only in the workspace."""


def given_entrants(paths: Sequence[Path]) -> list[Entrant]:
    """A model for each name among these files and folders. Rival copies are told apart by their folder."""
    found: dict[tuple[str, Path], dict[Path, None]] = defaultdict(dict)
    for path in paths:
        for file in _files_under(path):
            found[file.stem[11:] if round_of(file) else file.stem, file.resolve().parent][file.resolve()] = (
                None
            )
    names = Counter((name, round_of(file)) for (name, _), files in found.items() for file in files)
    folders = Counter(name for name, _ in found)
    copied = {name for (name, _), count in names.items() if count > 1 and folders[name] > 1}
    merged: dict[str, list[Path]] = defaultdict(list)
    for (name, folder), files in found.items():
        shown = folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder
        merged[f"{name} ({shown})" if name in copied else name] += list(files)
    return [Entrant(name, files, given=True) for name, files in merged.items()]


def own_entrant(name: str, in_hub: Sequence[Path], folder: Path, dates: Sequence[date]) -> Entrant:
    """One of our models: the hub's file for each round that it has, and otherwise the one in `folder`."""
    lacking = set(dates) - set(map(round_of, in_hub))
    unsent = [path for day, path in files_by_round(folder).items() if day in lacking]
    return Entrant(name, [*in_hub, *unsent], unsent=len(unsent))


def _files_under(path: Path) -> list[Path]:
    if path.is_file():
        if path.suffix[1:] not in FORMATS:
            raise UsageError(f"{path} is not a forecast file. Give a .csv or .parquet file, or a folder.")
        return [path]
    if not path.is_dir():
        raise UsageError(f"There is no {path}. Give forecast files or folders; for a hub's model, --model.")
    root = path / "model-output" if (path / "model-output").is_dir() else path
    if files := sorted(file for file in root.rglob("*") if round_of(file)):
        return files
    raise UsageError(f"{path} holds no file named like 2026-01-10-team-model.csv. Name the files themselves.")
