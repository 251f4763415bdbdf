"""The errors that a user is meant to read. Each message gives the cause, then the next step."""

import re


class TapestryError(Exception):
    """A check or a run failed. The command line prints the message alone and exits with `exit_status`."""

    exit_status = 1


class UsageError(TapestryError):
    """The call itself was wrong: a mistyped name, key or date."""

    exit_status = 2


def without_credentials(text: str) -> str:
    """The text without the user names and passwords of its addresses."""
    return re.sub(r"://[^/\s]*@", "://", text)
