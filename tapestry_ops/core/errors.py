"""The errors that a user is meant to read. Each message gives the cause, then the next step."""


class TapestryError(Exception):
    """A check or a run failed. The command line prints the message alone and exits with `exit_status`."""

    exit_status = 1


class UsageError(TapestryError):
    """The call itself was wrong: a mistyped name, key or date."""

    exit_status = 2
