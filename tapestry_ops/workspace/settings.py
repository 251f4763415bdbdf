"""What tapestry.toml can say. `settings_file.py` reads it."""

import os
import re
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Discriminator,
    Field,
    PositiveInt,
    SecretStr,
    Tag,
    ValidationInfo,
    field_validator,
    model_validator,
)

from tapestry_ops.core.choices import FLUSIGHT_ONLY, Output
from tapestry_ops.core.series import Measure, Series
from tapestry_ops.core.signals import BUILT_IN, COVARIATES, Covariate, Disease, Kind
from tapestry_ops.core.weeks import saturday_of
from tapestry_ops.hub.deadlines import Closing
from tapestry_ops.workspace.known_hubs import KNOWN_HUBS

FORMAT = 1

_LONGEST_ABBREVIATION = 16
_LONGEST_EXTENSION = timedelta(days=28)


def check_abbreviation(name: str) -> str:
    """The hubs' rule for the team and model parts of a file name."""
    if not (name.isascii() and name.replace("_", "0").isalnum() and len(name) <= _LONGEST_ABBREVIATION):
        raise ValueError(
            f"{name!r} is not a name that the hubs accept. "
            f"Use 1 to {_LONGEST_ABBREVIATION} letters, digits or underscores"
        )
    return name


def _check_hub_name(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]*", name):
        hint = f" (Did you mean {name.lower()}?)" if name.lower() in KNOWN_HUBS else ""
        raise ValueError(f"A hub's name has only lower-case letters, digits, hyphens and underscores{hint}")
    return name


def _check_address(address: str) -> str:
    if not address.startswith(("https://", "http://")):
        raise ValueError("An address starts with https:// or http://")
    return address.rstrip("/")


def _check_token(token: SecretStr) -> SecretStr:
    text = token.get_secret_value().strip()
    if not (text.isascii() and text.isprintable()):
        raise ValueError("The token has a line break or an accented character in it. Copy it again")
    return SecretStr(text)


def _cores() -> int:
    """The cores that this process may use, which on a cluster are fewer than the node has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


Abbreviation = Annotated[str, AfterValidator(check_abbreviation)]
Address = Annotated[str, AfterValidator(_check_address)]
Seconds = Annotated[float, Field(gt=0, le=3600)]
HubName = Annotated[str, AfterValidator(_check_hub_name)]
ReferenceDate = Annotated[date, AfterValidator(saturday_of)]
"""Any day of the round's week may be written."""
LastDays = Annotated[
    Annotated[date, Tag("[day]")] | Annotated[dict[Kind, date], Tag("[table]")],
    Discriminator(lambda value: "[table]" if isinstance(value, dict) else "[day]"),
]
"""One day for all targets, or a day for each kind that is extended."""


class _Table(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, str_strip_whitespace=True, hide_input_in_errors=True
    )


class ModelSettings(_Table):
    """What stands behind one of the team's model names in a hub."""

    ensemble: str = Field(min_length=1)
    outputs: list[Output] = Field(min_length=1)
    shadow: bool = False
    """Forecast and scored, but never sent."""

    @field_validator("outputs")
    @classmethod
    def _each_once(cls, outputs: list[Output]) -> list[Output]:
        return list(dict.fromkeys(outputs))


class HubSettings(_Table):
    source: str = Field(min_length=1)
    """A git address or a local clone."""
    disease: Disease | None = None
    """Needed for a hub that is not one of the known ones."""
    fork: str | None = None
    deadline: str | None = None
    """When every round closes, like "Wednesday 20:00", whatever the hub's configuration says."""
    extensions: dict[ReferenceDate, LastDays] = {}
    """The last day on which a round is open, where the hub's configuration does not say so."""
    hold: list[ReferenceDate] = []
    """Rounds that are not to be sent."""
    models: dict[Abbreviation, ModelSettings] = Field(min_length=1)
    """In the order written. The first is the default."""

    @field_validator("models")
    @classmethod
    def _distinct_folders(cls, models: dict[str, ModelSettings]) -> dict[str, ModelSettings]:
        if len({name.lower() for name in models}) < len(models):
            raise ValueError("Two model names differ only in case. Rename one")
        return models

    @property
    def closing(self) -> Closing | None:
        return None if self.deadline is None else Closing.parse(self.deadline)

    @field_validator("deadline")
    @classmethod
    def _a_day_and_a_time(cls, deadline: str) -> str:
        Closing.parse(deadline)
        return deadline

    @field_validator("extensions")
    @classmethod
    def _soon_after_the_deadline(
        cls, extensions: dict[date, LastDays], known: ValidationInfo
    ) -> dict[date, LastDays]:
        closing = Closing.parse(known.data["deadline"]) if known.data.get("deadline") else Closing()
        for reference_date, stated in extensions.items():
            usual = closing.day(reference_date)
            for last_day in [stated] if isinstance(stated, date) else stated.values():
                if not usual <= last_day <= usual + _LONGEST_EXTENSION:
                    raise ValueError(
                        f"The round of {reference_date} is due on {usual}, so it cannot be extended to "
                        f"{last_day}. Give a day up to {_LONGEST_EXTENSION.days} days later"
                    )
        return extensions


