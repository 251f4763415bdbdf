from tapestry_ops.core.errors import TapestryError
lazy from tapestry_ops.workspace.fetch import fetch
lazy from tapestry_ops.workspace.workspace import Workspace


def command() -> None:
    """Add the hubs' and the live feeds' new releases to the archive."""
    report = fetch(Workspace.open())
    for outcome in report.outcomes:
        if outcome.source not in report.unserved:
            print(outcome)
    if report.unserved:
        raise TapestryError("\n".join(str(o) for o in report.outcomes if o.source in report.unserved))
