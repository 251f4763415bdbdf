"""One place's forecast as an SVG picture, which a notebook shows."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from jinja2 import Template

from tapestry_ops.core.errors import UsageError
from tapestry_ops.core.files import write_text
from tapestry_ops.core.forecast import Forecast
from tapestry_ops.core.weeks import HORIZONS
from tapestry_ops.report.charts import Axis, Chart, highest, interval
from tapestry_ops.report.words import tick
from tapestry_ops.snapshot.snapshot import Snapshot

_PAST = np.arange(-16, 0)


@dataclass(frozen=True, repr=False)
class Plot:
    svg: str

    def save(self, path: str | Path) -> None:
        if (path := Path(path).expanduser()).suffix.lower() != ".svg":
            raise UsageError(f"A plot is an SVG picture, and {path} does not end in .svg. Rename it.")
        write_text(path, self.svg)

    def _repr_svg_(self) -> str:
        return self.svg

    _repr_html_ = _repr_svg_


def plot_of(forecast: Forecast, snapshot: Snapshot, location: str | None) -> Plot:
    geography = snapshot.geography
    code = geography.total or geography.codes[0] if location is None else geography.code_of(str(location))
    rows, place, charts = forecast.to_frame(), forecast.locations.index(code), []
    for column, signal in enumerate(forecast.signals):
        if not ((rows.location == code) & (rows.target == signal.name)).any():
            continue
        reported, fan = snapshot.reported[signal.name][_PAST, place], forecast.quantiles[place, column]
        x = Axis.of_weeks(forecast.reference_date, int(_PAST[0]), HORIZONS[-1])
        y = Axis.up_to(highest(reported, interval(fan, 95)[1]), partial(tick, signal), signal.unit)
        chart = Chart(f"{geography.names[code]}: {signal.name}", x, y)
        chart.fan("ours", HORIZONS, fan)
        chart.line("reported", _PAST, reported)
        chart.dots("reported", _PAST, reported)
        charts.append(chart)
    if not charts:
        raise UsageError(f"{geography.names[code]} is not in the forecast's rows. See its `notes`.")
    template = Template(Path(__file__).with_suffix(".svg").read_text(encoding="utf-8"), autoescape=True)
    return Plot(template.render(charts=charts))
