"""Checks of a forecast file that need none of its contents: its name, its folder and the time."""

import re
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Self

from tapestry_ops.core.signals import SIGNALS
from tapestry_ops.core.weeks import deadline_on
from tapestry_ops.hub.config import METADATA_DIR, HubConfig, RoundGroup, iso_date
from tapestry_ops.hub.validation.results import Outcome, failed, first_few, passed, quoted, skipped

METADATA_SUFFIXES = (".yml", ".yaml")
_NAME = re.compile(
    r"(\d{4}-\d\d-\d\d|\w+)-(\w+-\w+)(?:\.(?:snappy|gzip|gz|brotli|zstd|lz4|lzo|bz2))?\.\w+", re.ASCII
)


@dataclass(frozen=True)
class FileName:
    round_id: str
    model_id: str

    @classmethod
    def parse(cls, name: str) -> Self | None:
        match = _NAME.fullmatch(name)
        return cls(match[1], match[2]) if match else None


def is_in_hub(path: Path, config: HubConfig) -> bool:
    return path.parent.resolve().is_relative_to(config.directory.resolve())


def _tree_holding(path: Path, config: HubConfig) -> Path | None:
    """The folder whose model-output holds the file: the hub, or a folder laid out like it."""
    output_dir = Path(config.model_output_dir)
    return next((folder for folder in path.parents if path.is_relative_to(folder / output_dir)), None)


def file_exists(path: Path, content: Path, config: HubConfig) -> Outcome:
    if not content.is_file():
        return failed(f"{path} is not a file. Check the path.")
    if _tree_holding(path, config) is None and is_in_hub(path, config):
        return failed(f"The file is not under the hub's {config.model_output_dir} folder. Move it there.")
    return passed("The file exists.")


def file_name(path: Path, name: FileName | None) -> Outcome:
    if name is None:
        return failed(
            f"{quoted(path.name)} is not <round>-<team>-<model>.<extension>. Rename it, with a date as "
            "YYYY-MM-DD and only letters, digits and _ in the team and the model."
        )
    return passed("The name gives a round, a team and a model.")


def file_location(path: Path, name: FileName, config: HubConfig) -> Outcome:
    tree, folder = _tree_holding(path, config), Path(config.model_output_dir, name.model_id)
    if tree is None and not is_in_hub(path, config):
        return skipped(f"the file is outside the hub, where it will belong in {folder}")
    if tree is None or path.parent != tree / folder:
        return failed(f"The file is in {quoted(path.parent.name)}. Move it to {folder}, or correct its name.")
    return passed(f"The file is in {folder}.")


def round_id_valid(name: FileName, config: HubConfig) -> Outcome:
    if config.round(name.round_id):
        return passed(f"{name.round_id} is one of the hub's rounds.")
    if (day := iso_date(name.round_id)) and config.reference_dates:
        hint = f"the nearest is {min(config.reference_dates, key=lambda other: abs(other - day))}"
    else:
        hint = f"they are {first_few(config.round_ids, len(config.round_ids), ', ')}"
    return failed(
        f"{name.round_id} is not one of the hub's rounds: {hint}. "
        "Rename the file, or update your copy of the hub."
    )


def file_format(path: Path, round_: RoundGroup | None, config: HubConfig) -> Outcome:
    accepted = (round_ and round_.file_format) or config.file_format
    if path.suffix[1:] in accepted:
        return passed(f"The hub accepts {path.suffix} files.")
    return failed(f"The hub does not accept {quoted(path.suffix)} files. Save it as {' or '.join(accepted)}.")


def file_n(path: Path, name: FileName, config: HubConfig) -> Outcome:
    """A file of the same name in the hub is no rival: this one would replace it."""
    destination = config.directory / config.model_output_dir / name.model_id
    folders = [path.parent] if is_in_hub(path, config) else [path.parent, destination]
    rivals = {
        other.name
        for folder in folders
        for other in folder.glob(f"{name.round_id}-{name.model_id}.*")
        if other.name != path.name and FileName.parse(other.name)
    }
    if rivals:
        return failed(f"This round and model also have {', '.join(sorted(rivals))}. Keep only one file.")
    return passed("This is the model's only file for the round.")


def metadata_exists(path: Path, name: FileName, config: HubConfig) -> Outcome:
    for tree in filter(None, (config.directory, _tree_holding(path, config))):
        for suffix in METADATA_SUFFIXES:
            if (found := tree / METADATA_DIR / f"{name.model_id}{suffix}").is_file():
                return passed(f"The model is described in {found}.")
    return failed(
        f"There is no {METADATA_DIR}/{name.model_id}.yml. Add it, in the same pull request at latest."
    )


def submission_time(name: FileName, config: HubConfig, now: datetime | None) -> Outcome:
    if now is None:
        return skipped("the submission window is ignored")
    if config.round(name.round_id) is None:
        return skipped("the file's name gives no round of the hub")
    first, last = config.window(name.round_id)
    local = now.astimezone(config.timezone)
    window = f"The round is open from {first} to {last} ({config.timezone})"
    if first <= local.date() <= last:
        return passed(f"{window}.")
    return failed(
        f"{window}, and it is now {local:%Y-%m-%d %H:%M} there. Update your copy of the hub if the round "
        "was extended, or check the rest with --ignore-window."
    )


def strict_deadline(name: FileName, config: HubConfig, now: datetime | None) -> Outcome:
    """The hub's validator passes until midnight, but the CDC refuses what comes after 23:00."""
    round_ = config.round(name.round_id)
    if now is None or round_ is None or SIGNALS.keys().isdisjoint(round_.allowed("target")):
        return skipped("it is for the open rounds of the CDC's hubs")
    closes = deadline_on(config.window(name.round_id)[1])
    if now > closes:
        return failed(
            f"The CDC's hubs close at 23:00 Eastern, and this round did on {closes:%Y-%m-%d}. "
            "Ask the hub before you send it."
        )
    return passed(f"The round closes on {closes:%Y-%m-%d at %H:%M} Eastern.")
