"""Which weather variables bear on movement (the paper's section 2.1.3)."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy.stats import pearsonr, spearmanr
from sklearn.feature_selection import mutual_info_regression

from slopeplug.forecasting import Record

MEASURES = ["pearson", "spearman", "mutual_information"]
SIGNED = ["pearson_signed", "spearman_signed"]
MOST_COLUMNS = 12
MOST_SAMPLES = 1500
FEWEST_SAMPLES = 10


def weather_relevance(records: Sequence[Record], horizon: int) -> pd.DataFrame:
    """How closely each weather variable goes with the movement that follows it, by three measures.

    A variable's mean over the last `horizon` steps is set against the movement over the next `horizon`,
    because any two trending levels correlate. Measures are averaged over components, and variables are
    ordered by their worst rank, so the first are those that all three agree on. One that is constant or
    almost never read is left out.

    Parameters
    ----------
    records
        The training records.
    horizon
        In steps.

    Returns
    -------
    pandas.DataFrame
        A row a variable, best first. `pearson` and `spearman` are the correlations' mean sizes, and
        `mutual_information` is in nats. `pearson_signed` and `spearman_signed` keep the sign, with each component
        turned to point along its own trend: above zero, more of the variable comes before faster movement.
    """
    rows = [row for record, column in _sampled_columns(records) for row in _measures(record, column, horizon)]
    table = pd.DataFrame(rows, columns=["variable", *MEASURES, *SIGNED]).groupby("variable", sort=False).mean()
    ranks = table[MEASURES].rank(ascending=False)
    return table.iloc[np.lexsort([ranks.mean(axis=1), ranks.max(axis=1)])]


def _sampled_columns(records: Sequence[Record]) -> list[tuple[Record, int]]:
    """Those of a few records, spread evenly. Each is taken whole, so that no direction is passed over."""
    count = min(len(records), max(1, MOST_COLUMNS // len(records[0].columns)))
    chosen = (records[at] for at in np.linspace(0, len(records) - 1, count).round().astype(int))
    return [(record, column) for record in chosen for column in range(len(record.columns))]


def _measures(record: Record, column: int, horizon: int) -> Iterator[tuple]:
    readings_mm = record.readings_mm[:, column]
    movement_mm = readings_mm[horizon:] - readings_mm[:-horizon]
    recent = pd.DataFrame(record.weather).rolling(horizon, min_periods=1).mean().to_numpy()[:-horizon]
    for variable, values in zip(record.variables, recent.T, strict=True):
        rows = np.flatnonzero(np.isfinite(values + movement_mm))
        rows = rows[:: 1 + len(rows) // MOST_SAMPLES]
        x, y = values[rows], movement_mm[rows]
        if len(rows) >= FEWEST_SAMPLES and np.ptp(x) > 1e-9 * np.abs(x).max() and np.ptp(y) > 0:
            information = mutual_info_regression(x[:, None], y, random_state=0)[0]
            signed = np.copysign(1, y.mean()) * np.array([pearsonr(x, y).statistic, spearmanr(x, y).statistic])
            yield variable, *np.abs(signed), information, *signed
