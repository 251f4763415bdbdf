"""A workspace, as a script or a notebook uses it. Nothing here writes or sends a submission."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime
from pathlib import Path
from typing import get_args

import pandas as pd

from tapestry_ops.api.results import Backtested, ShownForecast
from tapestry_ops.backtest.run import Backtest
from tapestry_ops.core.choices import Protocol
from tapestry_ops.core.errors import UsageError
from tapestry_ops.core.forecast import Note
from tapestry_ops.core.signals import ILI, POSITIVITY
from tapestry_ops.core.weeks import EASTERN, deadline_on, parse_season
from tapestry_ops.engine.forecaster import Forecaster
from tapestry_ops.report.backtest_page import write_backtest_page
from tapestry_ops.weekly.by_hand import choose_round, source_for
from tapestry_ops.weekly.entry import Entry
from tapestry_ops.workspace.fetch import FetchReport, fetch
from tapestry_ops.workspace.models import find_ensemble, hub_for, model_for, parse_outputs
from tapestry_ops.workspace.workspace import Workspace

When = str | date | datetime
Names = str | Sequence[str]


class OpenWorkspace(Workspace):
    """Every call reads the archive, the corrections and the ensembles' files as they are then."""

    def fetch(self) -> FetchReport:
        """Add the hubs' and the feeds' new releases to the archive."""
        return fetch(self)

    def data(self, as_of: When | None = None, series: Names = ()) -> pd.DataFrame:
        """The reports known at an instant, as `target, target_end_date, location, observation`.

        A day means 23:00 Eastern, and the default is the newest. `series` default to all but FluView's.
        """
        held = dict.fromkeys(release.series for release in self.archive.releases())
        names = _several(series) or [name for name in held if name not in (ILI, POSITIVITY)]
        if lacking := [name for name in names if name not in held]:
            raise UsageError(f"The archive has no series {lacking[0]!r}. Choose from: {', '.join(held)}.")
        if not names:
            raise UsageError("The archive is empty. Call `fetch()`, or run `tapestry-ops import`.")
        instant = None if as_of is None else instant_of(as_of)
        return pd.concat([self.archive.history([n]).to_frame(instant) for n in names], ignore_index=True)

    def forecast(
        self,
        date: When | None = None,
        ensemble: str | Path | None = None,
        seeds: int | None = None,
        *,
        model: str | None = None,
        hub: str | None = None,
        outputs: Names = (),
        allow_stale: bool = False,
    ) -> ShownForecast:
        """Forecast the round of a date's week, as `tapestry-ops forecast` would, and write no file."""
        chosen = find_ensemble(self, str(ensemble)) if ensemble else None
        target = hub_for(self, chosen, hub, model)
        round_ = choose_round(self, target, None if date is None else instant_of(date).date())
        found = model_for(self, target, round_.reference_date, chosen, model)
        wanted = parse_outputs(_several(outputs), target) if outputs else found.outputs
        forecaster = Forecaster(self, target, found.ensemble, found.ensemble.first_seeds(seeds))
        source = source_for(forecaster, Entry(self, target, found, round_), allow_stale)
        made = source.split.apply(forecaster.forecast(source.snapshot, wanted, source.bundle))
        notes = [Note("data", flag.message, flag.location) for flag in source.snapshot.screened.needs_look]
        notes += [Note("data", f"a fallback: {source.fallback}")] if source.fallback else []
        return ShownForecast(**vars(replace(made, notes=(*notes, *made.notes))), snapshot=source.snapshot)

    def backtest(
        self,
        ensemble: str | Path,
        seasons: Names = (),
        seeds: int | None = None,
        *,
        protocol: Protocol = "prospective",
        hub: str | None = None,
        outputs: Names = (),
        out: str | Path | None = None,
        stress: bool = False,
        rank: bool = False,
    ) -> Backtested:
        """Replay seasons such as "2025-26" (default: all), and keep the result for the gate."""
        if protocol not in get_args(Protocol):
            raise UsageError(f'There is no protocol {protocol!r}. Choose "prospective" or "published".')
        chosen = find_ensemble(self, str(ensemble))
        target, years = hub_for(self, chosen, hub), [parse_season(str(name)) for name in _several(seasons)]
        first_seeds = chosen.first_seeds(seeds, backtest=True)
        wanted = parse_outputs(_several(outputs), target) if outputs else None
        backtest = Backtest(self, chosen, protocol, years, first_seeds, target.name)
        folder = Path(out).expanduser() if out else backtest.folder
        results = backtest.run(
            folder, wanted or model_for(self, target, date.max, chosen).outputs, stress, rank
        )
        return Backtested(results, folder, write_backtest_page(self, target, folder))

    def __repr__(self) -> str:
        return f"Workspace of {self.settings.team} in {self.root}, for {', '.join(self.hubs)}"


def open_workspace(path: str | Path = ".") -> OpenWorkspace:
    """The workspace in a folder, or in one above it."""
    if not (folder := Path(path).expanduser()).exists():
        raise UsageError(f"There is no folder {folder}. Check the path.")
    return OpenWorkspace.open(folder)


def demo_workspace(path: str | Path = "demo") -> OpenWorkspace:
    """Make a workspace on a simulated hub, whose last round is that of 2026-01-10. It needs no network."""
    from tapestry_ops.demo.run import create_demo_workspace

    made, _ = create_demo_workspace(Path(path).expanduser())
    fetch(made)
    return OpenWorkspace(made.root, made.settings)


def _several(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def instant_of(when: When) -> datetime:
    """A day, or a midnight with no zone as pandas makes of one, is 23:00. A time with no zone is Eastern."""
    if isinstance(when, str):
        with suppress(ValueError):
            when = datetime.fromisoformat(when.strip())
    if not isinstance(when, date):
        raise UsageError(f"{when!r} is not a date. Write it as year-month-day, like 2026-01-07.")
    if not isinstance(when, datetime) or (when.tzinfo is None and when.time() == datetime.min.time()):
        return deadline_on(date(when.year, when.month, when.day))
    return when.astimezone(EASTERN) if when.tzinfo else when.replace(tzinfo=EASTERN)
