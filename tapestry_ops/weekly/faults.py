"""Turning any failure into one line, so that it can be reported while the rest of the run goes on."""

import logging

from tapestry_ops.core.errors import TapestryError, without_credentials

log = logging.getLogger(__name__)


def explain(error: Exception) -> str:
    if isinstance(error, TapestryError):
        return without_credentials(str(error))
    if isinstance(error, OSError):
        return f"{error}. Check that path and the free disk space."
    log.error("This is a fault in tapestry-ops. Please report it:", exc_info=error)
    return without_credentials(f"{type(error).__name__}: {error}. The log has the traceback.")
