"""Forecasts at one lead as a waveform beside the readings: their spectra, phase, coherence and lag."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from scipy import signal

from slopeplug.errors import SiteError, SlopeplugError
from slopeplug.spelling import listed

if TYPE_CHECKING:
    from slopeplug.evaluation.results import Comparison

LONGEST_BRIDGED_GAP = 2
"""In steps. A segment never reaches across a longer one."""
MOST_BRIDGED_SHARE = 0.2
SHORTEST_SEGMENT, LONGEST_SEGMENT, FEWEST_SEGMENTS = 8, 256, 4
OVERLAP_PENALTY = 1.056
"""Hann segments that overlap by half count as this many times fewer independent ones (Welch, 1967)."""
ROUNDING = 1e-10
"""Amplitudes below this share of a series' size are rounding."""


class Spectra(NamedTuple):
    """Welch's estimates for readings and forecasts. Each table has a row a frequency, in cycles per step."""

    readings: pd.Series
    """The readings' power spectral density, in mm^2 per cycle per step."""
    power: pd.DataFrame
    """That of each model's forecasts."""
    phase_lag: pd.DataFrame
    """How far the forecast trails the readings, in degrees from -180 to 180."""
    coherence: pd.DataFrame
    """Magnitude-squared coherence, from 0 to 1. A delay that is short beside a segment hardly lowers it."""
    segments: int
    """How many segments were averaged."""

    @property
    def chance_coherence(self) -> float:
        """The coherence that two unrelated series exceed one time in twenty."""
        return 1 - 0.05 ** (1 / (self.segments / OVERLAP_PENALTY - 1))


