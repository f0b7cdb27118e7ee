"""Each feature as a call on a simulated pit. A case does its set-up, and returns the work to be timed."""

import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from measuring import best_seconds, peak_mb

import slopeplug
from slopeplug.evaluation import pooled_scores
from slopeplug.evaluation.protocol import scored_readings
from slopeplug.forecasting import SiteForecaster, conformal_bounds
from slopeplug.report.shift.report import ForecastRun, shift_report
from slopeplug.site import write_site
from slopeplug.spelling import iso_utc
from slopeplug.warning import EXAMPLE_RULES, assess, replay
from slopeplug_graph import optimize_graph
from slopeplug_modwt import denoise
from slopeplug_vmd import vmd

BACKTEST_ORIGINS = 100


def pit(stations, days):
    site = slopeplug.simulate_site(stations=stations, days=days, failure=True, lookback=48, horizon=12)
    return replace(site, warning_settings=EXAMPLE_RULES)


def written(size, folder):
    site = pit(*size)
    return write_site(site, folder), iso_utc(site.times[-1])


def windows(site):
    """One for each station, component and day."""
    readings = site.displacement.ffill().to_numpy().T
    cut = np.lib.stride_tricks.sliding_window_view(readings, 168, axis=1)[:, ::24]
    return cut - cut[..., -1:]


def scoring(site, folder):
    readings, origins = site.displacement.to_numpy(), np.arange(int(0.85 * len(site.times)), len(site.times) - 12)
    forecasts = site.displacement.ffill().to_numpy()[origins, None].repeat(site.horizon, axis=1)
    observed = scored_readings(site, origins)
    return lambda: pooled_scores(forecasts, observed, forecasts, *conformal_bounds(forecasts, origins, readings))


def fitting(name, settings, site, folder):
    return partial(SiteForecaster.fit, site, name, settings=settings)


def backtest(name, settings, site, folder):
    forecaster = SiteForecaster.fit(site.head(400), name, settings=settings)
    return partial(forecaster.forecast, site, np.arange(len(site.times))[-BACKTEST_ORIGINS:])


CASES = {
    "`load_site`": lambda site, folder: partial(slopeplug.load_site, write_site(site, folder)),
    "`vmd`, a 168-step window a day": lambda site, folder: partial(vmd, windows(site)),
    "`denoise`, the same windows": lambda site, folder: partial(denoise, windows(site)),
    "`optimize_graph`, the last week": lambda site, folder: partial(
        optimize_graph, site.displacement.to_numpy()[-168:].T.reshape(len(site.stations), 3, -1), site.coordinates
    ),
    "Intervals and scores of the test span": scoring,
    "Warnings, `replay`": lambda site, folder: partial(replay, site),
    "Shift report": lambda site, folder: partial(shift_report, assess(site, site.times[-1]), ForecastRun("")),
}
TEN_STEPS, FEW_WINDOWS = {"n_epochs": 1, "batches_per_epoch": 10, "holdout": 0}, {"training_windows": 640}
MODELS = {
    "auto": ("fit", {}),
    **dict.fromkeys(("vgcat", "dcrnn", "gwnet"), ("10 training steps", TEN_STEPS)),
    **{name: ("10 training steps", {"n_epochs": 1, **FEW_WINDOWS}) for name in ("gru", "lstm", "transformer", "tide")},
    **dict.fromkeys(("linear", "rf"), ("fit on 640 windows", FEW_WINDOWS)),
}
for model, (what, brief) in MODELS.items():
    CASES[f"`{model}`, {what}"] = partial(fitting, model, brief)
    CASES[f"`{model}`, backtest of {BACKTEST_ORIGINS} origins"] = partial(backtest, model, brief)


def names():
    return list(CASES)


def cost(name, size):
    """Seconds, and the MB by which the work raises the process's peak."""
    with tempfile.TemporaryDirectory() as folder:
        work = CASES[name](pit(*size), Path(folder))
        before_mb = peak_mb()
        return best_seconds(work), peak_mb() - before_mb


def backtest_growth_mb(name, origins):
    """How far a backtest raises the peak left by one of a tenth of the origins, and the size of its output."""
    site = pit(3, 30 + origins / 24)
    forecaster = SiteForecaster.fit(site.head(400), name, settings=MODELS[name][1])
    forecaster.forecast(site, np.arange(400, 400 + origins // 10))
    before_mb = peak_mb()
    forecasts = forecaster.forecast(site, np.arange(400, 400 + origins))
    return peak_mb() - before_mb, forecasts.nbytes / 2**20
