"""Writing tables that people open in a spreadsheet."""

from pathlib import Path

import pandas as pd

from tapestry_ops.core.files import write_text

_FORMULA = r"^(?=\s*[=+\-@]|[\t\r])"


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe, and so stays text."""
    write_text(path, table.replace(_FORMULA, "'", regex=True).to_csv(index=False, lineterminator="\n"))
