"""A check's result is a value. Raising, printing and exiting are left to the caller."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

CheckStatus = Literal["pass", "fail", "warn", "skipped"]
EXAMPLES = 3
"""How many offenders a message names."""


@dataclass(frozen=True)
class Check:
    file: str
    check: str
    status: CheckStatus
    message: str

    @property
    def is_official(self) -> bool:
        """Whether the hub runs this check too."""
        return not self.check.startswith("strict_")


class Outcome(NamedTuple):
    status: CheckStatus
    message: str


Outcomes = dict[str, Outcome]
"""Outcomes by the name of their check, in the order in which they are shown."""


def passed(message: str) -> Outcome:
    return Outcome("pass", message)


def failed(message: str) -> Outcome:
    return Outcome("fail", message)


def skipped(reason: str) -> Outcome:
    return Outcome("skipped", f"Not run: {reason}.")


def verdict(problems: list[str], fix: str, otherwise: str) -> Outcome:
    return failed(f"{'. '.join(problems)}. {fix}") if problems else passed(otherwise)


def first_few(items: Iterable[str], total: int, separator: str = "; ", limit: int = EXAMPLES) -> str:
    shown = separator.join(islice(items, limit))
    return f"{shown}{separator}and {total - limit:,} more" if total > limit else shown


def quoted(text: str) -> str:
    """A user's text, made short and safe to print."""
    return repr(text if len(text) <= 60 else f"{text[:57]}...")


def as_checks(file: str | Path, outcomes: Outcomes, strict: bool) -> list[Check]:
    checks = [Check(str(file), name, *outcome) for name, outcome in outcomes.items()]
    return [
        check
        if strict or check.is_official or check.status != "fail"
        else Check(check.file, check.check, "warn", check.message)
        for check in checks
    ]
