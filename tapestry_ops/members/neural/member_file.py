"""A member on disk: one safetensors file of plain arrays, with a checksum. Nothing is pickled."""

import hashlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.files import atomic_path
from tapestry_ops.members.neural.member import Member
from tapestry_ops.members.neural.reporting.nowcaster import Nowcaster
from tapestry_ops.members.neural.scaling import Scaling
from tapestry_ops.members.neural.settings import Recipe

Arrays = dict[str, NDArray[Any]]


class _Header(BaseModel):
    key: str
    recipe: Recipe
    seed: int
    epochs: int
    notes: tuple[str, ...]


def write_member(member: Member, path: Path) -> None:
    arrays: Arrays = {"weights": member.weights, "spread": member.spread}
    arrays |= {f"scaling/{name}": array for name, array in asdict(member.scaling).items()}
    for kind, regressor in member.nowcaster.regressors.items():
        arrays |= {f"nowcaster/{kind}/{name}": array for name, array in regressor.items()}
    arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    header = _Header(
        key=path.stem, recipe=member.recipe, seed=member.seed, epochs=member.epochs, notes=member.notes
    ).model_dump_json(exclude_defaults=True)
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
    except (SafetensorError, KeyError, ValueError) as error:
        raise damaged(path, str(error)) from None
    settings = header.recipe.nowcaster
    regressors: dict[str, Arrays] = {
        k: held for k in settings.signals if (held := _under(f"nowcaster/{k}/", arrays))
    }
    return Member(
        header.recipe,
        header.seed,
        arrays["weights"],
        Scaling(**_under("scaling/", arrays)),
        Nowcaster(settings, regressors),
        arrays["spread"],
        header.epochs,
        header.notes,
    )


def damaged(path: Path, cause: str) -> TapestryError:
    return TapestryError(
        f"The bundle is damaged: {path} cannot be used ({cause}). "
        "Restore that file from a backup, or delete it and run `tapestry-ops train` to fit what is missing."
    )


def _under(prefix: str, arrays: Arrays) -> Arrays:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def _checksum(header: str, arrays: Arrays) -> str:
    digest = hashlib.sha256(header.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{array.dtype}{array.shape}".encode() + array.tobytes())
    return digest.hexdigest()
