"""Signals (a disease's admissions or ED share), and the other series that the archive can hold."""

from dataclasses import dataclass
from typing import Literal, get_args

Disease = Literal["flu", "covid", "rsv"]
DISEASES: tuple[Disease, ...] = get_args(Disease)
Kind = Literal["admissions", "ed"]
KINDS: tuple[Kind, ...] = get_args(Kind)

Covariate = Literal["kinsa", "flusurv"]
COVARIATES: tuple[Covariate, ...] = get_args(Covariate)
ILI = "ili"
"""ILINet's unweighted share of visits, in percent."""
POSITIVITY = "positivity"
"""The share of laboratory specimens positive for flu, in percent."""


@dataclass(frozen=True)
class Signal:
    disease: Disease
    kind: Kind

    @property
    def name(self) -> str:
        """The hubs' target name, which is also the name of the signal's series in the archive."""
        return f"wk inc {self.disease} {'hosp' if self.is_count else 'prop ed visits'}"

    @property
    def is_count(self) -> bool:
        return self.kind == "admissions"

    @property
    def unit(self) -> float:
        """The smallest step in which the signal is reported."""
        return 1.0 if self.is_count else 0.0001


def signals_of(disease: Disease) -> tuple[Signal, ...]:
    return tuple(Signal(disease, kind) for kind in KINDS)


SIGNALS = {signal.name: signal for disease in DISEASES for signal in signals_of(disease)}
