import numpy as np
import pandas as pd

from slopeplug.report.panels import MOST_POINTS, thinned


def test_thinning_keeps_the_peaks_the_gaps_and_the_newest_reading():
    series = pd.Series(np.random.default_rng(0).normal(size=100_003))
    series[[777, 54_321]], series[20_000:30_000] = [50, -50], np.nan
    kept = series.iloc[thinned(series.to_numpy())]
    assert len(kept) <= MOST_POINTS + 1
    assert {777, 54_321, 100_002} <= set(kept.index)
    assert kept.isna().any()
