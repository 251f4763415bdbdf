"""The process in which a team's function runs. It is a script, and imports nothing of this package.

It serves round after round, so that libraries are imported once. The team's own modules are imported anew
each time, so that nothing that they kept of a later round can reach an earlier one.
"""

import importlib
import json
import os
import random
import sys
import traceback
from pathlib import Path


def main() -> None:
    questions, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    import pandas  # noqa: F401 (before the team's folders can hide a module that it needs)

    for line in questions:
        question = json.loads(line)
        try:
            _answer(**question)
        except Exception as error:
            traceback.print_exc()
            frames = traceback.extract_tb(error.__traceback__)
            places = [
                f" ({Path(f.filename).name}, line {f.lineno})"
                for f in frames
                if f.filename in question["own"]
            ]
            sys.stdout.flush()
            # A form feed parts the cause from whatever was printed before.
            cause = " ".join(f"{type(error).__name__}: {error}".split())[:300]
            print(f"\f{cause}{''.join(places[-1:])}", file=sys.stderr, flush=True)
            os._exit(1)
        print(file=replies, flush=True)


def _answer(function: str, root: str, path: list[str], own: list[str], given: str, answer: str) -> None:
    import numpy as np
    import pandas as pd

    module, _, name = function.partition(":")
    os.chdir(root)
    sys.path[:] = path
    for known, loaded in list(sys.modules.items()):
        file = getattr(loaded, "__dict__", {}).get("__file__")
        if file in own and (known == module or Path(file).is_relative_to(root)):
            del sys.modules[known]
    random.seed(0)
    np.random.seed(0)
    result = getattr(importlib.import_module(module), name)(*pd.read_pickle(given))
    if not isinstance(result, pd.DataFrame):
        raise TypeError(f"it returned {type(result).__name__}. Return `tasks` with a `value` column")
    indexed = [name for name in result.index.names if name and name not in result.columns]
    result.reset_index(indexed).to_csv(answer, index=False)


if __name__ == "__main__":
    main()
