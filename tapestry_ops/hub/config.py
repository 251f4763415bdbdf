"""A hub's rules, read from its hub-config folder. Every schema version is brought to one shape."""

import re
from datetime import date, timedelta
from decimal import Decimal
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError, model_validator

from tapestry_ops.core.errors import TapestryError

Scalar = bool | int | float | str
METADATA_DIR = "model-metadata"
OUTPUT_COLUMNS = ("output_type", "output_type_id", "value")


def spell(value: object) -> str:
    """A value as the hub compares it: 0.1 is "0.1" and 2.0 is "2"."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return format(Decimal(str(value)).normalize(), "f")
    return str(value)


def json_text(path: Path) -> str:
    """A hub's JSON file without its comments, which R allows."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if not re.search(r"(?<!:)//|/\*", text):
        return text
    return re.sub(r'("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/', r"\1", text, flags=re.DOTALL)


def iso_date(text: str) -> date | None:
    """The date, if `text` is one written YYYY-MM-DD."""
    try:
        return date.fromisoformat(text) if re.fullmatch(r"\d{4}-\d\d-\d\d", text) else None
    except ValueError:
        return None


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, protected_namespaces=())


class Values(_Section):
    """What a task id or an output type id may be. With nothing allowed, its cell stays empty."""

    raw_required: tuple[Scalar | None, ...] | None = Field(None, alias="required")
    raw_optional: tuple[Scalar | None, ...] | None = Field(None, alias="optional")

    @cached_property
    def typed(self) -> tuple[Scalar, ...]:
        listed = (*(self.raw_required or ()), *(self.raw_optional or ()))
        return tuple(value for value in listed if value is not None and value != "NA")

    @cached_property
    def allowed(self) -> tuple[str, ...]:
        """Required, then optional values, in the hub's order and spelling."""
        return tuple(dict.fromkeys(map(spell, self.typed)))

    @cached_property
    def required(self) -> tuple[str, ...]:
        return tuple(spell(value) for value in self.raw_required or () if value not in (None, "NA"))


class ValueRule(_Section):
    """The `value` column's type ("double", "integer" or "character") and inclusive bounds."""

    type: str
    minimum: float | None = None
    maximum: float | None = None


class Samples(_Section):
    type: str
    max_length: int | None = None
    min_samples_per_task: int
    max_samples_per_task: int
    compound_taskid_set: tuple[str, ...] | None = None
    """The task ids that one sample holds fixed. None means all of them."""
    is_required: bool = False


class OutputType(_Section):
    id_values: Values = Field(
        default_factory=lambda: Values.model_validate({}),
        validation_alias=AliasChoices("output_type_id", "type_id"),
    )
    samples: Samples | None = Field(None, alias="output_type_id_params")
    value: ValueRule
    stated_required: bool | None = Field(None, alias="is_required")

    @property
    def ids(self) -> tuple[str, ...]:
        """The ids as the hub spells them. Means, medians and samples have none."""
        return self.id_values.allowed

    @property
    def is_required(self) -> bool:
        """Before schema v4, an output type was required by having a required id."""
        if self.stated_required is not None:
            return self.stated_required
        return self.samples.is_required if self.samples else bool(self.id_values.raw_required)


class Target(_Section):
    target_id: str
    target_keys: dict[str, Any] | None = None
    target_units: str = ""
    target_type: str = ""
    is_step_ahead: bool = False
    time_unit: str | None = None


class ModelTask(_Section):
    task_ids: dict[str, Values]
    output_types: dict[str, OutputType] = Field(alias="output_type")
    targets: tuple[Target, ...] = Field((), alias="target_metadata")

    def allowed(self, task_id: str) -> tuple[str, ...]:
        """A task id's values as the hub spells them; none where this model task does not use it."""
        return self.task_ids[task_id].allowed if task_id in self.task_ids else ()

    def has_target(self, target: str) -> bool:
        return target in self.allowed("target") or any(target == known.target_id for known in self.targets)


class Due(_Section):
    """The submission window: two dates, or two offsets in days from a task id's date."""

    relative_to: str | None = None
    start: int | date
    end: int | date


