"""Figures of the spectra, phase and coherence of forecasts: section 4.3 of the graph paper."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from slopeplug.figures.chart import GUIDE, Chart, Panel, Style
from slopeplug.figures.drawing import AxesLike, draw
from slopeplug.figures.labels import Names, model_styles

if TYPE_CHECKING:
    from slopeplug.evaluation import Comparison


def plot_spectra(
    comparison: Comparison,
    station: str | None = None,
    component: str | None = None,
    *,
    lead: int | None = None,
    models: Names = None,
    segment: int | None = None,
    axes: AxesLike = None,
) -> np.ndarray:
    """The power spectrum of one series' readings, and of each model's forecasts of them. See `Waveforms.spectra`.

    Parameters
    ----------
    comparison, models, axes
        As in `plot_by_lead`. There is one panel.
    station, component
        By default, the one that moved most over the test span.
    lead
        In steps; by default, the horizon.
    segment
        The length of Welch's segments in steps; by default, a quarter of the span or what the gaps allow.

    Returns
    -------
    numpy.ndarray
        The axes.
    """
    return draw(_only(0, spectral_chart(comparison, station, component, lead, models, segment)), axes)


def plot_phase(
    comparison: Comparison,
    station: str | None = None,
    component: str | None = None,
    *,
    lead: int | None = None,
    models: Names = None,
    segment: int | None = None,
    axes: AxesLike = None,
) -> np.ndarray:
    """How far each model's forecasts trail the readings, in degrees, by frequency.

    A delay of k steps is 360 k f degrees at f cycles per step, wrapped at 180. A phase is drawn only where the
    coherence is above chance, since elsewhere it is noise.

    Parameters
    ----------
    comparison, station, component, lead, models, segment, axes
        As in `plot_spectra`.

    Returns
    -------
    numpy.ndarray
        The axes.
    """
    return draw(_only(1, spectral_chart(comparison, station, component, lead, models, segment)), axes)


def plot_coherence(
    comparison: Comparison,
    station: str | None = None,
    component: str | None = None,
    *,
    lead: int | None = None,
    models: Names = None,
    segment: int | None = None,
    axes: AxesLike = None,
) -> np.ndarray:
    """The coherence of each model's forecasts with the readings, by frequency, and the level that chance gives.

    A short delay hardly lowers coherence, so persistence can do well on it. Read it with `plot_phase`.

    Parameters
    ----------
    comparison, station, component, lead, models, segment, axes
        As in `plot_spectra`.

    Returns
    -------
    numpy.ndarray
        The axes.
    """
    return draw(_only(2, spectral_chart(comparison, station, component, lead, models, segment)), axes)


def spectral_chart(
    comparison: Comparison,
    station: str | None = None,
    component: str | None = None,
    lead: int | None = None,
    models: Names = None,
    segment: int | None = None,
) -> Chart:
    series = comparison.waveforms(station, component, lead=lead, models=models)
    spectra, styles = series.spectra(segment), model_styles(comparison, comparison.chosen(models))
    power = pd.concat([spectra.power, spectra.readings.rename("readings")], axis=1)
    chance = pd.Series(spectra.chance_coherence, power.index, name="chance (95%)")
    phase = spectra.phase_lag.where(spectra.coherence > spectra.chance_coherence)
    coherence = pd.concat([spectra.coherence, chance], axis=1)
    x, dots = "Frequency (cycles per step)", [style._replace(dash="points") for style in styles]
    log = "y" * bool((power > 0).any(axis=None))
    panels = [
        Panel("lines", power.where(power > 0), "Power", x, "mm² per cycle per step", [*styles, Style("#000000")], log),
        Panel("lines", phase, "Phase lag", x, "Degrees behind the readings", dots, limits=(-185, 185)),
        Panel("lines", coherence, "Coherence", x, "Squared coherence", [*styles, GUIDE], limits=(0, 1.02)),
    ]
    caption = (
        f"Welch's method, over {spectra.segments} segments without a long gap. A phase is drawn where the coherence "
        "is above chance. Persistence copies the readings late, so its power and coherence are no sign of skill. "
        f"A lag that fills much of a segment ({round(1 / power.index[0])} steps) lowers coherence."
    )
    title = f"Spectra of {series.station}, {series.component}, at lead {series.lead}"
    return Chart(title, panels, caption, 3, comparison.plan.site.simulated)


def _only(position: int, chart: Chart) -> Chart:
    panel = chart.panels[position]
    return chart._replace(
        title=chart.title.replace("Spectra", panel.title, 1), panels=[panel._replace(title="")], across=1
    )
