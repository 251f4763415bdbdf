"""The rows of one model's file for one round."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from tapestry_ops.core.choices import FLUSIGHT_ONLY, Output
from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.forecast import Forecast, Note, left_out
from tapestry_ops.core.signals import KINDS
from tapestry_ops.hub.config import rules_in
from tapestry_ops.hub.submission import COLUMNS, write_submission
from tapestry_ops.outputs import rate_change
from tapestry_ops.outputs.flusight import peak_parts, rate_change_parts
from tapestry_ops.outputs.outlook import Outlook
from tapestry_ops.outputs.rows import Part
from tapestry_ops.outputs.weekly import weekly_parts
from tapestry_ops.snapshot.snapshot import Snapshot

log = logging.getLogger(__name__)

NEED_PATHS: tuple[Output, ...] = ("samples", *FLUSIGHT_ONLY)


def lay_out(forecast: Forecast, snapshot: Snapshot, outputs: Sequence[Output]) -> Forecast:
    """The forecast with its rows: what the hub took in that round, and a note on whatever is left out."""
    parts = list(_parts(forecast, snapshot, outputs))
    frames = [part for part in parts if isinstance(part, pd.DataFrame) and len(part)]
    notes = tuple(dict.fromkeys(part for part in parts if isinstance(part, Note)))
    if not frames:
        raise TapestryError(
            f"On {snapshot.reference_date} the hub took none of {', '.join(outputs)}"
            f"{''.join(f'; {note.text}' for note in notes)}. Check the model's outputs."
        )
    rows = pd.concat(frames, ignore_index=True)[list(COLUMNS)]
    return replace(forecast, rows=rows, notes=(*forecast.notes, *notes))


def write_rows(forecast: Forecast, path: Path, rules: Path) -> Forecast:
    """Write the file, and return what it holds. An output that the hub would refuse costs only itself."""
    rows = forecast.to_frame()
    try:
        write_submission(rows, path, rules)
        return forecast
    except TapestryError:
        kept, notes = pd.Series(False, rows.index), list(forecast.notes)
        outputs = (
            rows.target + ", " + rows.output_type + np.where(rows.horizon.fillna(0) < 0, " of horizon -1", "")
        )
        with TemporaryDirectory(prefix="tapestry-") as folder:
            for output in outputs.unique():
                try:
                    write_submission(rows[kept | (outputs == output)], Path(folder, *path.parts[-2:]), rules)
                    kept |= outputs == output
                except TapestryError as error:
                    notes.append(
                        left_out(output, f"the hub would refuse it. {str(error).splitlines()[1].strip()}")
                    )
        if not kept.any():
            raise
    write_submission(rows[kept], path, rules)
    return replace(forecast, rows=rows[kept], notes=tuple(notes))


def _parts(forecast: Forecast, snapshot: Snapshot, outputs: Sequence[Output]) -> Iterator[Part]:
    has_paths = any(recipe.paths is not None for recipe in forecast.recipes.values())
    if (wanted := [output for output in outputs if output in NEED_PATHS]) and not has_paths:
        yield left_out(", ".join(wanted), "they are made from sampled paths, and no recipe gave any")
        outputs = [output for output in outputs if output not in wanted]
    if not any(kind in outputs for kind in KINDS) and {"samples", "horizon-minus-one"} & set(outputs):
        yield left_out("samples and horizon -1", "neither admissions nor ed is among the outputs")

    if silent := snapshot.silent:
        names = ", ".join(name for code, name in snapshot.geography.names.items() if code in silent)
        yield left_out(f"{len(silent)} locations", f"they have had no report for a month ({names})")

    config = rules_in(snapshot.rules)
    for signal in forecast.signals:
        if np.isnan(snapshot.reported[signal.name]).all():
            if signal.kind in outputs and config.model_task(snapshot.reference_date, signal.name):
                yield left_out(signal.name, "it has had no report for a year")
            continue
        makers = [weekly_parts] if signal.kind in outputs else []
        makers += [rate_change_parts, peak_parts] if signal.name == rate_change.SOURCE else []
        outlook = Outlook(snapshot, forecast, signal)
        for maker in makers:
            try:
                yield from maker(outlook, config, outputs)
            except (ValueError, LookupError) as error:
                log.warning("An output could not be made:", exc_info=error)
                yield left_out(f"some outputs of {signal.name}", f"they could not be made ({error})")
