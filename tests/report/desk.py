from dataclasses import replace
from datetime import date
from unittest.mock import patch

import numpy as np

from tapestry_ops.core.quantiles import LEVELS
from tapestry_ops.engine.files import Source, write_forecast
from tapestry_ops.engine.forecaster import Forecaster
from tapestry_ops.outputs.table import lay_out
from tapestry_ops.report.review_page import write_review_page
from tapestry_ops.workspace.models import model_for

DAY = date(2025, 12, 20)


class Desk:
    """Writes forecasts whose values the test controls, and their pages."""

    def __init__(self, workspace):
        self.workspace, self.hub = workspace, workspace.hub("flusight")
        self.model = model_for(workspace, self.hub, DAY, None)
        self.forecaster = Forecaster(workspace, self.hub, self.model.ensemble)
        self.out = workspace.root / "out"

    def write(self, day=DAY, scale=None, kind="live", fallback=None, real=False, flags=(), **changes):
        """Unless `real`: a baseline about the newest value, times `scale[location]`."""
        snapshot = self.forecaster.snapshot(day)
        if flags:
            snapshot = snapshot.altered(screened=replace(snapshot.screened, flags=flags))
        forecast = replace(self.forecaster.forecast(snapshot, self.model.outputs), **changes)
        if not real:
            factors = np.array([(scale or {}).get(code, 1) for code in forecast.locations])
            units = np.array([signal.unit for signal in forecast.signals])[:, None]
            newest = snapshot.screened.panel.values[-1] * factors[:, None]
            spread = np.maximum(newest[..., None] / units * 8 ** (LEVELS - 0.5) + 20 * (LEVELS - 0.5), 0)
            quantiles = np.repeat((spread.round() * units)[:, :, None], 4, axis=2)
            forecast = replace(forecast, quantiles=quantiles, recipes={}, notes=())
            forecast = lay_out(forecast, snapshot, self.model.outputs)
        source = Source(self.forecaster, snapshot, self.forecaster.bundle(day), fallback)
        with patch.object(self.forecaster, "forecast", lambda *_: forecast):
            return write_forecast(source, self.model, self.out, kind)

    def page(self, *args, **options):
        path = self.workspace.root / "page.html"
        write_review_page(self.workspace, self.hub, self.model, self.write(*args, **options), path)
        return path.read_text(encoding="utf-8")
