"""Checking a file from Python."""

from dataclasses import asdict
from pathlib import Path

import pandas as pd

from tapestry_ops.core.errors import UsageError
from tapestry_ops.hub import validation


def validate(
    file: str | Path, hub: str | Path | None = None, *, ignore_window: bool = False, strict: bool = False
) -> pd.DataFrame:
    """Check a forecast or metadata file as a hub would. `hub` is a clone, by default the one that holds it.

    The result has a row for each check: `file`, `check`, `status` (pass, fail, warn or skipped), `message`.
    """
    if not (path := Path(file).expanduser()).is_file():
        raise UsageError(f"There is no file {path}. Check the path.")
    clone = None if hub is None else Path(hub).expanduser()
    checks = validation.validate(path, clone, ignore_window=ignore_window, strict=strict)
    return pd.DataFrame([asdict(check) for check in checks])
