"""Results named by the content that determines them. Deleting the folder only costs time."""

import hashlib
import json
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from pydantic import BaseModel, ValidationError

from tapestry_ops.core.arrays import Floats
from tapestry_ops.core.files import atomic_path, write_text


def content_key(*parts: object) -> str:
    """Arrays count by their values, and everything else by its `repr`."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(np.where(np.isnan(part), -1.0, part).tobytes())
        digest.update(repr(part.shape if isinstance(part, np.ndarray) else part).encode())
    return digest.hexdigest()[:32]


def json_digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


@cache
def code_key(*packages: str) -> str:
    """Changes with any edit of these packages of ours, so that no cached result outlives its code."""
    root = Path(__file__).parents[1]
    sources = (path for name in packages for path in sorted((root / name).rglob("*.py")))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


@dataclass(frozen=True)
class Cache:
    folder: Path

    def arrays(self, key: str, compute: Callable[[], Sequence[Floats]]) -> Sequence[Floats]:
        path = self.folder / f"{key}.npz"
        try:
            with path.open("rb") as file, np.load(file) as stored:
                return list(stored.values())
        except (FileNotFoundError, BadZipFile, ValueError, EOFError, zlib.error):
            arrays = compute()
        with atomic_path(path) as draft, draft.open("wb") as out:
            np.savez_compressed(out, *arrays)
        return arrays

    def model[M: BaseModel](self, key: str, kind: type[M], compute: Callable[[], M]) -> M:
        path = self.folder / f"{key}.json"
        try:
            return kind.model_validate_json(path.read_bytes())
        except (FileNotFoundError, ValidationError):
            result = compute()
        write_text(path, result.model_dump_json())
        return result
