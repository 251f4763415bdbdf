from tapestry_ops.cli.options import HubChoice
from tapestry_ops.cli.place_forecast import Folder, Location, ModelChoice, RoundChoice, open_forecast
lazy from tapestry_ops.report.explanation import explain


def command(
    location: Location,
    day: RoundChoice = None,
    model: ModelChoice = None,
    hub: HubChoice = None,
    folder: Folder = None,
) -> None:
    """Say why one place's forecast is what it is, and what moved it since last week."""
    print(explain(*open_forecast(location, day, model, hub, folder)))
