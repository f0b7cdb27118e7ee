"""A window and its modes, as a figure."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from slopeplug.errors import ModelError
from slopeplug.figures import Chart, Panel, draw
from slopeplug_vmd.kernel import vmd


def plot_modes(window: ArrayLike, modes: int = 5, alpha: float = 2000, *, axes: Any = None) -> np.ndarray:
    """One window above its VMD modes, the slowest first: figure 4 of the VGCAT-Net paper.

    Parameters
    ----------
    window
        Readings in mm, one a step. A pandas Series is drawn against its index. Gaps are interpolated within it.
    modes, alpha
        As in `vmd`.
    axes
        One for the window and one for each mode; by default, a new figure.

    Returns
    -------
    numpy.ndarray
        The matplotlib axes.
    """
    if np.ndim(window) != 1 or (readings := pd.Series(window, dtype=float)).count() < 2:
        raise ModelError("A window is one component of one station, with at least two readings.")
    found = vmd(readings.interpolate(limit_direction="both").to_numpy(), modes, alpha)
    table = pd.DataFrame(found.T, readings.index, [f"mode{number}" for number in range(1, modes + 1)])
    panels = [Panel("lines", one.to_frame(), y=name) for name, one in {"window": readings, **table}.items()]
    return draw(Chart("A window and its VMD modes, in mm", panels), axes)
