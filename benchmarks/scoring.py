"""Time `score` on a season of 60 models: python -m benchmarks.scoring FLUSIGHT_CLONE

The clone's CSV files of one round, at their real size, are copied to every round and to 60 names.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from datetime import date
from itertools import cycle
from pathlib import Path

from benchmarks.archive import timed
from tapestry_ops.core.weeks import weeks_between

ORIGINAL = date(2026, 1, 31)
ROUNDS = weeks_between(date(2025, 11, 22), date(2026, 5, 30))


def copy_season(source: Path, folder: Path) -> None:
    folder.mkdir(parents=True)
    content = source.read_bytes()
    days = {
        text: date.fromisoformat(text.decode()) for text in set(re.findall(rb"20\d\d-\d\d-\d\d", content))
    }
    for day in ROUNDS:
        moved = content
        for text in sorted(days, reverse=day > ORIGINAL):
            moved = moved.replace(text, str(days[text] + (day - ORIGINAL)).encode())
        (folder / f"{day}-{folder.name}.csv").write_bytes(moved)


def main(clone: Path) -> None:
    sources = sorted(clone.glob(f"model-output/*/{ORIGINAL}-*.csv"))
    with tempfile.TemporaryDirectory() as folder:
        hub = Path(folder, "hub")
        shutil.copytree(clone, hub, ignore=shutil.ignore_patterns(".git", "model-output"))
        for number, source in zip(range(60), cycle(sources)):
            name = source.parent.name if number < len(sources) else f"team{number}-model"
            copy_season(source, hub / "model-output" / name)
        print(
            f"{sum(file.stat().st_size for file in hub.glob('model-output/*/*')) / 1e9:.1f} GB of forecasts"
        )
        call = [sys.executable, "-m", "tapestry_ops", "score", "--hub", hub, "--page", hub / "scores.html"]
        for attempt in ("first", "second"):
            start = time.perf_counter()
            with timed(f"CPU, {attempt} score"):
                subprocess.run(
                    call, check=True, capture_output=True, env=os.environ | {"XDG_CACHE_HOME": folder}
                )
            print(f"{time.perf_counter() - start:6.2f} s  on the clock")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
