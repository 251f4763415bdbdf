"""CPU time of the archive's operations: python benchmarks/archive.py FLUSIGHT_CLONE RELEASE_FILE..."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from tapestry_ops.core.series import Series
from tapestry_ops.core.signals import signals_of
from tapestry_ops.core.weeks import WEEK, deadline_on
from tapestry_ops.data.archive import Archive
from tapestry_ops.data.hub_feed import fetch_hub
from tapestry_ops.data.imports import read_releases
from tapestry_ops.hub.repository import HubRepository
from tapestry_ops.hub.rounds import Rounds


@contextmanager
def timed(step: str) -> Iterator[None]:
    """Counts git's time too."""
    start = sum(os.times()[:4])
    yield
    print(f"{sum(os.times()[:4]) - start:6.2f} s  {step}")


def growth(folder: Path, releases: int, places: int) -> None:
    """Daily releases of made-up counts, each of the newest ten weeks."""
    series, first, codes = Series("made up", "count"), date(2005, 1, 1), [f"p{n}" for n in range(places)]
    day, ago, place = (part.ravel() for part in np.indices((releases, 10, places)))
    rows = {
        "as_of": np.datetime64(first) + day,
        "target": series.name,
        "target_end_date": np.datetime64(first) + 7 * (day // 7 - ago),
        "location": pd.Categorical.from_codes(place, pd.Index(codes)),
        "observation": 100 + day % 7,
    }
    pd.DataFrame(rows).to_parquet(file := folder / "made-up.parquet")
    archive, size = (
        Archive(folder / f"{releases}-{places}", [series]),
        f"{releases:,} releases of {places:,} places",
    )
    with timed(f"import {size}"):
        archive.add(read_releases(file, {series: None}))
    with timed(f"load {size}, and view every week"):
        archive.history([series]).as_of(None, first - 9 * WEEK, first + timedelta(releases), codes)


def main(hub: str, *files: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        archive = Archive(Path(folder, "archive"))
        for attempt in ("first", "second"):
            repository = HubRepository(hub, Path(folder, "cache"), offline=True)
            with timed(f"{attempt} fetch"):
                fetch_hub(repository, archive)
        with timed("all rounds, with nothing cached"):
            Rounds(repository).all()
        for file in map(Path, files):
            with timed(f"import {file.name}"):
                archive.add(read_releases(file))
        with timed("list the releases"):
            archive.releases()
        with timed("load flu admissions and ED"):
            history = archive.history([signal.name for signal in signals_of("flu")])
        with timed("1,000 as-of views of four years"):
            for _ in range(1000):
                history.as_of(deadline_on(date(2026, 1, 7)), date(2022, 2, 5), date(2026, 1, 3))
        for releases, places in ((1500, 52), (6000, 52), (150, 300), (150, 3000)):
            growth(Path(folder), releases, places)


if __name__ == "__main__":
    main(*sys.argv[1:])
