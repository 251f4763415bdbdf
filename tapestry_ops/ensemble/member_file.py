"""A member on disk: one safetensors file of plain arrays, with a checksum. Nothing is pickled."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.files import atomic_path
from tapestry_ops.members.recipe import Arrays, Member, Recipe


class _Header(BaseModel):
    key: str
    recipe: dict[str, Any]
    seed: int
    epochs: int
    notes: tuple[str, ...]


def write_member(member: Member, recipe: Recipe, path: Path) -> None:
    arrays = {name: np.ascontiguousarray(array) for name, array in member.arrays.items()}
    settings = recipe.stated("weight", "optional")
    header = _Header(
        key=path.stem, recipe=settings, seed=member.seed, epochs=member.epochs, notes=member.notes
    ).model_dump_json()
    with atomic_path(path) as draft:
        draft.write_bytes(save(arrays, {"member": _checksum(header, arrays) + header}))


def read_member(path: Path) -> Member:
    try:
        with safe_open(path, "numpy") as file:
            text = (file.metadata() or {})["member"]
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if text[:64] != _checksum(text[64:], arrays):
            raise ValueError("its checksum is wrong")
        header = _Header.model_validate_json(text[64:])
        if header.key != path.stem:
            raise ValueError("it holds another member")
    except FileNotFoundError:
        raise TapestryError(f"The bundle lacks {path}. Run `tapestry-ops train` to fit it again.") from None
    except (SafetensorError, KeyError, ValueError) as error:
        raise damaged(path, str(error)) from None
    return Member(header.seed, arrays, header.epochs, header.notes, header.recipe)


def damaged(path: Path, cause: str) -> TapestryError:
    return TapestryError(
        f"The bundle is damaged: {path} cannot be used ({cause}). "
        "Restore that file from a backup, or delete it and run `tapestry-ops train` to fit what is missing."
    )


def _checksum(header: str, arrays: Arrays) -> str:
    digest = hashlib.sha256(header.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{array.dtype}{array.shape}".encode() + array.tobytes())
    return digest.hexdigest()