class SeriesSettings(_Table):
    """A weekly series of the team's own, which `import` may then add."""

    measure: Measure = "level"
    places: str | None = None
    """The hub whose places it is stated for, or "any" to take them as written. By default, the first hub."""
    national: bool = False
    lag_days: int | None = Field(default=None, ge=0, le=365)
    """For values with no `as_of`: a promise that each was out, unchanged, this long after its Saturday."""

    def named(self, name: str) -> Series:
        series = Series(name, self.measure, national=self.national)
        return series if self.lag_days is None else replace(series, lag_days=self.lag_days, revised=False)


class FeedSettings(_Table):
    cdc: Address = "https://data.cdc.gov"
    kinsa: Address = (
        "https://raw.githubusercontent.com/PopHIVE/Ingest/main/data/kinsa_ili/standard/data.csv.gz"
    )
    fluview: Address | None = None
    """A mirror of the FluView exports. They are checked against the same hashes."""
    token: Annotated[SecretStr, AfterValidator(_check_token)] | None = None
    optional: list[Covariate] = list(COVARIATES)
    retries: int = Field(default=4, ge=0, le=10)
    timeout_seconds: Seconds = 30
    """How long a server may stay silent."""
    limit_seconds: Seconds = 300
    """How long NHSN or NSSP may take in all."""
    optional_limit_seconds: Seconds = 30
    """How long an optional feed may take in all."""


class SlurmSettings(_Table):
    partition: str | None = None
    gpus: int = Field(default=1, ge=0)
    minutes: PositiveInt = 240
    wait_minutes: float | None = Field(default=None, gt=0)
    """How long to wait for one more job to end. By default, two hours more than `minutes`."""
    parameters: dict[str, bool | int | str] = {}
    """Further sbatch options, by their long names."""

    @property
    def patience(self) -> float:
        return self.wait_minutes or self.minutes + 120


class SendSettings(_Table):
    automatic: bool = False
    fallbacks: bool = False
    """Whether a fallback forecast may be sent automatically too."""


class Settings(_Table):
    format: int = FORMAT
    team: Abbreviation
    offline: bool = False
    fluview: Path | None = None
    device: Literal["auto", "cpu", "cuda"] = "auto"
    workers: PositiveInt = Field(default_factory=_cores)
    screening: bool = True
    alerts: list[SecretStr] = []
    heartbeat: SecretStr | None = None
    send: SendSettings = SendSettings()
    slurm: SlurmSettings | None = None
    feeds: FeedSettings = FeedSettings()
    hubs: dict[HubName, HubSettings] = Field(min_length=1)
    series: dict[Annotated[str, Field(min_length=1, max_length=80)], SeriesSettings] = {}

    @model_validator(mode="after")
    def _hubs_have_a_disease(self) -> Self:
        for name, hub in self.hubs.items():
            if name not in KNOWN_HUBS and not hub.disease:
                raise ValueError(
                    f"hubs.{name}: This is none of {', '.join(KNOWN_HUBS)}. Correct the name, or for another "
                    'hub add disease = "flu", "covid" or "rsv"'
                )
        return self

    @model_validator(mode="after")
    def _series_are_new_and_placed(self) -> Self:
        taken = set(BUILT_IN)
        for name, series in self.series.items():
            if name.casefold() in taken:
                raise ValueError(f"series.{name}: There is already a series of that name. Choose another")
            if series.places not in (None, "any", *self.hubs):
                raise ValueError(f"series.{name}.places: Choose from {', '.join(self.hubs)}, any")
            taken.add(name.casefold())
        return self

    @model_validator(mode="after")
    def _outputs_fit_their_hub(self) -> Self:
        for name, hub in self.hubs.items():
            for model, settings in hub.models.items():
                if name != "flusight" and (wrong := [o for o in settings.outputs if o in FLUSIGHT_ONLY]):
                    raise ValueError(
                        f"hubs.{name}.models.{model}.outputs: Only FluSight takes {', '.join(wrong)}"
                    )
        return self
