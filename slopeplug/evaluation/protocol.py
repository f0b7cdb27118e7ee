"""The scoring protocol: which rows train, which origins are forecast, and which cells are scored."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from slopeplug.errors import SiteError
from slopeplug.site import Site

NAIVE_MODELS = ("persistence", "drift")
"""The models that every table of scores shows."""


@dataclass(frozen=True)
class Split:
    """Where a record's three spans end. Anything before `validation_end` may be used to fit, select and calibrate."""

    training_end: int
    """The rows of the training span."""
    validation_end: int
    """The rows before the test span."""
    rows: int
    """The rows of the whole record."""

    @classmethod
    def of(cls, site: Site) -> Split:
        """A site's split. With T rows, the spans end at floor(share * T) for each share of `site.split`.

        Parameters
        ----------
        site
            Its test span must hold at least one horizon.
        """
        rows = len(site.times)
        if not 0 < site.split[0] <= site.split[1] < 1:
            raise SiteError(f"The split {site.split} must be two rising fractions between 0 and 1.")
        training_end, validation_end = (math.floor(Fraction(str(share)) * rows) for share in site.split)
        if rows - validation_end < site.horizon or not validation_end:
            raise SiteError(
                f"{site.name} has {rows} rows, which leaves {rows - validation_end} to test a horizon of "
                f"{site.horizon}. Shorten the horizon, or move the split earlier."
            )
        return cls(training_end, validation_end, rows)

    def test_origins(self, horizon: int) -> np.ndarray:
        """Every origin whose whole horizon lies in the test span. An origin is the last row that a model sees.

        Parameters
        ----------
        horizon
            In steps.
        """
        return np.arange(self.validation_end - 1, self.rows - horizon)


def scored_readings(site: Site, origins: np.ndarray) -> np.ndarray:
    """Raw readings (origin, lead, column) in mm, NaN unless there is one both at the origin and at the target."""
    readings = np.pad(site.displacement.to_numpy(float), ((0, site.horizon), (0, 0)), constant_values=np.nan)
    targets = readings[origins[:, None] + np.arange(1, site.horizon + 1)]
    return np.where(np.isnan(readings[origins, None]), np.nan, targets)
