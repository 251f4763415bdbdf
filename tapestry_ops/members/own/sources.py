"""Finding the files that make up a team's model, without running any of them."""

import ast
import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path

CODE = r"\.(?i:py|r|rmd|jl|sh|js|m|do|sas|jar|stan|c|cpp|toml|ya?ml|ini)"
"""How the names of code and settings end. Data and JSON are left out, as a program may be writing them."""
_NAMED = re.compile(rf"""["']([^"'\n]+{CODE})["']""")
_LONGEST_SCRIPT = 2**22
_INSTALLED = {"site-packages", "dist-packages"}


def digest_of(files: Iterable[Path]) -> str:
    """By name and content, so that a workspace can move. A file that cannot be read counts as empty."""
    digest = hashlib.sha256()
    for path in files:
        with suppress(OSError), path.open("rb") as file:
            digest.update(os.fsencode(path.name) + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:32]


def files_under(path: Path) -> list[Path]:
    """The file itself, or a folder's files but for hidden ones and Python's caches."""
    if not path.is_dir():
        return [path]
    return [
        file
        for file in sorted(path.rglob("*"))
        if file.is_file()
        and not any(p.startswith((".", "__pycache__")) for p in file.relative_to(path).parts)
    ]


def module_files(name: str, folders: Sequence[Path]) -> list[Path]:
    """The Python files of a module's whole top-level package, from these folders or else as installed."""
    top = name.partition(".")[0]
    with suppress(ValueError):  # A running script has no spec.
        return _files_of(_local(top, folders)) or _files_of(find_spec(top))
    return []


def with_dependencies(files: Iterable[Path], folders: Sequence[Path]) -> list[Path]:
    """The files, and all that they import or name in quotes, from these folders or beside themselves."""
    found = list(dict.fromkeys(files))
    for path in found:
        with suppress(OSError):
            if path.stat().st_size <= _LONGEST_SCRIPT and not _INSTALLED & set(path.parts):
                needed = _dependencies(path, [path.parent, *folders])
                found += [file for file in dict.fromkeys(needed) if file not in found]
    return found


def existing(names: Iterable[str], folders: Sequence[Path]) -> Iterator[Path]:
    """The names that are files in any of the folders. A name may be any text, however long."""
    for path in (folder / name for name in names for folder in folders):
        with suppress(OSError, ValueError):
            yield from [Path(os.path.normpath(path))] * path.is_file()


def _dependencies(path: Path, folders: Sequence[Path]) -> Iterator[Path]:
    content = path.read_bytes()
    yield from existing(_NAMED.findall(content.decode(errors="replace")), folders)
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(content)) if path.suffix == ".py" else ():
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            names += [node.module] if isinstance(node, ast.ImportFrom) and node.module else []
            for name in names:
                yield from _files_of(_local(name.partition(".")[0], folders))


def _local(name: str, folders: Sequence[Path]) -> ModuleSpec | None:
    PathFinder.invalidate_caches()
    return PathFinder.find_spec(name, [str(folder) for folder in folders])


def _files_of(spec: ModuleSpec | None) -> list[Path]:
    if spec and spec.submodule_search_locations:
        return [f for folder in spec.submodule_search_locations for f in sorted(Path(folder).rglob("*.py"))]
    return [Path(spec.origin)] if spec and spec.origin and spec.has_location else []
