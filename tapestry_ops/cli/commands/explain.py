from tapestry_ops.cli.options import HubName
from tapestry_ops.cli.place_forecast import Folder, Location, Model, Round, open_forecast


def command(
    location: Location, day: Round = None, model: Model = None, hub: HubName = None, folder: Folder = None
) -> None:
    """Say why one place's forecast is what it is, and what moved it since last week."""
    from tapestry_ops.report.explanation import explain

    print(explain(*open_forecast(location, day, model, hub, folder)))
