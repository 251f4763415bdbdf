"""The rows of one model's file for one round."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tapestry_ops.core.errors import TapestryError
from tapestry_ops.core.signals import KINDS
from tapestry_ops.ensemble.inputs import RoundInputs
from tapestry_ops.ensemble.prediction import Prediction
from tapestry_ops.hub.config import HubConfig
from tapestry_ops.outputs.flusight import peak_parts, rate_change_parts
from tapestry_ops.outputs.outlook import Outlook
from tapestry_ops.outputs.rows import Part
from tapestry_ops.outputs.weekly import weekly_parts
from tapestry_ops.workspace.settings import FLUSIGHT_ONLY, Output

NEED_PATHS: tuple[Output, ...] = ("samples", *FLUSIGHT_ONLY)


@dataclass(frozen=True, eq=False)
class Table:
    rows: pd.DataFrame
    notes: tuple[str, ...]


def submission_table(inputs: RoundInputs, prediction: Prediction, outputs: Sequence[Output]) -> Table:
    """Only what the hub took in that round: it has added targets over the years."""
    parts = list(_parts(inputs, prediction, outputs))
    frames = [part for part in parts if isinstance(part, pd.DataFrame)]
    notes = tuple(dict.fromkeys(part for part in parts if isinstance(part, str)))
    if not frames:
        raise TapestryError(
            f"On {inputs.round.reference_date} the hub took none of {', '.join(outputs)}"
            f"{''.join(f'; {note}' for note in notes)}. Check the model's outputs."
        )
    return Table(pd.concat(frames, ignore_index=True), notes)


def _parts(inputs: RoundInputs, prediction: Prediction, outputs: Sequence[Output]) -> Iterator[Part]:
    if not prediction.recipes:
        if extras := [output for output in outputs if output not in KINDS]:
            yield f"left out {', '.join(extras)}: this forecast has no members to draw them from"
        outputs = [output for output in outputs if output in KINDS]
    elif not any(kind in outputs for kind in KINDS) and {"samples", "horizon-minus-one"} & set(outputs):
        yield "samples and horizon -1 are made only for the listed signals, and neither admissions nor ed is"

    config = HubConfig.load(inputs.rules)
    for signal in prediction.signals:
        if np.isnan(inputs.data.panel[signal.name]).all():
            if signal.kind in outputs and config.model_task(inputs.round.reference_date, signal.name):
                yield f"left out {signal.name}: it has had no report for a year"
            continue
        outlook = Outlook(inputs, prediction, signal)
        if (wanted := [output for output in outputs if output in NEED_PATHS]) and not outlook.has_paths:
            raise TapestryError(
                f"The model's outputs include {', '.join(wanted)}, which are made from sampled paths, and no "
                'recipe of its ensemble has any. Add one with network.head = "sampled", or take them out of '
                "`outputs` in tapestry.toml."
            )
        if signal.kind in outputs:
            yield from weekly_parts(outlook, config, outputs)
        if signal.is_count:
            yield from rate_change_parts(outlook, config, outputs)
            yield from peak_parts(outlook, config, outputs)
