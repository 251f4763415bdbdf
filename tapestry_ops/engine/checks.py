"""The sanity checks that every forecast passes, live or replayed."""

from tapestry_ops.core.arrays import carry
from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.forecast import Forecast
from tapestry_ops.core.quantiles import MEDIAN
from tapestry_ops.prepare.screening.estimates import absurd_leap
from tapestry_ops.snapshot.snapshot import Snapshot


def too_old(snapshot: Snapshot) -> TapestryError:
    held = f"nothing after {snapshot.newest_week}" if snapshot.newest_week else "no recent data"
    return TapestryError(
        f"For the round of {snapshot.reference_date} the archive has {held}, which is too old to forecast "
        "from. Run `tapestry-ops fetch`, add releases with `tapestry-ops import`, or take another date."
    )


def refuse_absurd(forecast: Forecast, snapshot: Snapshot) -> None:
    """The total's first median must be near its newest value. Where there is no total, the places' sum."""
    total = snapshot.geography.total
    places = [forecast.locations.index(total)] if total else slice(None)
    for column, signal in enumerate(forecast.signals):
        newest = carry(snapshot.screened.panel[signal.name])[-1, places]
        if leap := absurd_leap(signal, newest, forecast.quantiles[places, column, 0, MEDIAN]):
            raise TapestryError(
                f"The ensemble's {total or 'summed'} {leap}, so it was not used. "
                "Check the data, and the ensemble."
            )
