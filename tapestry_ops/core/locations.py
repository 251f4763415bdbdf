"""The geography of the CDC's hubs. A location is its two-digit FIPS code, or "US"."""

from tapestry_ops.core.geography import Geography, Place

# Code, abbreviation, name, and the four nearest states by great-circle distance between the Census's 2024
# internal points.
_TABLE = (
    ("01", "AL", "Alabama", "MS GA TN LA"),
    ("02", "AK", "Alaska", "WA OR MT ID"),
    ("04", "AZ", "Arizona", "NM UT NV CO"),
    ("05", "AR", "Arkansas", "MS MO OK LA"),
    ("06", "CA", "California", "NV UT OR AZ"),
    ("08", "CO", "Colorado", "WY NM UT NE"),
    ("09", "CT", "Connecticut", "RI MA NJ NH"),
    ("10", "DE", "Delaware", "MD DC NJ PA"),
    ("11", "DC", "District of Columbia", "MD DE VA PA"),
    ("12", "FL", "Florida", "GA SC AL MS"),
    ("13", "GA", "Georgia", "SC AL TN FL"),
    ("15", "HI", "Hawaii", "CA OR NV WA"),
    ("16", "ID", "Idaho", "OR MT WA NV"),
    ("17", "IL", "Illinois", "IN MO IA KY"),
    ("18", "IN", "Indiana", "IL KY OH TN"),
    ("19", "IA", "Iowa", "WI MO IL MN"),
    ("20", "KS", "Kansas", "OK NE MO IA"),
    ("21", "KY", "Kentucky", "TN IN OH WV"),
    ("22", "LA", "Louisiana", "MS AR AL TX"),
    ("23", "ME", "Maine", "NH VT MA RI"),
    ("24", "MD", "Maryland", "DC DE NJ VA"),
    ("25", "MA", "Massachusetts", "RI CT NH VT"),
    ("26", "MI", "Michigan", "WI OH IN IL"),
    ("27", "MN", "Minnesota", "WI IA ND SD"),
    ("28", "MS", "Mississippi", "AL LA AR TN"),
    ("29", "MO", "Missouri", "IL AR IA KS"),
    ("30", "MT", "Montana", "WY ID ND SD"),
    ("31", "NE", "Nebraska", "SD KS IA CO"),
    ("32", "NV", "Nevada", "CA UT ID OR"),
    ("33", "NH", "New Hampshire", "VT MA RI CT"),
    ("34", "NJ", "New Jersey", "DE MD CT DC"),
    ("35", "NM", "New Mexico", "AZ CO TX UT"),
    ("36", "NY", "New York", "VT CT PA NJ"),
    ("37", "NC", "North Carolina", "VA SC WV DC"),
    ("38", "ND", "North Dakota", "SD MN NE MT"),
    ("39", "OH", "Ohio", "WV IN KY PA"),
    ("40", "OK", "Oklahoma", "KS AR TX MO"),
    ("41", "OR", "Oregon", "WA ID NV CA"),
    ("42", "PA", "Pennsylvania", "DC MD NJ NY"),
    ("44", "RI", "Rhode Island", "MA CT NH VT"),
    ("45", "SC", "South Carolina", "NC GA VA WV"),
    ("46", "SD", "South Dakota", "NE ND MN IA"),
    ("47", "TN", "Tennessee", "KY AL GA IN"),
    ("48", "TX", "Texas", "OK NM LA AR"),
    ("49", "UT", "Utah", "NV CO WY AZ"),
    ("50", "VT", "Vermont", "NH MA NY CT"),
    ("51", "VA", "Virginia", "DC WV NC MD"),
    ("53", "WA", "Washington", "OR ID MT NV"),
    ("54", "WV", "West Virginia", "VA OH DC MD"),
    ("55", "WI", "Wisconsin", "MI MN IA IL"),
    ("56", "WY", "Wyoming", "CO MT UT ID"),
    ("72", "PR", "Puerto Rico", ""),
    ("US", "US", "United States", ""),
)

US = "US"
PUERTO_RICO = "72"
_CODES = {abbreviation: code for code, abbreviation, _, _ in _TABLE}
_NICKNAMES = {US: ("USA", "National"), "11": ("Washington DC", "Washington, DC")}

UNITED_STATES = Geography(
    tuple(
        Place(
            code,
            name,
            aliases=(code.lstrip("0"), abbreviation, *_NICKNAMES.get(code, ())),
            neighbours=tuple(_CODES[state] for state in nearest.split()),
        )
        for code, abbreviation, name, nearest in _TABLE
    ),
    total=US,
)
"""It has no populations, since each hub has its own."""

LOCATIONS = UNITED_STATES.codes
STATES = tuple(code for code in UNITED_STATES.parts if code != PUERTO_RICO)
"""The 50 states and DC."""
STATES_AND_US = (*STATES, US)
NAMES = UNITED_STATES.names
location_code = UNITED_STATES.find
