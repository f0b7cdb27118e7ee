"""A mend for Darts 0.48, whose `ShapExplainer` infers the step from its origins, and so fails on fewer than three."""

import sys
from functools import wraps
from typing import Any

import pandas as pd

from slopeplug.forecasting.contract import SlopeModel


def mend_shap_times() -> None:
    """Give our models' explanations their step. Nothing is done unless the explainer, a slow import, is in use."""
    module = sys.modules.get("darts.explainability.shap_adapters.torch_shap_adapter")
    if module is None or hasattr(create := module.TorchShapAdapter.create_shap_input, "__wrapped__"):
        return

    @wraps(create)
    def with_step(adapter: Any, *args: Any, **kwargs: Any) -> tuple:
        values, times = create(adapter, *args, **kwargs)
        if isinstance(adapter.model, SlopeModel) and isinstance(times, pd.DatetimeIndex) and len(times) < 3:
            stepped = pd.date_range(times[0], periods=len(times), freq=adapter.background_series[0].freq)
            times = stepped if stepped.equals(times) else times
        return values, times

    module.TorchShapAdapter.create_shap_input = with_step
