"""The hubs that `init` knows by name. Any other hub of weekly quantiles is described by its settings."""

from dataclasses import dataclass

from tapestry_ops.core.series import Disease


@dataclass(frozen=True)
class KnownHub:
    address: str
    disease: Disease
    is_cdc: bool = True
    """Whether it asks for the disease's signals in the US states, which data.cdc.gov also publishes."""


KNOWN_HUBS = {
    "flusight": KnownHub("https://github.com/cdcepi/FluSight-forecast-hub", "flu"),
    "covid": KnownHub("https://github.com/CDCgov/covid19-forecast-hub", "covid"),
    "rsv": KnownHub("https://github.com/CDCgov/rsv-forecast-hub", "rsv"),
    "metrocast": KnownHub("https://github.com/reichlab/flu-metrocast", "flu", is_cdc=False),
}
CDC_HUBS = {hub.disease: name for name, hub in KNOWN_HUBS.items() if hub.is_cdc}
HUB_TEAMS: dict[Disease, str] = {"flu": "FluSight", "covid": "CovidHub", "rsv": "RSVHub"}
"""Under these names the CDC's hubs submit their own ensemble and baseline."""
