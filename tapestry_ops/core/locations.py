"""The hubs' locations. A location is its two-digit FIPS code, or "US"."""

from typing import NamedTuple


class Location(NamedTuple):
    code: str
    abbreviation: str
    name: str
    nearest: str
    """The four nearest states, by great-circle distance between Census 2024 internal points."""


_TABLE = (
    Location("01", "AL", "Alabama", "MS GA TN LA"),
    Location("02", "AK", "Alaska", "WA OR MT ID"),
    Location("04", "AZ", "Arizona", "NM UT NV CO"),
    Location("05", "AR", "Arkansas", "MS MO OK LA"),
    Location("06", "CA", "California", "NV UT OR AZ"),
    Location("08", "CO", "Colorado", "WY NM UT NE"),
    Location("09", "CT", "Connecticut", "RI MA NJ NH"),
    Location("10", "DE", "Delaware", "MD DC NJ PA"),
    Location("11", "DC", "District of Columbia", "MD DE VA PA"),
    Location("12", "FL", "Florida", "GA SC AL MS"),
    Location("13", "GA", "Georgia", "SC AL TN FL"),
    Location("15", "HI", "Hawaii", "CA OR NV WA"),
    Location("16", "ID", "Idaho", "OR MT WA NV"),
    Location("17", "IL", "Illinois", "IN MO IA KY"),
    Location("18", "IN", "Indiana", "IL KY OH TN"),
    Location("19", "IA", "Iowa", "WI MO IL MN"),
    Location("20", "KS", "Kansas", "OK NE MO IA"),
    Location("21", "KY", "Kentucky", "TN IN OH WV"),
    Location("22", "LA", "Louisiana", "MS AR AL TX"),
    Location("23", "ME", "Maine", "NH VT MA RI"),
    Location("24", "MD", "Maryland", "DC DE NJ VA"),
    Location("25", "MA", "Massachusetts", "RI CT NH VT"),
    Location("26", "MI", "Michigan", "WI OH IN IL"),
    Location("27", "MN", "Minnesota", "WI IA ND SD"),
    Location("28", "MS", "Mississippi", "AL LA AR TN"),
    Location("29", "MO", "Missouri", "IL AR IA KS"),
    Location("30", "MT", "Montana", "WY ID ND SD"),
    Location("31", "NE", "Nebraska", "SD KS IA CO"),
    Location("32", "NV", "Nevada", "CA UT ID OR"),
    Location("33", "NH", "New Hampshire", "VT MA RI CT"),
    Location("34", "NJ", "New Jersey", "DE MD CT DC"),
    Location("35", "NM", "New Mexico", "AZ CO TX UT"),
    Location("36", "NY", "New York", "VT CT PA NJ"),
    Location("37", "NC", "North Carolina", "VA SC WV DC"),
    Location("38", "ND", "North Dakota", "SD MN NE MT"),
    Location("39", "OH", "Ohio", "WV IN KY PA"),
    Location("40", "OK", "Oklahoma", "KS AR TX MO"),
    Location("41", "OR", "Oregon", "WA ID NV CA"),
    Location("42", "PA", "Pennsylvania", "DC MD NJ NY"),
    Location("44", "RI", "Rhode Island", "MA CT NH VT"),
    Location("45", "SC", "South Carolina", "NC GA VA WV"),
    Location("46", "SD", "South Dakota", "NE ND MN IA"),
    Location("47", "TN", "Tennessee", "KY AL GA IN"),
    Location("48", "TX", "Texas", "OK NM LA AR"),
    Location("49", "UT", "Utah", "NV CO WY AZ"),
    Location("50", "VT", "Vermont", "NH MA NY CT"),
    Location("51", "VA", "Virginia", "DC WV NC MD"),
    Location("53", "WA", "Washington", "OR ID MT NV"),
    Location("54", "WV", "West Virginia", "VA OH DC MD"),
    Location("55", "WI", "Wisconsin", "MI MN IA IL"),
    Location("56", "WY", "Wyoming", "CO MT UT ID"),
    Location("72", "PR", "Puerto Rico", ""),
    Location("US", "US", "United States", ""),
)

US = "US"
PUERTO_RICO = "72"
LOCATIONS = tuple(location.code for location in _TABLE)
STATES = tuple(code for code in LOCATIONS if code not in (US, PUERTO_RICO))
"""The 50 states and DC."""
STATES_AND_US = (*STATES, US)
NAMES = {location.code: location.name for location in _TABLE}

_SPELLINGS = {
    spelling.casefold(): code
    for code, abbreviation, name, _ in _TABLE
    for spelling in (code, code.lstrip("0"), abbreviation, name)
} | {"usa": US, "national": US, "washington dc": "11", "washington, dc": "11"}

NEIGHBOURS = {
    location.code: tuple(_SPELLINGS[state.casefold()] for state in location.nearest.split())
    for location in _TABLE
}


def location_code(text: str) -> str | None:
    """The code for a FIPS number (with or without its zero), a postal abbreviation or a name."""
    return _SPELLINGS.get(" ".join(text.split()).casefold().removesuffix(".0"))