class RoundGroup(_Section):
    """Rounds that share their rules. `round_id` is one round's name, or the task id that names them."""

    round_id_from_variable: bool
    round_id: str
    model_tasks: tuple[ModelTask, ...]
    submissions_due: Due
    file_format: tuple[str, ...] | None = None
    derived_task_ids: tuple[str, ...] | None = None

    @cached_property
    def ids(self) -> tuple[str, ...]:
        return self.allowed(self.round_id) if self.round_id_from_variable else (self.round_id,)

    @cached_property
    def task_ids(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for task in self.model_tasks for name in task.task_ids))

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.task_ids, *OUTPUT_COLUMNS)

    def allowed(self, task_id: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(value for task in self.model_tasks for value in task.allowed(task_id)))


class _Tasks(_Section):
    rounds: tuple[RoundGroup, ...]
    derived_task_ids: tuple[str, ...] | None = None
    output_type_id_datatype: str = "auto"


class _Admin(_Section):
    name: str = ""
    file_format: tuple[str, ...]
    timezone: ZoneInfo
    model_output_dir: str = "model-output"

    @model_validator(mode="before")
    @classmethod
    def _list_a_single_format(cls, data: Any) -> Any:
        if isinstance(data, dict) and isinstance(data.get("file_format"), str):
            return data | {"file_format": [data["file_format"]]}
        return data


class HubConfig(_Tasks, _Admin):
    """tasks.json and admin.json together. A round id may be given as a date or as text."""

    directory: Path

    @classmethod
    def load(cls, hub_dir: Path) -> "HubConfig":
        tasks, admin = _read(hub_dir, "tasks.json", _Tasks), _read(hub_dir, "admin.json", _Admin)
        return cls.model_construct(directory=hub_dir, **dict(tasks), **dict(admin))

    @cached_property
    def round_ids(self) -> tuple[str, ...]:
        return tuple(round_id for round_ in self.rounds for round_id in round_.ids)

    @cached_property
    def reference_dates(self) -> tuple[date, ...]:
        """The round ids that are dates, in order."""
        return tuple(sorted({day for day in map(iso_date, self.round_ids) if day}))

    def round(self, round_id: date | str) -> RoundGroup | None:
        return next((round_ for round_ in self.rounds if str(round_id) in round_.ids), None)

    def model_task(self, round_id: date | str, target: str) -> ModelTask | None:
        round_ = self.round(round_id)
        return (
            next((task for task in round_.model_tasks if task.has_target(target)), None) if round_ else None
        )

    def window(self, reference_date: date | str) -> tuple[date, date]:
        """The first and last day on which the round takes submissions, in the hub's time zone."""
        round_ = self.round(reference_date)
        if round_ is None:
            raise TapestryError(f"{reference_date} is not a round of this hub. Pick one from its tasks.json.")
        due = round_.submissions_due
        if isinstance(due.start, date) and isinstance(due.end, date):
            return due.start, due.end
        anchor = iso_date(str(reference_date))
        anchor = anchor or next(filter(None, map(iso_date, round_.allowed(due.relative_to or ""))), None)
        if anchor is None or isinstance(due.start, date) or isinstance(due.end, date):
            raise TapestryError(f"The hub's tasks.json dates no window for {reference_date}. Ask the hub.")
        return anchor + timedelta(due.start), anchor + timedelta(due.end)


rules_in = lru_cache(maxsize=256)(HubConfig.load)
"""For a snapshot's folder, which is named by its content and so can be remembered."""


def hub_holding(path: Path) -> Path | None:
    """The folder of the hub that is or holds `path`."""
    return next((at for at in (path, *path.parents) if (at / "hub-config" / "tasks.json").is_file()), None)


def _read[File: _Section](hub_dir: Path, name: str, shape: type[File]) -> File:
    path = hub_dir / "hub-config" / name
    if not path.is_file():
        raise TapestryError(f"{hub_dir} is not a hub: it has no hub-config/{name}. Name a clone of the hub.")
    try:
        return shape.model_validate_json(json_text(path))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the file"
        raise TapestryError(
            f"{path} is not a hubverse configuration ({place}: {first['msg']}). Update your copy of the hub."
        ) from None
