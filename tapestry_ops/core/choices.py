"""The fixed choices that users make by name. The command line reads them, so this imports nothing."""

from typing import Literal, get_args

Protocol = Literal["prospective", "published"]
Breakdown = Literal["horizon", "month", "location"]
FitPolicy = Literal["now", "late", "never"]
Output = Literal["admissions", "ed", "horizon-minus-one", "samples", "rate-change", "peak-size", "peak-week"]
OUTPUTS: tuple[Output, ...] = get_args(Output)
FLUSIGHT_ONLY: dict[Output, str] = {
    "rate-change": "wk flu hosp rate change",
    "peak-size": "peak inc flu hosp",
    "peak-week": "peak week inc flu hosp",
}
"""The outputs that FluSight derives from admissions, with its names for their targets."""
