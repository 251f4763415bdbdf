"""Writing a page: one HTML file that loads nothing else and runs no script."""

from functools import cache
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from tapestry_ops.core.files import write_text
from tapestry_ops.report import words
from tapestry_ops.workspace.workspace import Workspace

SIMULATED_MARKER = "SIMULATED.txt"
"""Every page of a workspace that holds this file says that its data are simulated."""


def write_page(workspace: Workspace | None, template: str, path: Path, **content: object) -> Path:
    simulated = workspace is not None and (workspace.root / SIMULATED_MARKER).exists()
    write_text(path, _environment().get_template(template).render(simulated=simulated, **content))
    return path


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("tapestry_ops.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    for spell in (
        words.label,
        words.noun,
        words.plain,
        words.ratio,
        words.percent,
        words.counted,
        words.month_and_day,
        words.eastern,
    ):
        environment.filters[spell.__name__] = spell
    return environment
