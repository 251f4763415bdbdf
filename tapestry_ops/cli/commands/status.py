from datetime import UTC, datetime


def command() -> None:
    """Show each open round's state, the data's age and the next run."""
    from tapestry_ops.weekly.status import status
    from tapestry_ops.workspace.workspace import Workspace

    print("\n".join(status(Workspace.open(), datetime.now(UTC))))
