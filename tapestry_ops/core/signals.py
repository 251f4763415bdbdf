"""The built-in series: six signals (a disease's admissions or ED share), two covariates and two histories."""

from typing import Literal, get_args

from tapestry_ops.core.locations import PUERTO_RICO
from tapestry_ops.core.series import Disease as Disease
from tapestry_ops.core.series import Kind as Kind
from tapestry_ops.core.series import Series

DISEASES: tuple[Disease, ...] = get_args(Disease)
KINDS: tuple[Kind, ...] = get_args(Kind)

Covariate = Literal["kinsa", "flusurv"]
COVARIATES: tuple[Covariate, ...] = get_args(Covariate)
ILI = "ili"
"""ILINet's unweighted share of visits, in percent."""
POSITIVITY = "positivity"
"""The share of laboratory specimens positive for flu, in percent."""


class Signal(Series):
    """One of the six series that the CDC's hubs ask for."""

    disease: Disease

    def __init__(self, disease: Disease, kind: Kind) -> None:
        if kind == "admissions":
            super().__init__(f"wk inc {disease} hosp", "count", disease, is_target=True)
        else:
            super().__init__(f"wk inc {disease} prop ed visits", "share", disease, is_target=True)


def signals_of(disease: Disease) -> tuple[Signal, ...]:
    return tuple(Signal(disease, kind) for kind in KINDS)


SIGNALS = {signal.name: signal for disease in DISEASES for signal in signals_of(disease)}


def never_reported(series: Series) -> set[str]:
    """The places that a hub lists for a series, and that its source does not cover."""
    return {PUERTO_RICO} if series.name in SIGNALS and not series.is_count else set()


BUILT_IN: dict[str, Series] = {
    series.name: series
    for series in (
        *SIGNALS.values(),
        Series("kinsa", "percent", "flu", lag_days=1, revised=False, dated=False, national=True),
        Series("flusurv", "rate", "flu", lag_days=6, dated=False),
        Series(ILI, "percent", "flu", lag_days=6, dated=False),
        Series(POSITIVITY, "percent", "flu", lag_days=6, dated=False),
    )
}
