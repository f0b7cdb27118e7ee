"""Mends for Darts 0.48's `ShapExplainer`, which passes a model no times, and infers the step from its origins."""

import sys
from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
import pandas as pd

from slopeplug.forecasting.contract import SlopeModel

FEWEST_TO_INFER = 3
"""The times from which pandas can infer a step."""
PARTS = ("values", "data", "base_values")


def mend_shap_times() -> None:
    """Give our models' explanations their times. Nothing is done unless the explainer, a slow import, is in use."""
    module = sys.modules.get("darts.explainability.shap_adapters.torch_shap_adapter")
    if module is None or hasattr((adapter := module.TorchShapAdapter).create_shap_input, "__wrapped__"):
        return
    adapter.create_shap_input = _with_step(adapter.create_shap_input)
    adapter._build_explainer = _keeping_settings(adapter._build_explainer)
    adapter.shap_explanations = _at_own_times(adapter.shap_explanations)


def _with_step(create: Callable[..., tuple]) -> Callable[..., tuple]:
    @wraps(create)
    def mended(adapter: Any, *args: Any, **kwargs: Any) -> tuple:
        values, times = create(adapter, *args, **kwargs)
        dated = isinstance(adapter.model, SlopeModel) and isinstance(times, pd.DatetimeIndex)
        if dated and len(times) < FEWEST_TO_INFER:
            stepped = pd.date_range(times[0], periods=len(times), freq=adapter.background_series[0].freq)
            times = stepped if stepped.equals(times) else times
        return values, times

    return mended


def _keeping_settings(build: Callable[..., Any]) -> Callable[..., Any]:
    """Some explainers forecast their background as they are built, so one must be built for each time."""

    def mended(adapter: Any, *args: Any, **kwargs: Any) -> Any:
        adapter.new_explainer = lambda: build(adapter, *args, **kwargs)
        return adapter.new_explainer()

    return mended


def _at_own_times(explain: Callable[..., dict]) -> Callable[..., dict]:
    """Explain each forecast, background included, at its own time. The calendar's part is then in the base value."""

    def mended(adapter: Any, foreground_arr: np.ndarray, foreground_times: pd.Index, *args: Any, **kwargs: Any) -> dict:
        if not (isinstance(adapter.model, SlopeModel) and any(adapter.model.layout.cycles)):  # type: ignore[attr-defined]
            return explain(adapter, foreground_arr, foreground_times, *args, **kwargs)
        module, each = adapter.model.model, []  # type: ignore[attr-defined]
        try:
            for row in range(len(foreground_arr)):
                module.explained_time = times = foreground_times[row : row + 1]
                adapter.explainer = adapter.new_explainer()
                each.append(explain(adapter, foreground_arr[row : row + 1], times, *args, **kwargs))
        finally:
            module.explained_time = None
        return {
            lead: {name: _joined([one[lead][name] for one in each], foreground_times) for name in components}
            for lead, components in each[0].items()
        }

    return mended


def _joined(explanations: list[Any], times: pd.Index) -> Any:
    parts = {name: np.concatenate([getattr(one, name) for one in explanations]) for name in PARTS}
    return type(explanations[0])(**parts, feature_names=explanations[0].feature_names, time_index=times)
