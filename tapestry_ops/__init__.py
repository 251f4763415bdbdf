"""Weekly flu, COVID and RSV forecasts for the CDC's hubs.

>>> import tapestry_ops as ops
>>> workspace = ops.open_workspace("~/forecasts")  # doctest: +SKIP
>>> workspace.forecast("2026-01-07").plot("Ohio")  # doctest: +SKIP

Each name is imported when it is first used, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tapestry_ops.api.files import validate as validate
    from tapestry_ops.api.localities import local as local
    from tapestry_ops.api.workspace import demo_workspace as demo_workspace
    from tapestry_ops.api.workspace import open_workspace as open_workspace
    from tapestry_ops.core.errors import TapestryError as TapestryError
    from tapestry_ops.core.errors import UsageError as UsageError
    from tapestry_ops.scoring.frames import score as score

_HOMES = {
    "open_workspace": "api.workspace",
    "demo_workspace": "api.workspace",
    "local": "api.localities",
    "score": "scoring.frames",
    "validate": "api.files",
    "TapestryError": "core.errors",
    "UsageError": "core.errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"tapestry_ops has no {name!r}. It has {', '.join(_HOMES)}.")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
