"""Reports in the layouts of the hubs' target-data folders."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tapestry_ops.core.locations import NAMES, US
from tapestry_ops.core.panel import Panel
from tapestry_ops.core.signals import SIGNALS
from tapestry_ops.core.weeks import WEEK
from tapestry_ops.demo.simulation.config import POPULATION_OF
from tapestry_ops.demo.simulation.reporting import REVISED_WEEKS, Report

_PATHS = {
    "admissions": "target-data/target-hospital-admissions.csv",
    "ed": "target-data/target-ed-visits-prop.csv",
}
_HEADERS = {
    "admissions": '"date","location","location_name","value","weekly_rate"\n',
    "ed": '"date","location_name","value","location"\n',
}


def flusight_files(reports: Sequence[Report]) -> Iterator[dict[str, bytes]]:
    """Both CSV files of each report in turn. Only the weeks that can have changed are formatted again."""
    weeks: dict[str, list[str]] = {series: [] for series in reports[0].panel.series}
    for report in reports:
        files = {}
        for series, texts in weeks.items():
            del texts[-REVISED_WEEKS:]
            texts += [_csv_week(report.panel, series, i) for i in range(len(texts), len(report.panel.values))]
            kind = SIGNALS[series].kind
            files[_PATHS[kind]] = "".join([_HEADERS[kind], *texts]).encode()
        yield files


def time_series_file(reports: Sequence[Report]) -> dict[str, bytes]:
    """Every report in one Parquet file, as the COVID and RSV hubs keep them."""
    tables = []
    for report in reports:
        panel = report.panel
        week, location, series = cells = np.nonzero(~np.isnan(panel.values))
        columns = {
            "target_end_date": pa.array(panel.weeks).take(week),
            "observation": panel.values[cells],
            "location": pa.array(panel.locations).take(location),
            "as_of": pa.repeat(report.published.date(), len(week)),
            "target": pa.array(panel.series).take(series),
        }
        tables.append(pa.table(columns))
    return {"target-data/time-series.parquet": parquet_bytes(pa.concat_tables(tables))}


def parquet_bytes(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink)
    return bytes(sink.getvalue())


def _csv_week(panel: Panel, series: str, index: int) -> str:
    week = (panel.first_week + index * WEEK).isoformat()
    cells = zip(panel.locations, panel[series][index].tolist(), strict=True)
    rows = [(code, US if code == US else NAMES[code], value) for code, value in cells if value >= 0]
    if SIGNALS[series].is_count:
        return "".join(
            f'{week},"{code}","{name}",{value:.0f},{value / POPULATION_OF[code] * 1e5:.4f}\n'
            for code, name, value in rows
        )
    return "".join(f'{week},"{name}",{value:.4f},"{code}"\n' for code, name, value in rows)
