"""What a hub asks for each week: its series, places and quantile levels, read from its own files."""

import re
from dataclasses import dataclass
from pathlib import Path

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.geography import Geography
from tapestry_ops.core.series import Disease, Measure, Series
from tapestry_ops.core.signals import SIGNALS
from tapestry_ops.hub.config import HubConfig, ModelTask, Target
from tapestry_ops.hub.populations import read_geography

_DISEASES: dict[Disease, str] = {"flu": r"flu|influenza|ili", "covid": r"covid(19)?", "rsv": r"rsv"}
_MEASURES: dict[Measure, str] = {
    "percent": r"percent|%",
    "share": r"proportion|fraction",
    "rate": r"rate|\bper\b",
    "count": r"count|number",
}


@dataclass(frozen=True)
class Profile:
    series: tuple[Series, ...]
    """The weekly targets with quantiles. Counts come first, and then those asked of most places."""
    geography: Geography
    levels: tuple[float, ...]
    locations: dict[str, tuple[str, ...]]
    """By series, the places for which it is asked."""

    @property
    def disease(self) -> Disease | None:
        """The one disease that the targets name, if there is just one."""
        named = {series.disease for series in self.series if series.disease}
        return named.pop() if len(named) == 1 else None


def read_profile(hub_dir: Path) -> Profile:
    """The profile of the newest rounds in a hub's folder, or in a snapshot of it."""
    tasks = {
        series: task for task in _newest_tasks(HubConfig.load(hub_dir)) for series in weekly_series(task)
    }
    if not tasks:
        raise TapestryError(
            f"The hub in {hub_dir} asks for no weekly quantiles, which is all that we forecast."
        )
    series = sorted(tasks, key=lambda each: (not each.is_count, -len(tasks[each].allowed("location"))))
    locations = {each.name: tasks[each].allowed("location") for each in series}
    quantiles = [task.output_types["quantile"] for task in tasks.values() if "quantile" in task.output_types]
    levels = sorted({float(level) for output in quantiles for level in output.ids})
    asked = [code for codes in locations.values() for code in codes]
    return Profile(tuple(series), read_geography(hub_dir, asked), tuple(levels), locations)


def disease_named(text: str) -> Disease | None:
    """The one disease that a target's or a hub's name has as a word."""
    words = re.findall(r"[a-z0-9]+", text.lower())
    named = [
        each for each, pattern in _DISEASES.items() if any(re.fullmatch(pattern, word) for word in words)
    ]
    return named[0] if len(named) == 1 else None


def _newest_tasks(config: HubConfig) -> list[ModelTask]:
    """Those of the block of rounds that runs latest. Earlier seasons may have other targets and places."""
    newest = max(config.rounds, key=lambda round_: max(round_.ids, default=""), default=None)
    return list(newest.model_tasks) if newest else []


def weekly_series(task: ModelTask) -> list[Series]:
    series: list[Series] = [SIGNALS[name] for name in task.allowed("target") if name in SIGNALS]
    for target in task.targets if "quantile" in task.output_types else ():
        name = str((target.target_keys or {}).get("target", target.target_id))
        if target.is_step_ahead and target.time_unit == "week" and name not in SIGNALS:
            series.append(Series(name, _measure(target), disease_named(name), is_target=True))
    return series


def _measure(target: Target) -> Measure:
    units = target.target_units.lower()
    return next((measure for measure, pattern in _MEASURES.items() if re.search(pattern, units)), "rate")
