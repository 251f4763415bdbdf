"""Every benchmark, in one command: python -m benchmarks [--data DIR] [--system2] [--against DIR]"""

import argparse
import subprocess
import sys
from pathlib import Path

from benchmarks import commands

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data", type=Path, help="a folder with hubs/flusight.bundle, fluview/ and releases/")
parser.add_argument("--system2", action="store_true", help="also fit all of System2 on --data, and forecast")
parser.add_argument("--against", type=Path, help="a checkout of another version, to time commands against")
parser.add_argument("--only", choices=["training", "commands"])
arguments = parser.parse_args()
if arguments.system2 and not arguments.data:
    parser.error("--system2 needs --data")

if arguments.only != "commands":
    subprocess.run([sys.executable, "-m", "benchmarks.training"], check=True)
if arguments.only != "training":
    data, against = (path and path.resolve() for path in (arguments.data, arguments.against))
    commands.main(data, arguments.system2, against)