@dataclass(frozen=True, eq=False, repr=False)
class Waveforms:
    """One series' readings, and the forecasts of them made `lead` steps before. See `Comparison.waveforms`."""

    station: str
    """The station's name."""
    component: str
    """Such as "north"."""
    lead: int
    """In steps."""
    readings: pd.Series
    """In mm by time, with NaN in gaps."""
    forecasts: pd.DataFrame
    """In mm, a column a model, under the labels that figures show."""
    scored: np.ndarray
    """Whether each time is scored: there was a reading at it, and at its origin."""

    def __repr__(self) -> str:
        return f"<Waveforms of {self.station!r} {self.component} at lead {self.lead}: {len(self.readings):,} steps>"

    def spectra(self, segment: int | None = None) -> Spectra:
        """Power spectra, phase and coherence by Welch's method: detrended Hann segments that overlap by half.

        Gaps of one or two steps are bridged by a line. No segment reaches across a longer gap, nor is more than
        a fifth bridged, and all models share the same segments.

        Parameters
        ----------
        segment
            Its length in steps. By default a quarter of the span, at most 256, halved until four segments fit.

        Returns
        -------
        Spectra
        """
        if segment is not None and segment < SHORTEST_SEGMENT:
            raise SlopeplugError(f"A segment needs at least {SHORTEST_SEGMENT} steps, not {segment}.")
        table = pd.DataFrame(np.column_stack([self.readings, self.forecasts]))
        read = table.notna().all(axis=1).to_numpy()
        length = segment or max(SHORTEST_SEGMENT, min(LONGEST_SEGMENT, len(table) // 4))
        while len(starts := _segment_starts(read, length)) < FEWEST_SEGMENTS:
            if segment or length == SHORTEST_SEGMENT:
                raise SiteError(
                    f"A spectrum needs {FEWEST_SEGMENTS} unbroken segments of {length} steps, and the test span of "
                    f"{self.station} {self.component} has {len(starts)}."
                )
            length = max(SHORTEST_SEGMENT, length // 2)
        cut = table.interpolate().to_numpy().T[:, starts[:, None] + np.arange(length)]
        options = {"nperseg": length, "detrend": "linear"}
        frequency, power = signal.welch(cut, **options)
        power, cross = power.mean(axis=1), signal.csd(cut[1:], cut[:1], **options)[1].mean(axis=1)
        moving = np.where(power > (ROUNDING * np.abs(cut).max(axis=(1, 2))[:, None]) ** 2, power, np.nan)
        coherence = np.abs(cross) ** 2 / (moving[0] * moving[1:])
        phase = np.where(np.isnan(coherence), np.nan, np.angle(cross, deg=True))
        index = pd.Index(frequency, name="Cycles per step")
        tables = (pd.DataFrame(one.T, index, self.forecasts.columns).iloc[1:] for one in (power[1:], phase, coherence))
        return Spectra(pd.Series(power[0], index).iloc[1:], *tables, len(starts))  # type: ignore[call-arg,arg-type]

    def fidelity(self, band: tuple[float, float] = (0, 0.5), segment: int | None = None) -> pd.DataFrame:
        """How well each model keeps the waveform, in the terms of section 4.3 of the graph paper.

        Parameters
        ----------
        band
            The lowest and highest frequency of the last two columns, in cycles per step; by default, all.
        segment
            As in `spectra`.

        Returns
        -------
        pandas.DataFrame
            A row a model. With each series' linear trend taken out, `correlation` is Pearson's r, and `lag_steps`
            is the delay of the forecast that gives the highest r. `energy_ratio` is the forecast's power over the
            readings', and `coherence` is the mean over the band.
        """
        spectra = self.spectra(segment)
        inside = (band[0] <= spectra.power.index) & (spectra.power.index <= band[1])
        if not inside.any():
            raise SlopeplugError(f"No frequency lies in {band}. They run from {spectra.power.index[0]:.3g} to 0.5.")
        readings, forecasts = _detrended(self.readings), self.forecasts.apply(_detrended)
        reach = min(2 * self.lead, len(readings) // 2)
        with np.errstate(invalid="ignore", divide="ignore"):
            by_lag = pd.DataFrame({lag: forecasts.corrwith(readings.shift(lag)) for lag in range(-reach, reach + 1)})
        columns = {
            "correlation": by_lag[0],
            "lag_steps": by_lag.dropna(how="all").idxmax(axis=1).astype("Int64"),
            "energy_ratio": spectra.power[inside].sum() / (spectra.readings[inside].sum() or np.nan),
            "coherence": spectra.coherence[inside].mean(),
        }
        return pd.DataFrame(columns, self.forecasts.columns).rename_axis("model")


def waveforms_of(
    comparison: Comparison, station: str | None, component: str | None, lead: int | None, models: Sequence[str]
) -> Waveforms:
    """See `Comparison.waveforms`."""
    site, columns = comparison.plan.site, comparison.moved_mm.index
    lead = site.horizon if lead is None else lead
    if lead not in range(1, site.horizon + 1):
        raise SlopeplugError(f"A lead is a number of steps from 1 to {site.horizon}, not {lead!r}.")
    for level, name in {"station": station, "component": component}.items():
        names = columns.get_level_values(level)
        if name is not None and not len(columns := columns[names == name]):
            raise SiteError(f"No reading of the {level} '{name}' was scored. Choose among: {listed(names.unique())}.")
    cells = np.s_[:, int(lead) - 1, site.displacement.columns.get_loc(columns[0])]
    readings = site.displacement[columns[0]].iloc[comparison.plan.test_origins + int(lead)]
    bands = {task.label: comparison.bands[task] for task in comparison.first_seeds}
    forecasts = pd.DataFrame({comparison.shown(one): bands[one].forecast[cells] for one in models}, readings.index)
    station, component = columns[0]
    return Waveforms(str(station), str(component), lead, readings, forecasts, np.isfinite(comparison.observed[cells]))


def _segment_starts(read: np.ndarray, length: int) -> np.ndarray:
    """The first rows of the segments, laid out within each run of readings that has no long gap."""
    rows = np.flatnonzero(read)
    runs = np.split(rows, np.flatnonzero(np.diff(rows) > LONGEST_BRIDGED_GAP + 1) + 1)
    hop = length - length // 2
    starts = [start for run in runs if len(run) for start in range(run[0], run[-1] + 2 - length, hop)]
    return np.array([at for at in starts if 1 - read[at : at + length].mean() <= MOST_BRIDGED_SHARE], int)


def _detrended(series: pd.Series) -> pd.Series:
    """Less its least-squares line; NaN if nothing else is left."""
    steps, read = np.arange(len(series)), series.notna().to_numpy()
    rest = series - np.polyval(np.polyfit(steps[read], series[read], 1), steps)
    return rest if rest.std() > ROUNDING * series.abs().max() else rest * np.nan
