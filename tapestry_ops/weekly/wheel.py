"""Packing the running program, however it was installed, so that another machine can install the same."""

import re
from collections.abc import Iterator
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from tapestry_ops.core.files import atomic_path

_PACKAGE = Path(__file__).parents[1]
_WHEEL = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def write_wheel(folder: Path) -> Path:
    """The same program gives the same bytes, so a repository does not grow by writing it again."""
    installed = metadata.distribution("tapestry-ops")
    name = f"{_PACKAGE.name}-{installed.version}"
    sources = {
        path.relative_to(_PACKAGE).as_posix(): path
        for path in _PACKAGE.rglob("*")
        if path.is_file() and path.suffix != ".pyc"
    }
    if not (_PACKAGE / "pinned").is_dir():  # A checkout keeps them beside the package.
        sources |= {f"pinned/{path.name}": path for path in _PACKAGE.parent.glob("ensembles/*.toml")}
    contents = {f"{_PACKAGE.name}/{inside}": path.read_bytes() for inside, path in sorted(sources.items())}
    for part in ("METADATA", "entry_points.txt"):
        contents[f"{name}.dist-info/{part}"] = (installed.read_text(part) or "").encode()
    contents[f"{name}.dist-info/WHEEL"] = _WHEEL.encode()
    record = f"{name}.dist-info/RECORD"
    contents[record] = "".join(f"{inside},,\n" for inside in [*contents, record]).encode()
    path = folder / f"{name}-py3-none-any.whl"
    with atomic_path(path) as draft, ZipFile(draft, "w") as wheel:
        for inside, content in contents.items():
            entry = ZipInfo(inside)
            entry.external_attr = 0o100644 << 16
            wheel.writestr(entry, content, ZIP_DEFLATED)
    return path


def pinned_requirements() -> Iterator[str]:
    """Our dependencies and those of alerts, at the versions installed here, less any tag like +cpu."""
    for requirement in metadata.requires("tapestry-ops") or ():
        if "extra ==" not in requirement or "alerts" in requirement.partition(";")[2]:
            line = requirement.partition(";")[0]
            name = re.split(r"[^\w.-]", line)[0]
            with suppress(metadata.PackageNotFoundError):
                line = f"{name}=={metadata.version(name).partition('+')[0]}"
            yield line
